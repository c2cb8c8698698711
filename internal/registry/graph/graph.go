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
	// Blobs are sorted by digest. IndexBlobs fills the list.
	Blobs []*Node
	// Doubts are the nodes that must be kept because they are damaged or not understood.
	Doubts []Finding
	// Missing are the manifests that a tag, index or link names, but that the registry cannot serve.
	Missing []Finding
	// Blind is the path of a directory that could not be read, and so could hold a link to any blob.
	Blind string

	tables *tables
}

// New returns an empty graph. Its nodes may be created concurrently and in any order, and are never freed before it is.
func New(started time.Time) *Graph { return &Graph{Started: started, tables: newTables()} }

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

	tables *tables
	// edges holds the needs and histories of the repository's nodes, each of which has its own span.
	edges []*Node
	// everything is the node of kind Everything.
	everything *Node
	// frozen, if set, says why everything in the repository is kept.
	frozen *Finding
	// stays is set once anything in the repository is kept.
	stays bool
	// histories holds what SetHistory was given, and unlinked the tags whose link is unusable, both until Connect.
	histories map[*Node][]digestID
	unlinked  map[*Node]error
	// attachments holds signatures until Finish.
	attachments []attachment
}

// NewRepository returns a repository that the caller may add to Repositories.
func (g *Graph) NewRepository(dir layout.Repository, names ...string) *Repository {
	r := &Repository{Names: names, Dir: dir, tables: g.tables}
	r.everything = r.newNamed(Everything, "")
	return r
}

// NewTag returns a Present tag that the caller may add to Tags.
func (r *Repository) NewTag(name string) *Node { return r.newNamed(Tag, name) }

// NewUpload returns a Present upload that the caller may add to Uploads.
func (r *Repository) NewUpload(id string) *Node { return r.newNamed(Upload, id) }

func (r *Repository) newNamed(kind Kind, name string) *Node {
	n := r.tables.newNode(kind, r, 0)
	n.ownRecord().name = strings.Clone(name)
	return n
}

// NewLink returns a Present node of kind Revision or Layer, which the caller may add to Revisions or Layers.
func (r *Repository) NewLink(kind Kind, d layout.Digest) *Node {
	return r.newLink(kind, r.tables.intern(d))
}

func (r *Repository) newLink(kind Kind, digest digestID) *Node {
	n := r.tables.newNode(kind, r, digest)
	if kind == Revision {
		n.ownRecord()
	}
	return n
}

// Name is the repository's name in reports.
func (r *Repository) Name() string { return r.Names[0] }

// Nodes yields every node of the repository, from the tags down.
func (r *Repository) Nodes() iter.Seq[*Node] { return each(r.Tags, r.Revisions, r.Layers, r.Uploads) }

// Nodes yields the nodes of each repository, and then the blobs.
func (g *Graph) Nodes() iter.Seq[*Node] {
	lists := make([][]*Node, 0, 4*len(g.Repositories)+1)
	for _, r := range g.Repositories {
		lists = append(lists, r.Tags, r.Revisions, r.Layers, r.Uploads)
	}
	return each(append(lists, g.Blobs)...)
}

// Garbage returns the nodes that nothing keeps so far, in the order of Nodes. It counts them first, because growing a
// list of millions would briefly need twice its size.
func (g *Graph) Garbage() []*Node {
	count := 0
	for n := range g.Nodes() {
		if n.Garbage() {
			count++
		}
	}
	garbage := make([]*Node, 0, count)
	for n := range g.Nodes() {
		if n.Garbage() {
			garbage = append(garbage, n)
		}
	}
	return garbage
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

// NewBlob returns the one node of a digest's blob, which is Hollow at first. Nothing may look for that blob meanwhile.
func (g *Graph) NewBlob(d layout.Digest) *Node {
	n := g.tables.blobs.at(uint32(g.tables.intern(d)))
	if n.State == Absent {
		n.State = Hollow
	}
	return n
}

// IndexBlobs puts every blob that NewBlob has returned into Blobs.
func (g *Graph) IndexBlobs() {
	t := g.tables
	t.mu.Lock()
	last := digestID(t.blobs.last)
	t.mu.Unlock()
	g.Blobs = slices.Grow(g.Blobs[:0], int(last))
	for id := digestID(1); id <= last; id++ {
		n := t.blob(id)
		if n != nil {
			g.Blobs = append(g.Blobs, n)
		}
	}
	slices.SortFunc(g.Blobs, ByName)
}

// Blob returns nil for a digest that the store does not have.
func (g *Graph) Blob(d layout.Digest) *Node { return g.tables.blob(g.tables.find(d)) }
