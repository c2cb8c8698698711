package gate

import (
	"net/http"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// reliesOnStore reports whether a collection could break the request. A blob's GET needs no claim, because the
// client has just fetched the manifest that keeps the blob.
func (r request) reliesOnStore() bool {
	return r.route != routeOther && r.method != http.MethodOptions && (r.route != routeBlob || r.method != http.MethodGet)
}

// useOf lists what a request relies on. put is the request's body if that is a manifest, and otherwise nil.
func useOf(s store.Reader, r request, put *putManifest) store.Use {
	repo := s.Resolve(r.repository)
	use := store.Use{Writes: r.writes(), Name: r.repository, Repo: repo, Tag: r.tag, Upload: r.upload}
	link := func(dir func(layout.Digest) string, d layout.Digest) {
		if d != "" {
			use.Links = append(use.Links, store.Link{Dir: dir, Digest: d})
		}
	}
	switch {
	case r.route == routeUpload:
		link(repo.Layer, r.digest)
		link(repo.Layer, r.mount)
		if r.from != "" {
			link(s.Resolve(r.from).Layer, r.mount)
		}
	case r.method == http.MethodDelete: // A claim would make what the client deletes look recently used.
	case r.route == routeManifest:
		link(repo.Revision, r.digest)
		if !use.Writes {
			use.Manifest = r.digest
		}
	default:
		link(repo.Layer, r.digest)
	}
	if put == nil {
		return use
	}
	link(repo.Revision, put.digest)
	for _, blob := range put.Blobs {
		use.Links = append(use.Links, store.Link{Dir: repo.Layer, Digest: blob.Digest, Required: !blob.External})
	}
	for _, child := range put.Children {
		use.Links = append(use.Links, store.Link{Dir: repo.Revision, Digest: child.Digest, Required: !child.External})
		link(repo.Layer, child.Digest)
	}
	link(repo.Revision, put.Subject)
	return use
}
