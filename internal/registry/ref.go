package registry

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// ref is an image reference. One with neither a tag nor a digest has the tag "latest".
type ref struct {
	// host is empty if the first element does not look like one.
	host, path, tag string
	digest          layout.Digest
}

var hostPattern = regexp.MustCompile(`^(?:[A-Za-z0-9][\w.-]*|\[[0-9A-Fa-f:.]+\])(?::\d+)?$`)

// parseRef also takes what container runtimes report as image IDs: a bare digest, or a scheme in front.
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
	if r.digest, _ = layout.ParseDigest(digest); pinned && r.digest == "" {
		return invalid()
	}
	if first, rest, ok := strings.Cut(name, "/"); ok && (strings.ContainsAny(first, ".:") || first == "localhost" || first != strings.ToLower(first)) {
		if r.host, name = first, rest; !hostPattern.MatchString(first) {
			return invalid()
		}
	}
	var tagged bool
	r.path, r.tag, tagged = strings.Cut(name, ":")
	// A digest that was cut short would otherwise pass for a tag of the repository "sha256".
	if tagged && !layout.IsTag(r.tag) || !layout.IsRepository(r.path) || r.path != strings.ToLower(r.path) ||
		r.host == "" && layout.IsAlgorithm(r.path) {
		return invalid()
	}
	if !tagged && !pinned {
		r.tag = "latest"
	}
	return r, nil
}

// repositories are the names that r may mean here, if its host does not matter.
func (r ref) repositories() []string {
	if r.host != "" {
		return []string{r.path, r.host + "/" + r.path} // a repository's name may begin like a host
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
