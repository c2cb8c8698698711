package gate

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

type route int

const (
	routeOther route = iota // The request relies on nothing that a collector removes, or the registry will reject it.
	routeManifest
	routeBlob
	routeUpload
)

// request is an HTTP request as the registry will interpret it. Every field is either empty or safe to use in a path.
type request struct {
	method     string
	route      route
	repository string
	tag        string
	digest     layout.Digest // digest names the manifest or blob, or is the digest under which an upload is committed.
	upload     string
	mount      layout.Digest
	from       string
}

// parseRequest reads the path from its end, because a repository may itself be called "blobs" or "manifests".
func parseRequest(method string, u *url.URL) request {
	other := request{method: method}
	_, path, _ := strings.Cut(u.Path, "/v2/") // This skips the registry's http.prefix, if it has one.
	path, last := cutLast(path)
	repository, kind := cutLast(path)
	r := request{method: method, repository: repository}
	switch kind {
	case "manifests":
		r.route = routeManifest
		if layout.IsTag(last) {
			r.tag = last
			break
		}
		r.digest, _ = layout.ParseDigest(last)
		if r.digest == "" {
			return other
		}
	case "blobs":
		r.route = routeBlob
		r.digest, _ = layout.ParseDigest(last)
		if r.digest == "" {
			return other
		}
	case "uploads":
		r.repository, kind = cutLast(repository)
		if kind != "blobs" || last != "" && !layout.IsUpload(last) {
			return other
		}
		query := u.Query()
		r.route, r.upload = routeUpload, last
		r.digest, _ = layout.ParseDigest(query.Get("digest"))
		r.mount, _ = layout.ParseDigest(query.Get("mount"))
		if from := query.Get("from"); isRepository(from) {
			r.from = from
		}
	}
	if r.route == routeOther || !isRepository(r.repository) {
		return other
	}
	return r
}

// maxRepositoryLength is the longest name that the registry can store: 255 bytes, after a first component
// that Distribution 3 takes for a host name. Resolving a longer one would only waste time.
const maxRepositoryLength = 512

func isRepository(name string) bool {
	return len(name) <= maxRepositoryLength && layout.IsRepository(name)
}

func cutLast(path string) (rest, last string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

func (r request) writes() bool {
	return r.method != http.MethodGet && r.method != http.MethodHead && r.method != http.MethodOptions
}

// pausable reports whether a request must wait while the gate is paused. Such requests change what is garbage, or tell
// a pushing client that it need not upload something.
func (r request) pausable() bool {
	if r.route == routeUpload && r.method == http.MethodPatch {
		return false
	}
	return r.writes() || r.method == http.MethodHead && r.digest != ""
}

func (r request) putsManifest() bool { return r.route == routeManifest && r.method == http.MethodPut }

func (r request) commitsUpload() bool {
	return r.route == routeUpload && r.method == http.MethodPut && r.upload != "" && r.digest != ""
}
