package graph

import (
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// record holds what every tag, manifest and upload has besides its Node. Few layers and blobs have one.
type record struct {
	// name is that of a tag or an upload.
	name string
	// digest is the link of a tag, and the name of a blob or link.
	digest digestID
	// details is a number in the table of that name.
	details        uint32
	pushed         int64
	needs, history span
	by             *Node
}

// details holds what many nodes with a record do without. Each field has a method of Node that explains it.
type details struct {
	link                                    digestID
	size, placed, claimed, pulled, untagged int64
	subject                                 *Node
	followers                               []*Node
	parts                                   []string
}

// span is a part of a repository's edges.
type span struct{ start, end uint32 }

func (r *Repository) edgesIn(s span) []*Node { return r.edges[s.start:s.end:s.end] }

// extend appends nodes to a span. A span that is not the last one has to move to the end first.
func (r *Repository) extend(s *span, nodes ...*Node) {
	if int(s.end) != len(r.edges) {
		s.start, r.edges = uint32(len(r.edges)), append(r.edges, r.edgesIn(*s)...)
	}
	r.edges = append(r.edges, nodes...)
	s.end = uint32(len(r.edges))
}

// record returns the node's record, or an empty one that must not be written.
func (n *Node) record() *record {
	if n.marks&recorded == 0 {
		return n.Repo.tables.records.at(0)
	}
	return n.Repo.tables.records.at(n.id)
}

// ownRecord returns the node's record, and creates it if there is none yet.
func (n *Node) ownRecord() *record {
	t := n.Repo.tables
	if n.marks&recorded == 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		id := t.records.add()
		t.records.at(id).digest = digestID(n.id)
		n.id, n.marks = id, n.marks|recorded
	}
	return n.record()
}

// details returns the node's details, or empty ones that must not be written.
func (n *Node) details() *details { return n.Repo.tables.details.at(n.record().details) }

// ownDetails returns the node's details, and creates them if there are none yet.
func (n *Node) ownDetails() *details {
	t, r := n.Repo.tables, n.ownRecord()
	if r.details == 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		r.details = t.details.add()
	}
	return n.details()
}

// digestID is the link of a tag, and the name of a blob or link.
func (n *Node) digestID() digestID {
	if n.marks&recorded == 0 {
		return digestID(n.id)
	}
	return n.record().digest
}

func (n *Node) targetID() digestID {
	link := n.details().link
	if link != 0 {
		return link
	}
	return n.digestID()
}

func (n *Node) isNamedByDigest() bool { return n.Kind != Tag && n.Kind != Upload }

// Name is a tag, an upload's ID or a digest. A digest's text is made anew for each call.
func (n *Node) Name() string {
	if n.isNamedByDigest() {
		return string(n.Repo.tables.digest(n.digestID()))
	}
	return n.record().name
}

// ByName orders nodes of one graph by their names, without making the texts of digests.
func ByName(a, b *Node) int {
	if a.isNamedByDigest() && b.isNamedByDigest() {
		return a.Repo.tables.compare(a.digestID(), b.digestID())
	}
	return strings.Compare(a.Name(), b.Name())
}

// Digest is the name of a blob or link.
func (n *Node) Digest() layout.Digest { return layout.Digest(n.Name()) }

// Target is the digest that a tag or link leads to.
func (n *Node) Target() layout.Digest { return n.Repo.tables.digest(n.targetID()) }

// Blob returns the blob that a tag or link leads to, or nil if the store lacks it.
func (n *Node) Blob() *Node { return n.Repo.tables.blob(n.targetID()) }

// Link is the digest in a tag's link file, if that could be read. Other links have one only if it is not their name.
func (n *Node) Link() layout.Digest {
	if n.Kind == Tag {
		return n.Target()
	}
	return n.Repo.tables.digest(n.details().link)
}

// SetLink records the content of the node's link file.
func (n *Node) SetLink(d layout.Digest) {
	id := n.Repo.tables.intern(d)
	switch {
	case n.Kind == Tag:
		n.ownRecord().digest = id
	case id != n.targetID():
		n.ownDetails().link = id
	}
}

// Size is the number of bytes in a blob or an upload, and 0 for other nodes.
func (n *Node) Size() int64 {
	if n.Kind == Blob {
		return n.Repo.tables.content(n.digestID()).size
	}
	return n.details().size
}

// SetSize sets the size of a blob or an upload.
func (n *Node) SetSize(bytes int64) {
	if n.Kind == Blob {
		n.Repo.tables.content(n.digestID()).size = bytes
		return
	}
	n.ownDetails().size = bytes
}

// Pushed is when the link file of a tag or manifest was written, in Unix nanoseconds.
func (n *Node) Pushed() int64 { return n.record().pushed }

// SetPushed sets what Pushed returns.
func (n *Node) SetPushed(at int64) { n.ownRecord().pushed = at }

// Placed is when a tag's link was put in its directory, or 0 if unknown. Pulls do not change it, so it reveals a copy.
func (n *Node) Placed() int64 { return n.details().placed }

// SetPlaced sets what Placed returns.
func (n *Node) SetPlaced(at int64) {
	if at != n.Placed() {
		n.ownDetails().placed = at
	}
}

// Claimed is when a tag or manifest was last claimed, if the store knows of claims that must not count in Used. They
// count for the minimum age, but not for retention, because the registry may have rejected their requests.
func (n *Node) Claimed() int64 { return n.details().claimed }

// SetClaimed sets what Claimed returns.
func (n *Node) SetClaimed(at int64) {
	if at != n.Claimed() {
		n.ownDetails().claimed = at
	}
}

// Pulled is when a manifest was last pulled by digest, or 0 if no gate has recorded that as a stamp.
func (n *Node) Pulled() int64 { return n.details().pulled }

// Untagged is when a manifest last lost a tag, or 0 if no gate has recorded that as a stamp.
func (n *Node) Untagged() int64 { return n.details().untagged }

// SetStamps sets what Pulled and Untagged return.
func (n *Node) SetStamps(pulled, untagged int64) {
	if pulled != n.Pulled() || untagged != n.Untagged() {
		d := n.ownDetails()
		d.pulled, d.untagged = pulled, untagged
	}
}

// Subject is the manifest that this referrer, or signature tag, follows. If several repositories have that manifest,
// the node is among the Followers of each, and Subject prefers its own.
func (n *Node) Subject() *Node { return n.details().subject }

// Followers are the referrers and signature tags that are about a manifest.
func (n *Node) Followers() []*Node { return slices.Clip(n.details().followers) }

// History lists, for a tag, the manifests that it has ever pointed at. For a manifest, it lists those tags. It is empty
// until the repository has been connected.
func (n *Node) History() []*Node { return n.Repo.edgesIn(n.record().history) }

// SetHistory tells Connect which manifests a tag's history records.
func (n *Node) SetHistory(digests []layout.Digest) {
	repo, ids := n.Repo, make([]digestID, len(digests))
	for i, d := range digests {
		ids[i] = repo.tables.intern(d)
	}
	repo.tables.mu.Lock()
	defer repo.tables.mu.Unlock()
	if repo.histories == nil {
		repo.histories = map[*Node][]digestID{}
	}
	repo.histories[n] = ids
}

// Parts are an upload's contents, each before its parent, or the temporary files beside a link or data.
func (n *Node) Parts() []string { return slices.Clip(n.details().parts) }

// AddPart appends a path to the node's Parts.
func (n *Node) AddPart(path string) {
	d := n.ownDetails()
	d.parts = append(d.parts, strings.Clone(path))
}
