package graph

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// followerTag matches the tags that tools attach to an image, such as signatures: sha256-HEX with any suffix. Only
// cosign also puts a prefix in front. Any other tag that contains a digest may be an ordinary image that is named after
// its base image.
var followerTag = regexp.MustCompile(`^sha256-([0-9a-f]{64})|sha256-([0-9a-f]{64})\.(?:sig|att|sbom)$`)

// SubjectOfTag returns the manifest to which a tag such as sha256-HEX.sig is attached, or "" for an ordinary tag. The
// link is the manifest that the tag points at.
func SubjectOfTag(tag string, link layout.Digest) layout.Digest {
	// A tag that points at the very manifest that it is named after is not an attachment. Tools create it to keep that
	// manifest.
	subject := namedAfter(tag)
	if subject != link {
		return subject
	}
	return ""
}

// namedAfter returns the digest in the name of a tag such as sha256-HEX.sig, or "" for any other tag.
func namedAfter(tag string) layout.Digest {
	if !strings.Contains(tag, layout.Canonical+"-") { // This saves running the pattern on most tags.
		return ""
	}
	match := followerTag.FindStringSubmatch(tag)
	if match == nil {
		return ""
	}
	return layout.Digest(layout.Canonical + ":" + match[1] + match[2])
}

// IsStray reports whether n is a signature tag of whose image the store has no trace. The image may be in another
// registry.
func (n *Node) IsStray() bool {
	return n.Kind == Tag && n.Subject() == nil && SubjectOfTag(n.Name(), n.Link()) != ""
}

// NeedsTombstone reports whether a manifest still has signature tags. If it is removed, it must leave a mark, or a
// later run would take those tags for signatures of an image that is stored elsewhere, and keep them. A mark for tags
// in other repositories is not worth keeping an empty repository in the catalog.
func (n *Node) NeedsTombstone() bool {
	return slices.ContainsFunc(n.Followers(), func(f *Node) bool {
		return f.Kind == Tag && !f.Gone && (f.Repo == n.Repo || n.Repo.stays)
	})
}

// attachment is a signature tag or a referrer, and the digest of the manifest that it is about.
type attachment struct {
	node    *Node
	subject digestID
}

func (r *Repository) attach(n *Node, subject layout.Digest) {
	if subject != "" {
		r.attachments = append(r.attachments, attachment{n, r.tables.intern(subject)})
	}
}

// followSubjects makes each attachment stay for as long as any repository keeps its subject, because signatures may
// be stored apart from their images. A Hollow node shows that a repository once had the subject.
func (g *Graph) followSubjects() {
	attached := map[digestID][]*Node{}
	for _, repo := range g.Repositories {
		for _, a := range repo.attachments {
			attached[a.subject] = append(attached[a.subject], a.node)
		}
		repo.attachments = nil
	}
	for _, repo := range g.Repositories {
		for _, subject := range repo.Revisions {
			for _, n := range attached[subject.digestID()] {
				n.follow(subject)
			}
		}
	}
}

func (n *Node) follow(subject *Node) {
	if subject.State == Absent || subject == n {
		return
	}
	subject.ownDetails().followers = append(subject.details().followers, n)
	if n.Subject() == nil || subject.Repo == n.Repo {
		n.ownDetails().subject = subject
	}
}
