package kube

import (
	"cmp"
	"strings"
)

// sameImage reports whether an admitted image is the wanted one, possibly from a mirror or pinned to a digest. A mirror
// has another host, and may put a prefix before the repository: busybox:1 can become mirror.example.com/hub/library/busybox:1.
func sameImage(want, got string) bool {
	w, g := splitImage(want), splitImage(got)
	if g.repository != w.repository && !strings.HasSuffix(g.repository, "/"+w.repository) {
		return false
	}
	if w.digest != "" {
		return g.digest == w.digest
	}
	// Some tools that pin an image drop its tag.
	return cmp.Or(g.tag, "latest") == cmp.Or(w.tag, "latest") || g.tag == "" && g.digest != ""
}

// imageName is an image reference without its host.
type imageName struct{ repository, tag, digest string }

func splitImage(reference string) (name imageName) {
	reference, name.digest, _ = strings.Cut(reference, "@")
	host, rest, ok := strings.Cut(reference, "/")
	if ok && (strings.ContainsAny(host, ".:") || host == "localhost") {
		reference = rest
	}
	name.repository, name.tag, _ = strings.Cut(strings.TrimPrefix(reference, "library/"), ":")
	return name
}
