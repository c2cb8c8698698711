package cache

import (
	"fmt"
	"strings"
)

// Daemon is a program that keeps an index of the files in its directory. Removing files behind its back would corrupt
// that index, so such a directory is never cleaned. Prune is the program's own command for freeing space.
type Daemon struct{ Name, Prune string }

func (d Daemon) String() string {
	return fmt.Sprintf("%s keeps an index of that directory, which removing files would corrupt; run %q instead", d.Name, d.Prune)
}

var (
	buildKit   = Daemon{"BuildKit", "buildctl prune"}
	containerd = Daemon{"containerd", "crictl rmi --prune"}
	docker     = Daemon{"Docker", "docker system prune"}
	podman     = Daemon{"Podman, Buildah or CRI-O", "podman system prune"}
)

// markers are file names that identify a daemon's directory, wherever that directory is.
var markers = map[string]Daemon{
	"buildkitd.lock": buildKit, "containerdmeta.db": buildKit,
	"runc-overlayfs": buildKit, "runc-native": buildKit, "containerd-overlayfs": buildKit,
	"io.containerd.metadata.v1.bolt": containerd, "io.containerd.content.v1.content": containerd,
	"io.containerd.snapshotter.v1.overlayfs": containerd,
	"engine-id":                              docker,
	"overlay-layers":                         podman, "vfs-layers": podman,
}

var homes = []struct {
	path   string
	daemon Daemon
}{
	{"/var/lib/buildkit/", buildKit}, {"/.local/share/buildkit/", buildKit},
	{"/var/lib/containerd/", containerd}, {"/run/containerd/", containerd}, {"/agent/containerd/", containerd},
	{"/var/lib/docker/", docker}, {"/.local/share/docker/", docker},
	{"/var/lib/containers/", podman}, {"/.local/share/containers/", podman},
}

// DaemonAt returns the daemon whose directory is, or contains, a clean absolute path. It judges by the path alone.
func DaemonAt(path string) (Daemon, bool) {
	for _, home := range homes {
		if strings.Contains(path+"/", home.path) {
			return home.daemon, true
		}
	}
	for name := range strings.SplitSeq(path, "/") {
		if daemon, ok := markers[name]; ok {
			return daemon, true
		}
	}
	return Daemon{}, false
}
