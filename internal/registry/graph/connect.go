package graph

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
)

// batchSize bounds how many parsed manifests of one repository are in memory at once.
const batchSize = 512

// connector adds the edges of one repository.
type connector struct {
	*Builder
	repo              *Repository
	tables            *tables
	revisions, layers map[digestID]*Node
	// wanted is the queue of manifests to read: those that are linked, and those that a tag or an index names.
	wanted []*Node
	// named holds the manifests that have joined the queue although they are not linked.
	named map[*Node]bool
}

// Connect reads a repository's manifests from source, and records what each of its nodes needs. If ctx ends first, the
// graph is incomplete and must not be used.
func (b *Builder) Connect(ctx context.Context, repo *Repository, source manifest.Source) {
	r := &connector{
		Builder: b, repo: repo, tables: repo.tables, revisions: byDigest(repo.Revisions), layers: byDigest(repo.Layers),
		wanted: slices.DeleteFunc(slices.Clone(repo.Revisions), func(n *Node) bool { return n.State != Present }),
		named:  map[*Node]bool{},
	}
	for _, layer := range repo.Layers {
		if layer.State == Present {
			layer.need(r.layers[layer.targetID()])
		}
	}
	r.connectTags()
	for len(r.wanted) > 0 && ctx.Err() == nil {
		batch := r.wanted[:min(len(r.wanted), batchSize)]
		r.wanted = r.wanted[len(batch):]
		parsed, failures := make([]manifest.Manifest, len(batch)), make([]error, len(batch))
		parallel.Each(ctx, len(batch), 1+len(batch)/r.ManifestsPerReader, func(i int) {
			parsed[i], failures[i] = manifest.Read(ctx, source, batch[i].Target())
		})
		for i, n := range batch {
			r.connectManifest(n, parsed[i])
			if failures[i] == nil {
				r.noteConfig(n, parsed[i])
			}
			r.judge(n, failures[i])
		}
	}
	r.limitDepth()
	repo.histories, repo.unlinked = nil, nil
	// The copies leave out the spare capacity that appending has left.
	for _, list := range []*[]*Node{&repo.edges, &repo.Tags, &repo.Revisions, &repo.Layers} {
		*list = slices.Clone(*list)
	}
}

func byDigest(nodes []*Node) map[digestID]*Node {
	index := make(map[digestID]*Node, len(nodes))
	for _, n := range nodes {
		index[n.digestID()] = n
	}
	return index
}

func (r *connector) revision(d digestID) *Node {
	n := r.revisions[d]
	if n == nil {
		n = r.repo.newLink(Revision, d)
		n.State = Absent
		r.revisions[d], r.repo.Revisions = n, append(r.repo.Revisions, n)
	}
	return n
}

// want returns a manifest that a tag or an index names, and makes sure that it is read.
func (r *connector) want(d digestID) *Node {
	n := r.revision(d)
	if n.State != Present && !r.named[n] {
		r.named[n], r.wanted = true, append(r.wanted, n)
	}
	return n
}

func (r *connector) connectTags() {
	tagsOf := make(map[*Node][]*Node, len(r.repo.Revisions))
	for _, tag := range r.repo.Tags {
		link := tag.targetID()
		if link != 0 {
			tag.need(r.want(link))
		}
		for _, d := range r.repo.histories[tag] {
			revision := r.revision(d)
			r.repo.extend(&tag.ownRecord().history, revision)
			tagsOf[revision] = append(tagsOf[revision], tag)
		}
		if lost, ok := r.repo.unlinked[tag]; ok {
			r.connectUnlinked(tag, lost)
		}
		r.repo.attach(tag, SubjectOfTag(tag.Name(), tag.Link()))
	}
	for _, revision := range r.repo.Revisions {
		r.repo.extend(&revision.ownRecord().history, tagsOf[revision]...)
	}
}

