package registry

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// ref is a parsed image reference. If the text has neither a tag nor a digest, the tag is "latest".
type ref struct {
	// host is empty if the reference's first element does not look like a host name.
	host, path, tag string
	digest          layout.Digest
}

var hostPattern = regexp.MustCompile(`^(?:[A-Za-z0-9][\w.-]*|\[[0-9A-Fa-f:.]+\])(?::\d+)?$`)

// parseRef parses an image reference. It also accepts the image IDs that container runtimes report, which may be a bare
// digest or begin with a scheme.
func parseRef(text string) (ref, error) {
	invalid := func() (ref, error) {
		return ref{}, fmt.Errorf("%q is not an image reference such as team/app:v1 or team/app@sha256:HEX", clip(text))
	}
	name := text
	if _, rest, ok := strings.Cut(name, "://"); ok {
		name = rest
	}
	if d, ok := layout.ParseDigest(name); ok {
		return ref{digest: d}, nil
	}
	var r ref
	name, digest, pinned := strings.Cut(name, "@")
	r.digest, _ = layout.ParseDigest(digest)
	if pinned && r.digest == "" {
		return invalid()
	}
	first, rest, nested := strings.Cut(name, "/")
	if nested && (strings.ContainsAny(first, ".:") || first == "localhost" || first != strings.ToLower(first)) {
		r.host, name = first, rest
		if !hostPattern.MatchString(first) {
			return invalid()
		}
	}
	var tagged bool
	r.path, r.tag, tagged = strings.Cut(name, ":")
	// A truncated digest is rejected here. It would otherwise be read as a tag of the repository "sha256".
	if tagged && !layout.IsTag(r.tag) || !layout.IsRepository(r.path) || r.path != strings.ToLower(r.path) ||
		r.host == "" && layout.IsAlgorithm(r.path) {
		return invalid()
	}
	if !tagged && !pinned {
		r.tag = "latest"
	}
	return r, nil
}

// repositories returns the repository names that r may refer to when its host is ignored.
func (r ref) repositories() []string {
	if r.host != "" {
		return []string{r.path, r.host + "/" + r.path} // A repository's name may itself begin like a host name.
	}
	return []string{r.path}
}

const dockerHub = "docker.io"

func normalHost(host string) string {
	if _, rest, ok := strings.Cut(host, "://"); ok {
		host = rest
	}
	host = strings.ToLower(strings.TrimSuffix(host, "/"))
	host = strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":80")
	if host == "" || host == "index.docker.io" || host == "registry-1.docker.io" {
		return dockerHub
	}
	return strings.TrimSuffix(host, ".")
}
