// Package graph reads a registry's store into a graph of what needs what. It never writes.
package graph

import (
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Kind is what a node stands for.
type Kind uint8

// The kinds. All but Everything are one directory in the store.
const (
	Tag Kind = iota
	Revision
	Layer
	Blob
	Upload
	// Everything needs all of a repository's links. Whatever cannot be read needs it.
	Everything
)

// State is how much of a thing is on the disk.
type State uint8

// The states.
const (
	Present State = iota
	// Hollow is a directory without its link or data, as a DELETE or a crash leaves it.
	Hollow
	// Absent is a manifest that something names, and that has no directory.
	Absent
)

// Cause is why a node stays. All that the node needs shares it.
type Cause struct {
	Reason api.KeepReason
	// Detail completes the sentence "... stays because".
	Detail string
}

// Node is one thing in the store. There is one for every blob and link, so it is kept small.
type Node struct {
	Kind  Kind
	State State
	// Gone is set once a sweep has dealt with the node.
	Gone bool
	// Origin is set by Graph.Trace.
	Origin Origin
	// Name is a tag, an upload's ID or a digest.
	Name string
	// Repo is, for a blob, the repository that it is accounted to, or nil.
	Repo *Repository
	Size int64
	// Used is the latest mtime, in Unix nanoseconds.
	Used int64
	// only is the need of a node without Extra, which saves most nodes a slice.
	only [1]*Node

	// Cause is nil for garbage. By is the node that keeps this one, or nil if the cause is its own.
	Cause *Cause
	By    *Node

	// Extra is nil for most blobs, and for most layers that are linked under their data's own digest.
	*Extra
}

// Extra is what tags, manifests and uploads have besides.
type Extra struct {
	needs []*Node
	// Link is the digest in the link file, if that could be read.
	Link layout.Digest
	// Pushed is the link file's mtime.
	Pushed int64
	// Placed is the mtime of the directory that holds a tag's link, which no pull changes.
	Placed int64
	// Subject is the manifest that this referrer, or signature tag, follows. Followers is the reverse.
	Subject   *Node
	Followers []*Node
	// History has the manifests that a tag records having named, and for a manifest, those tags.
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

// Garbage reports whether the node is still to be removed.
func (n *Node) Garbage() bool { return n.Cause == nil && !n.Gone }

// Keep makes n stay, with all that it needs and all that follows it. The first cause counts.
func (n *Node) Keep(cause *Cause) { n.keep(cause, nil) }

func (n *Node) keep(cause *Cause, by *Node) {
	if !n.Garbage() {
		return
	}
	n.Cause, n.By = cause, by
	if n.Kind == Blob && by != nil {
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

// Needs are what must stay for n to be of any use.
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

// NeedsTombstone reports whether a manifest still has signature tags. If it is removed, it must leave a mark, or a
// later run would take those tags for signatures of an image that is stored elsewhere, and keep them.
func (n *Node) NeedsTombstone() bool {
	return n.Extra != nil && slices.ContainsFunc(n.Followers, func(f *Node) bool { return f.Kind == Tag && !f.Gone })
}

// need ignores what is not in the store.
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
