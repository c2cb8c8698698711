package graph

import "github.com/drydock-ops/drydock/internal/registry/layout"

// SubjectOfTag returns the manifest to which a tag such as sha256-HEX.sig is attached, or "" for an ordinary tag. The
// link is the manifest that the tag points at.
func SubjectOfTag(tag string, link layout.Digest) layout.Digest {
	if subject := namedAfter(tag); subject != link {
		return subject
	}
	return ""
}
