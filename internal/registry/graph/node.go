// Package graph models a registry's content as a graph in which each node needs others: a tag its manifest, and a
// manifest its layers. A store's scanner fills it in through a Builder.
package graph

import (
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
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
	// Absent is a manifest or blob that something names, and that has no directory.
	Absent
)

// Cause says why a node is kept. Everything that the node needs gets the same Cause.
type Cause struct {
	Reason api.KeepReason
	// Detail completes the sentence "... stays because".
	Detail string
}

// Node is a tag, link, blob or upload. A large store has millions, so the struct has only the 32 bytes that all kinds
// need, and its methods find the rest in the graph's tables. Nodes come only from a Graph or a Repository.
type Node struct {
	Kind  Kind
	State State
	// Gone is set once the node has been removed or set aside, or in a dry run would be.
	Gone  bool
	marks marks
	// id is the number of the node's record if it has one, and otherwise that of its digest.
	id uint32
	// Repo is the node's repository. For a blob it is the one that the report counts it towards; see HasRepo.
	Repo *Repository
	// Used is the time of the last write or of the last request through a gate, in Unix nanoseconds.
	Used int64
	// Cause is nil for garbage.
	Cause *Cause
}

// marks holds a node's Origin in its lowest bits, and its flags above them.
type marks uint8

const (
	originBits marks = 3
	// recorded is set if the node has a record.
	recorded marks = 2 << iota
	needsEverything
	keptByAnother
	// weighed is set only while Weigh runs.
	weighed
	// endsWithConfig is set if a manifest's last need is its configuration, and isIndex if it lists other manifests.
	endsWithConfig
	isIndex
)

// HasRepo is false for a blob that no repository needs. Its Repo is then not one of the graph's Repositories.
func (n *Node) HasRepo() bool { return n.Repo != n.Repo.tables.nowhere }

// Dir is the node's directory, and the name under which it is claimed.
func (n *Node) Dir() string {
	switch n.Kind {
	case Tag:
		return n.Repo.Dir.Tag(n.Name())
	case Revision:
		return n.Repo.Dir.Revision(n.Digest())
	case Layer:
		return n.Repo.Dir.Layer(n.Digest())
	case Blob:
		return layout.Blob(n.Digest())
	case Upload:
		return n.Repo.Dir.Upload(n.Name())
	case Everything:
	}
	return string(n.Repo.Dir)
}

// UsedSince reports whether the node was written, used or claimed at or after a time in Unix nanoseconds.
func (n *Node) UsedSince(cutoff int64) bool { return n.Used >= cutoff || n.Claimed() >= cutoff }

// Garbage reports whether nothing keeps the node and it has not been removed yet.
func (n *Node) Garbage() bool { return n.Cause == nil && !n.Gone }

// Keep keeps n, everything that it needs, and its signatures and other followers. A node retains its first cause.
func (n *Node) Keep(cause *Cause) { n.keep(cause, nil) }

func (n *Node) keep(cause *Cause, by *Node) {
	if !n.Garbage() {
		return
	}
	n.Cause = cause
	if by != nil {
		n.setKeeper(by)
	}
	if n.Kind != Blob {
		n.Repo.stays = true
	}
	for _, need := range n.Needs() {
		need.keep(cause, n)
	}
	for _, follower := range n.Followers() {
		follower.keep(cause, n)
	}
}

func (n *Node) setKeeper(by *Node) {
	n.marks |= keptByAnother
	if n.Kind == Blob {
		n.Repo = by.Repo
	} else if n.marks&recorded != 0 {
		n.record().by = by
	}
}

// KeptByAnother reports whether the node got its Cause from a node that needs it, or that it follows.
func (n *Node) KeptByAnother() bool { return n.marks&keptByAnother != 0 }

// By is the node that keeps this one, or nil if the cause applies to this node directly. It is known for tags and
// manifests, and for whatever keeps those, but not for blobs and ordinary layers.
func (n *Node) By() *Node { return n.record().by }

// Needs returns the nodes without which n is useless.
func (n *Node) Needs() []*Node {
	if n.Kind == Everything {
		return slices.Concat(n.Repo.Revisions, n.Repo.Layers)
	}
	needs := n.Repo.edgesIn(n.record().needs)
	// Most layers need only their blob, so that edge is not stored.
	if n.Kind == Layer && n.State == Present && n.Blob() != nil {
		needs = append([]*Node{n.Blob()}, needs...)
	}
	if n.marks&needsEverything != 0 {
		needs = append(needs, n.Repo.everything)
	}
	return needs
}

// Config returns the digest of a manifest's configuration, or "" if it is not known. An index has that of its first
// entry.
func (n *Node) Config() layout.Digest {
	for range manifest.MaxDepth {
		needs := n.Repo.edgesIn(n.record().needs)
		if n.marks&endsWithConfig != 0 {
			return needs[len(needs)-1].Digest()
		}
		first := slices.IndexFunc(needs, func(need *Node) bool { return need.Kind == Revision })
		if n.marks&isIndex == 0 || first < 0 {
			break
		}
		n = needs[first]
	}
	return ""
}

// NeedEverything makes n need every link of its repository. It is for a node whose real needs cannot be read.
func (n *Node) NeedEverything() {
	n.ownRecord()
	n.marks |= needsEverything
}

// IsHusk reports whether n is only an empty directory. Its age does not matter, because removing its content made
// it look new, and removing an empty directory destroys nothing.
func (n *Node) IsHusk() bool {
	return n.State == Hollow && len(n.Parts())+len(n.History())+len(n.Followers()) == 0
}

// need records that n needs other. other is nil if the store does not have it, and is then ignored.
func (n *Node) need(other *Node) {
	if other != nil && other != n {
		n.Repo.extend(&n.ownRecord().needs, other)
	}
}
