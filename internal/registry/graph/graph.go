package graph

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Graph is a store as one scan saw it.
type Graph struct {
	// Started is the time just before the scan, by the store's clock. All ages are measured from it.
	Started time.Time
	// Repositories are sorted by name.
	Repositories []*Repository
	// Blobs are sorted by digest.
	Blobs []*Node
	// Doubts are the nodes that must be kept because they are damaged or not understood.
	Doubts []Finding
	// Missing are the manifests that a tag, index or link names, but that the registry cannot serve.
	Missing []Finding
	// Blind is the path of a directory that could not be read, and so could hold a link to any blob.
	Blind string
}

// Finding describes a problem with the file at Path, which belongs to Node.
type Finding struct {
	Node          *Node
	Path, Problem string
}

// Repository is one repository in the store.
type Repository struct {
	// Names has more than one entry if the repository has aliases, such as symbolic links. Reports show the first.
	Names []string
	Dir   layout.Repository

	Tags, Revisions, Layers, Uploads []*Node
	// Skeleton lists the directories that hold those nodes, each before its parent. It is empty in a store without
	// directories.
	Skeleton []string
	// Cluttered is set if the repository holds files that the registry did not write, and so can never be empty.
	Cluttered bool
	// Linked is set if an alias points at Dir, so Dir must remain even when the repository is removed.
	Linked bool
	// LastTagged is when a tag was last pushed or deleted, in Unix nanoseconds, or 0 if there never was one.
	LastTagged int64

	// everything is the node of kind Everything.
	everything Node
	// frozen, if set, says why everything in the repository is kept.
	frozen *Finding
	// stays is set once anything in the repository is kept.
	stays bool
	// unlinked holds the tags whose link is unusable, until Connect. attachments holds signatures until Finish.
	unlinked    map[*Node]error
	attachments []attachment
}

// Name is the repository's name in reports.
func (r *Repository) Name() string { return r.Names[0] }

// Nodes yields every node of the repository, from the tags down.
func (r *Repository) Nodes() iter.Seq[*Node] { return each(r.Tags, r.Revisions, r.Layers, r.Uploads) }

// Nodes yields the nodes of each repository, and then the blobs.
func (g *Graph) Nodes() iter.Seq[*Node] {
	var lists [][]*Node
	for _, r := range g.Repositories {
		lists = append(lists, r.Tags, r.Revisions, r.Layers, r.Uploads)
	}
	return each(append(lists, g.Blobs)...)
}

func each(lists ...[]*Node) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, nodes := range lists {
			for _, n := range nodes {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Blob returns nil for a digest that the store does not have.
func (g *Graph) Blob(d layout.Digest) *Node {
	i, found := slices.BinarySearchFunc(g.Blobs, d, func(n *Node, d layout.Digest) int { return strings.Compare(n.Name, string(d)) })
	if !found {
		return nil
	}
	return g.Blobs[i]
}
