// Package graph models a registry's content as a graph in which each node needs others: a tag its manifest, and a
// manifest its layers. A store's scanner fills it in through a Builder.
package graph

import (
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Kind is what a node stands for.
type Kind uint8

// These are the kinds of node. Revision and Layer are a repository's links to a manifest and to a layer. Each kind
// except Everything is one directory in the store.
const (
	Tag Kind = iota
	Revision
	Layer
	Blob
	Upload
	// Everything is a virtual node that needs all of a repository's links. A tag or manifest that cannot be read needs
	// it.
	Everything
)

// State says how much of a node exists in the store.
type State uint8

// These are the states. A Present node is complete.
const (
	Present State = iota
	// Hollow is a directory without its link or data, as a DELETE or a crash leaves it.
	Hollow
	// Absent is a manifest that something names, and that has no directory.
	Absent
)

// Cause says why a node is kept. Everything that the node needs gets the same Cause.
type Cause struct {
	Reason api.KeepReason
	// Detail completes the sentence "... stays because".
	Detail string
}

// Node is a tag, link, blob or upload. A large store has millions, so the struct is kept small.
type Node struct {
	Kind  Kind
	State State
	// Gone is set once the node has been removed or set aside, or in a dry run would be.
	Gone bool
	// Origin is set by Graph.Trace.
	Origin Origin
	// weighed is set only while Weigh runs.
	weighed bool
	// Name is a tag, an upload's ID or a digest.
	Name string
	// Repo is the node's repository. For a blob it is the one that the report counts it towards, or nil.
	Repo *Repository
	Size int64
	// Used is the time of the last write or of the last request through a gate, in Unix nanoseconds.
	Used int64
	// only holds the single need of a node without Extra, which saves most nodes a slice.
	only [1]*Node

	// Cause is nil for garbage. By is the node that keeps this one, or nil if the cause applies to this node directly.
	Cause *Cause
	By    *Node

	// Extra is nil for most blobs, and for most layers that are linked under their data's own digest.
	*Extra
}

// Extra holds the fields that only tags, manifests and uploads usually need.
type Extra struct {
	needs []*Node
	// Link is the digest in the link file, if that could be read.
	Link layout.Digest
	// Pushed is when the link file was written, in Unix nanoseconds.
	Pushed int64
	// Placed is when a tag's link was put in its directory, or 0 if unknown. Pulls do not change it, so it reveals a
	// copy.
	Placed int64
	// Claimed is when a tag or manifest was last claimed, if the store knows of claims that must not count in Used. They count for the
	// minimum age, but not for retention, because the registry may have rejected their requests.
	Claimed int64
	// Pulled is when a manifest was last pulled by digest, and Untagged when it last lost a tag. Each is 0 unless a gate
	// has recorded it as a stamp.
	Pulled, Untagged int64
	// Subject is the manifest that this referrer, or signature tag, follows. Followers is the reverse. If several
	// repositories have that manifest, the node is among the Followers of each, and Subject prefers its own.
	Subject   *Node
	Followers []*Node
	// History lists, for a tag, the manifests that it has ever pointed at. For a manifest, it lists those tags.
	History []*Node
	// Parts are an upload's contents, each before its parent, or the temporary files beside a link or data.
	Parts []string
}

// Digest is the name of a blob or link.
func (n *Node) Digest() layout.Digest { return layout.Digest(n.Name) }

// Target is the digest that a tag or link leads to.
func (n *Node) Target() layout.Digest {
	if n.Kind == Tag || n.Extra != nil && n.Link != "" {
		return n.Link
	}
	return n.Digest()
}

// Dir is the node's directory, and the name under which it is claimed.
func (n *Node) Dir() string {
	switch n.Kind {
	case Tag:
		return n.Repo.Dir.Tag(n.Name)
	case Revision:
		return n.Repo.Dir.Revision(n.Digest())
	case Layer:
		return n.Repo.Dir.Layer(n.Digest())
	case Blob:
		return layout.Blob(n.Digest())
	case Upload:
		return n.Repo.Dir.Upload(n.Name)
	case Everything:
	}
	return string(n.Repo.Dir)
}

// UsedSince reports whether the node was written, used or claimed at or after a time in Unix nanoseconds.
func (n *Node) UsedSince(cutoff int64) bool {
	return n.Used >= cutoff || n.Extra != nil && n.Claimed >= cutoff
}

// Garbage reports whether nothing keeps the node and it has not been removed yet.
func (n *Node) Garbage() bool { return n.Cause == nil && !n.Gone }

// Keep keeps n, everything that it needs, and its signatures and other followers. A node retains its first cause.
func (n *Node) Keep(cause *Cause) { n.keep(cause, nil) }

func (n *Node) keep(cause *Cause, by *Node) {
	if !n.Garbage() {
		return
	}
	n.Cause, n.By = cause, by
	if n.Kind != Blob {
		n.Repo.stays = true
	} else if by != nil {
		n.Repo = by.Repo
	}
	for _, need := range n.Needs() {
		need.keep(cause, n)
	}
	if n.Extra != nil {
		for _, follower := range n.Followers {
			follower.keep(cause, n)
		}
	}
}

// Needs returns the nodes without which n is useless.
func (n *Node) Needs() []*Node {
	switch {
	case n.Extra != nil:
		return n.needs
	case n.only[0] != nil:
		return n.only[:]
	}
	return nil
}

// NeedEverything makes n need every link of its repository. It is for a node whose real needs cannot be read.
func (n *Node) NeedEverything() { n.need(&n.Repo.everything) }

// IsHusk reports whether n is only an empty directory. Its age does not matter, because removing its content made
// it look new, and removing an empty directory destroys nothing.
func (n *Node) IsHusk() bool {
	return n.State == Hollow && (n.Extra == nil || len(n.Parts)+len(n.History)+len(n.Followers) == 0)
}

// need records that n needs other. other is nil if the store does not have it, and is then ignored.
func (n *Node) need(other *Node) {
	switch {
	case other == nil || other == n:
	case n.Extra == nil && n.only[0] == nil:
		n.only[0] = other
	default:
		extra := n.EnsureExtra()
		extra.needs = append(extra.needs, other)
	}
}

// EnsureExtra returns the node's Extra, and creates it if there is none yet.
func (n *Node) EnsureExtra() *Extra {
	if n.Extra == nil {
		n.Extra = &Extra{needs: n.Needs()}
	}
	return n.Extra
}
