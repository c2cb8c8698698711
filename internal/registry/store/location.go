package store

import (
	"fmt"
	"path"
	"strings"
)

// Location says where a registry keeps its images. It does not depend on how a container mounts that place, or on how a
// client reaches it, so two Locations that are equal are one store. The ledger stores it as JSON.
type Location struct {
	// Claim is the name of a PersistentVolumeClaim.
	Claim     string `json:"claim"`
	HostPath  string `json:"hostPath,omitempty"`
	NFSServer string `json:"nfsServer,omitempty"`
	NFSPath   string `json:"nfsPath,omitempty"`
	// Bucket is the bucket's name, and Endpoint the server that has it, unless that is AWS.
	Bucket   string `json:"bucket,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	// Dir is the rootdirectory, from the top of the volume. In a bucket it has no slash at either end.
	Dir string `json:"dir"`
}

// Kind is the sort of place that a Location names.
type Kind int

// These are the kinds of Location. A Directory is one that this process sees, on whatever volume.
const (
	Directory Kind = iota
	PVC
	HostPath
	NFS
	Bucket
)

// Kind returns the sort of place that l names.
func (l Location) Kind() Kind {
	switch {
	case l.Bucket != "":
		return Bucket
	case l.HostPath != "":
		return HostPath
	case l.NFSServer != "":
		return NFS
	case l.Claim != "":
		return PVC
	}
	return Directory
}

// InBucket reports whether l is reached over the network with credentials, and is not mounted.
func (l Location) InBucket() bool { return l.Kind() == Bucket }

// Path returns the store's directory on its node or NFS server, and otherwise Dir.
func (l Location) Path() string { return path.Join(l.HostPath, l.NFSPath, l.Dir) }

// Key returns the key that a name below the root has in a bucket.
func (l Location) Key(name string) string {
	if l.Dir == "" {
		return name
	}
	return l.Dir + "/" + name
}

// Volume names what nothing else may write to during a collection: the whole of a PVC, or only the rootdirectory of any
// other kind.
func (l Location) Volume() string {
	switch l.Kind() {
	case PVC:
		return "PVC " + l.Claim
	case Bucket:
		return scheme + path.Join(l.Bucket, l.Dir)
	case NFS:
		return fmt.Sprintf("NFS directory %s:%s", l.NFSServer, l.Path())
	case HostPath:
		return "host path " + l.Path()
	}
	return "directory " + l.Dir
}

func (l Location) String() string {
	switch {
	case l.Endpoint != "":
		return l.Volume() + " at " + l.Endpoint
	case l.Kind() == PVC:
		return fmt.Sprintf("directory %s of %s", l.Dir, l.Volume())
	}
	return l.Volume()
}

// Lock returns the name of the lock that keeps two operations off one Volume, even if their targets differ. The namespace
// matters only to a PVC, and the node only to a host path. Running operations hold these names, so they must not change.
func (l Location) Lock(namespace, node string) string {
	switch l.Kind() {
	case PVC:
		return "claim " + namespace + "/" + l.Claim
	case Bucket:
		return "bucket " + l.Volume()
	case NFS:
		return fmt.Sprintf("nfs %s:%s", strings.ToLower(l.NFSServer), l.Path())
	}
	return fmt.Sprintf("hostPath %s:%s", node, l.Path())
}
