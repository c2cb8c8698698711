package graph

import (
	"slices"
	"time"
)

// Origin says whether the store's own tags explain why a node exists. A store with many unexplained nodes may belong to
// a registry that keeps its tags in a database.
type Origin uint8

// These are the origins, from the least explained to the most.
const (
	// Unlinked is a blob that no repository links.
	Unlinked Origin = iota
	// Untagged is a node that belongs only to images that never had a tag here, or whose repository has no tag left.
	Untagged
	// Ordinary is a node that a tag points at or once pointed at, or that a client abandoned or deleted.
	Ordinary
)

// Origin is set by Graph.Trace.
func (n *Node) Origin() Origin { return Origin(n.marks & originBits) }

// taggingDelay is the longest time that is assumed to pass between pushing a manifest and tagging it.
const taggingDelay = int64(24 * time.Hour)

// Trace sets the Origin of every node. A node for which vouched is true is ordinary, with all that it needs.
func (g *Graph) Trace(vouched func(*Node) bool) {
	for n := range g.Nodes() {
		if vouched(n) || n.Kind == Tag || n.Kind == Revision && n.accountedFor() {
			n.trace(Ordinary)
		}
		if n.State == Hollow && (n.Kind == Revision || n.Kind == Layer) { // A client's DELETE leaves an empty link directory.
			g.tables.blob(n.digestID()).trace(Ordinary)
		}
	}
	// A layer that no manifest lists is normally left over from an abandoned push. But if there are several
	// repositories and none of them ever had a tag, the manifests are probably kept in a database.
	loose := Ordinary
	if len(g.Repositories) > 1 && !slices.ContainsFunc(g.Repositories, func(r *Repository) bool { return r.LastTagged != 0 }) {
		loose = Untagged
	}
	for _, repo := range g.Repositories {
		for _, n := range repo.Revisions {
			n.trace(Untagged)
		}
		for _, n := range repo.Layers {
			if n.Origin() == Unlinked {
				n.trace(loose)
			}
		}
	}
}

// accountedFor reports whether a manifest was deleted, or may have had one of its repository's tags.
//
// Tag histories alone cannot tell, because deleting a tag deletes its history too. But a deletion changes the mtime of
// the tags directory, so a manifest that was pushed long after the last change never had a tag. An empty tags directory
// proves nothing, because it also remains when a registry moves its tags to a database.
func (n *Node) accountedFor() bool {
	return n.State != Present || len(n.History()) > 0 || len(n.Repo.Tags) > 0 && n.Pushed() < n.Repo.LastTagged+taggingDelay
}

// trace raises the origin of n, which may be nil, and of its needs and followers. It never lowers an origin.
func (n *Node) trace(origin Origin) {
	if n == nil || n.Origin() >= origin {
		return
	}
	n.marks = n.marks&^originBits | marks(origin)
	for _, need := range n.Needs() {
		need.trace(origin)
	}
	for _, follower := range n.Followers() {
		follower.trace(origin)
	}
}
