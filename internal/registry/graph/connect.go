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

// Histories lists, for each tag, the manifests that its history records.
type Histories map[*Node][]layout.Digest

// connector adds the edges of one repository.
type connector struct {
	*Builder
	repo              *Repository
	revisions, layers map[layout.Digest]*Node
}

// Connect reads a repository's manifests, and records what each of its nodes needs. If ctx ends first, the graph is
// incomplete and must not be used.
func (b *Builder) Connect(ctx context.Context, repo *Repository, histories Histories) {
	r := &connector{b, repo, byDigest(repo.Revisions), byDigest(repo.Layers)}
	for _, layer := range repo.Layers {
		if layer.State == Present {
			layer.need(r.Graph.Blob(layer.Target()))
			layer.need(r.layers[layer.Target()])
		}
	}
	// wanted is the queue of manifests to read: those that are linked, and those that a tag or an index names.
	wanted := slices.DeleteFunc(slices.Clone(repo.Revisions), func(n *Node) bool { return n.State != Present })
	seen := map[*Node]bool{}
	want := func(d layout.Digest) *Node {
		n := r.revision(d)
		if n.State != Present && !seen[n] {
			seen[n], wanted = true, append(wanted, n)
		}
		return n
	}
	for _, tag := range repo.Tags {
		r.connectTag(tag, histories[tag], want)
	}
	for len(wanted) > 0 && ctx.Err() == nil {
		batch := wanted[:min(len(wanted), batchSize)]
		wanted = wanted[len(batch):]
		parsed, failures := make([]manifest.Manifest, len(batch)), make([]error, len(batch))
		parallel.Each(ctx, len(batch), 1+len(batch)/r.ManifestsPerReader, func(i int) {
			parsed[i], failures[i] = manifest.Read(ctx, r.Source, batch[i].Target())
		})
		for i, n := range batch {
			r.connectManifest(n, parsed[i], want)
			r.judge(n, failures[i])
		}
	}
	repo.everything = Node{Kind: Everything, Repo: repo, Extra: &Extra{needs: slices.Concat(repo.Revisions, repo.Layers)}}
	r.limitDepth()
}

func byDigest(nodes []*Node) map[layout.Digest]*Node {
	index := make(map[layout.Digest]*Node, len(nodes))
	for _, n := range nodes {
		index[n.Digest()] = n
	}
	return index
}

func (r *connector) revision(d layout.Digest) *Node {
	n := r.revisions[d]
	if n == nil {
		n = &Node{Kind: Revision, State: Absent, Name: string(d), Repo: r.repo, Extra: &Extra{}}
		r.revisions[d], r.repo.Revisions = n, append(r.repo.Revisions, n)
	}
	return n
}

func (r *connector) connectTag(tag *Node, history []layout.Digest, want func(layout.Digest) *Node) {
	if tag.Link != "" {
		tag.need(want(tag.Link))
	}
	for _, d := range history {
		revision := r.revision(d)
		tag.History, revision.History = append(tag.History, revision), append(revision.History, tag)
	}
	if lost, ok := r.repo.unlinked[tag]; ok {
		r.connectUnlinked(tag, lost, history, want)
	}
	r.repo.attach(tag, SubjectOfTag(tag.Name, tag.Link))
}

// connectUnlinked puts a tag in doubt whose link is missing, empty or garbled. The registry adds a manifest to a tag's
// history before it writes the link, so the tag can only have pointed at one of those. A first push that a full disk
// stopped between the two writes looks the same, and must not keep the rest of its repository from being collected.
func (r *connector) connectUnlinked(tag *Node, problem error, history []layout.Digest, want func(layout.Digest) *Node) {
	consequence := "the tag is kept with every image that it has had, until it is pushed again or its directory is deleted"
	for _, d := range history {
		tag.need(want(d))
	}
	if len(history) == 0 {
		tag.NeedEverything()
		consequence = anyManifest
	}
	r.Doubt(tag, tag.Dir()+"/current/"+layout.Link, problem, consequence)
}

func (r *connector) connectManifest(n *Node, m manifest.Manifest, want func(layout.Digest) *Node) {
	n.needs = slices.Grow(n.needs, 1+len(m.Blobs)+len(m.Children))
	n.need(r.Graph.Blob(n.Target()))
	n.need(r.revisions[n.Target()])
	if n.State != Present {
		n.need(r.layers[n.Digest()]) // Distribution 2 also serves a manifest through a layer link.
	}
	for _, blob := range m.Blobs {
		r.needBlob(n, blob.Digest)
	}
	for _, child := range m.Children {
		r.needBlob(n, child.Digest)
		n.need(want(child.Digest))
	}
	for _, d := range m.Mentions {
		r.needBlob(n, d)
	}
	r.repo.attach(n, m.Subject)
}

func (r *connector) needBlob(n *Node, d layout.Digest) {
	layer := r.layers[d]
	n.need(layer)
	if layer == nil || layer.State != Present || layer.Target() != d {
		n.need(r.Graph.Blob(d))
	}
}

// judge handles a manifest that is missing or could not be read. If its references are unknown, it needs everything in
// its repository.
func (r *connector) judge(n *Node, failure error) {
	data := layout.BlobData(n.Target())
	switch layer := r.layers[n.Digest()]; {
	case n.State != Present && layer != nil && layer.State == Present: // This is no damage, because an index may list blobs.
	case n.State != Present:
		r.missing(n, n.Dir()+"/"+layout.Link, "a tag or an index names this manifest, but the repository does not have it")
		if failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			n.NeedEverything()
		}
	case errors.Is(failure, fs.ErrNotExist):
		n.NeedEverything()
		r.missing(n, data, "the manifest's data is missing; it could refer to anything in "+r.repo.Name()+", so all of that repository's manifests and layers are kept")
	case failure != nil:
		n.NeedEverything()
		r.Doubt(n, data, layout.WithoutPath(failure), "it could refer to anything in "+r.repo.Name()+", so all of that repository's manifests and layers are kept")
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
