package graph

import (
	"slices"
	"time"
)

// Origin says whether the store itself tells how a thing came to be there.
type Origin uint8

// The origins.
const (
	// Unlinked is a blob to which no repository leads.
	Unlinked Origin = iota
	// Untagged belongs only to images that never had a tag here, or whose repository has no tag left.
	Untagged
	// Ordinary is what a tag names or once named, or what a client abandoned or deleted.
	Ordinary
)

// taggingDelay is how long after its push a manifest may get a tag.
const taggingDelay = int64(24 * time.Hour)

// Trace sets the Origin of every node. A node for which vouched is true is ordinary, with all that it needs.
func (g *Graph) Trace(vouched func(*Node) bool) {
	for n := range g.Nodes() {
		if vouched(n) || n.Kind == Tag || n.Kind == Revision && n.accountedFor() {
			n.trace(Ordinary)
		}
		if n.State == Hollow && (n.Kind == Revision || n.Kind == Layer) { // as a DELETE leaves it
			g.Blob(n.Digest()).trace(Ordinary)
		}
	}
	// A layer that no manifest lists is from an abandoned push. But where repository after repository has
	// layers and none ever had a tag, the manifests are kept elsewhere.
	loose := Ordinary
	if len(g.Repositories) > 1 && !slices.ContainsFunc(g.Repositories, func(r *Repository) bool { return r.LastTagged != 0 }) {
		loose = Untagged
	}
	for _, repo := range g.Repositories {
		for _, n := range repo.Revisions {
			n.trace(Untagged)
		}
		for _, n := range repo.Layers {
			if n.Origin == Unlinked {
				n.trace(loose)
			}
		}
	}
}

// accountedFor reports whether a manifest was deleted, or may have had one of its repository's tags.
//
// Histories alone cannot tell, because deleting a tag deletes its history too. That changes the directory of
// tags, though, so a manifest that was pushed long after the last change never had one. An empty directory of
// tags proves nothing: it also stays behind when a registry moves its tags to a database.
func (n *Node) accountedFor() bool {
	return n.State != Present || len(n.History) > 0 || len(n.Repo.Tags) > 0 && n.Pushed < n.Repo.LastTagged+taggingDelay
}

// trace ignores what is not in the store, and never makes a node less ordinary than it is.
func (n *Node) trace(origin Origin) {
	if n == nil || n.Origin >= origin {
		return
	}
	n.Origin = origin
	for _, need := range n.Needs() {
		need.trace(origin)
	}
	if n.Extra != nil {
		for _, follower := range n.Followers {
			follower.trace(origin)
		}
	}
}
