package manifest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// maxRecordBytes limits a Helm record once it is decompressed. Kubernetes stores at most 1 MiB of it.
const maxRecordBytes = 128 << 20

// Revision is what one record of a Helm release says about the release's objects.
type Revision struct {
	// Status is Helm's own, such as "deployed" or "failed".
	Status string
	// Namespace is where Helm put the objects that name no namespace. The references below have it filled in.
	Namespace string
	// Objects and Claims are as in a Reader. CRDs are the objects of the chart's crds/ directory.
	Objects, Claims, CRDs []api.AppRef
	// DeleteHooks are the hooks that "helm uninstall" would run.
	DeleteHooks []Hook
	Warnings    []string
}

// Add appends the objects and hooks of another revision.
func (r *Revision) Add(other Revision) {
	r.Objects, r.Claims, r.CRDs = append(r.Objects, other.Objects...), append(r.Claims, other.Claims...), append(r.CRDs, other.CRDs...)
	r.DeleteHooks = append(r.DeleteHooks, other.DeleteHooks...)
}

// Hook is an object that Helm creates on certain events, such as "pre-delete".
type Hook struct {
	Kind   string   `json:"kind"`
	Name   string   `json:"name"`
	Events []string `json:"events"`
}

// record has the few fields of Helm's release that are read. The release's values are never decoded.
type record struct {
	Info struct {
		Status string `json:"status"`
	} `json:"info"`
	Namespace string `json:"namespace"`
	Manifest  string `json:"manifest"`
	Hooks     []Hook `json:"hooks"`
	Chart     struct {
		Files []struct {
			Name string `json:"name"`
			Data []byte `json:"data"`
		} `json:"files"`
	} `json:"chart"`
}

// ReadRevision decodes the "release" key of a Secret or ConfigMap in which Helm has recorded a revision. The record
// holds the release's secrets, and a decoder's error may quote its input, so no such error is passed on.
// namespace is that of the Secret or ConfigMap, and counts only if the record names none.
func ReadRevision(name, namespace string, encoded []byte) (Revision, error) {
	var stored record
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err != nil || json.NewDecoder(io.LimitReader(unpacked, maxRecordBytes)).Decode(&stored) != nil || stored.Info.Status == "" {
		return Revision{}, api.Refused("nothing was changed: %s is damaged, was not written by Helm 3 or 4, "+
			"or unpacks to more than %d MiB", name, maxRecordBytes>>20)
	}
	var objects, crds Reader
	if objects.stream(name, strings.NewReader(stored.Manifest)) != nil {
		return Revision{}, api.Refused(`nothing was changed: the manifest in %s cannot be read; `+
			`to see why, pipe "helm get manifest" into "drydock app preview -f -"`, name)
	}
	revision := Revision{Status: stored.Info.Status, Objects: objects.Refs, Claims: objects.Claims, Warnings: objects.Warnings}
	for _, file := range stored.Chart.Files {
		isManifest := slices.Contains(extensions, strings.ToLower(path.Ext(file.Name)))
		if strings.HasPrefix(file.Name, "crds/") && isManifest && crds.stream(file.Name, bytes.NewReader(file.Data)) != nil {
			revision.Warnings = append(revision.Warnings, "the chart's "+file.Name+" cannot be read, so its CRDs may be left out")
		}
	}
	revision.CRDs, revision.Namespace = crds.Refs, cmp.Or(stored.Namespace, namespace)
	for _, refs := range [][]api.AppRef{revision.Objects, revision.Claims, revision.CRDs} {
		for i := range refs {
			refs[i].Namespace = cmp.Or(refs[i].Namespace, revision.Namespace)
		}
	}
	for _, hook := range stored.Hooks {
		hook.Events = slices.DeleteFunc(hook.Events, func(event string) bool { return event != "pre-delete" && event != "post-delete" })
		if len(hook.Events) > 0 {
			revision.DeleteHooks = append(revision.DeleteHooks, hook)
		}
	}
	return revision, nil
}