// connectUnlinked puts a tag in doubt whose link is missing, empty or garbled. The registry adds a manifest to a tag's
// history before it writes the link, so the tag can only have pointed at one of those. A first push that a full disk
// stopped between the two writes looks the same, and must not keep the rest of its repository from being collected.
func (r *connector) connectUnlinked(tag *Node, problem error) {
	consequence := "the tag is kept with every image that it has had, until it is pushed again or its directory is deleted"
	history := r.repo.histories[tag]
	for _, d := range history {
		tag.need(r.want(d))
	}
	if len(history) == 0 {
		tag.NeedEverything()
		consequence = anyManifest
	}
	r.Doubt(tag, tag.Dir()+"/"+layout.CurrentLink, problem, consequence)
}

func (r *connector) connectManifest(n *Node, m manifest.Manifest) {
	n.need(n.Blob())
	n.need(r.revisions[n.targetID()])
	if n.State != Present {
		n.need(r.layers[n.digestID()]) // Distribution 2 also serves a manifest through a layer link.
	}
	for _, blob := range m.Blobs {
		r.needBlob(n, blob.Digest)
	}
	for _, child := range m.Children {
		r.needBlob(n, child.Digest)
		n.need(r.want(r.tables.intern(child.Digest)))
	}
	for _, d := range m.Mentions {
		r.needBlob(n, d)
	}
	r.repo.attach(n, m.Subject)
}

// noteConfig marks where among a manifest's needs Config finds its answer.
func (r *connector) noteConfig(n *Node, m manifest.Manifest) {
	needs := r.repo.edgesIn(n.record().needs)
	switch {
	case n.targetID() != n.digestID() || len(needs) == 0:
	case len(m.Children) > 0:
		n.marks |= isIndex
	case m.Config != "" && needs[len(needs)-1].digestID() == r.tables.find(m.Config):
		n.marks |= endsWithConfig
	}
}

func (r *connector) needBlob(n *Node, digest layout.Digest) {
	d := r.tables.find(digest)
	layer := r.layers[d]
	n.need(layer)
	if layer == nil || layer.State != Present || layer.targetID() != d {
		n.need(r.tables.blob(d))
	}
}

// judge handles a manifest that is missing or could not be read. If its references are unknown, it needs everything in
// its repository.
func (r *connector) judge(n *Node, failure error) {
	if n.State == Present && failure == nil {
		return
	}
	data, layer := layout.BlobData(n.Target()), r.layers[n.digestID()]
	anything := "it could refer to anything in " + r.repo.Name() + ", so all of that repository's manifests and layers are kept"
	switch {
	case n.State != Present && layer != nil && layer.State == Present: // This is no damage, because an index may list blobs.
	case n.State != Present:
		r.missing(n, n.Dir()+"/"+layout.Link, "a tag or an index names this manifest, but the repository does not have it")
		if failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			n.NeedEverything()
		}
	case errors.Is(failure, fs.ErrNotExist):
		n.NeedEverything()
		r.missing(n, data, "the manifest's data is missing; "+anything)
	default:
		n.NeedEverything()
		r.Doubt(n, data, layout.WithoutPath(failure), anything)
	}
}

func (r *connector) missing(n *Node, path, problem string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Graph.Missing = append(r.Graph.Missing, Finding{n, path, problem})
}

func (r *connector) limitDepth() {
	depths := map[*Node]int{}
	var depth func(n *Node) int
	depth = func(n *Node) int {
		if known, ok := depths[n]; ok {
			return known
		}
		for _, need := range n.Needs() {
			if need.Kind == Revision {
				depths[n] += 0 // This marks n as visited, in case damaged links form a loop.
				depths[n] = max(depths[n], 1+depth(need))
			}
		}
		return depths[n]
	}
	for _, n := range r.repo.Revisions {
		if depth(n) > manifest.MaxDepth {
			r.Doubt(n, layout.BlobData(n.Target()), manifest.ErrTooDeep, "it is kept with everything that it lists")
		}
	}
}
