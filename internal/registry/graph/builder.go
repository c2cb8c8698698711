package graph

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// Builder turns what a store's scanner finds into a Graph. The scanner adds the blobs first, then fills in each
// repository and calls Connect for it, and calls Finish last. Repositories may be read concurrently.
type Builder struct {
	Observer
	Graph *Graph
	// Source is where Connect reads manifests. It starts one more goroutine for every ManifestsPerReader of them.
	Source             manifest.Source
	ManifestsPerReader int

	mu sync.Mutex
}

// AddBlobs appends blobs, which must arrive in the order of their digests.
func (b *Builder) AddBlobs(blobs []*Node) {
	b.Graph.Blobs = append(b.Graph.Blobs, blobs...)
	b.ExpectBlobs(len(b.Graph.Blobs))
}

// ExpectBlobs says that the store has at least this many blobs, so that the scan of a large store saves memory.
func (*Builder) ExpectBlobs(count int) { LimitHeapGrowth(count, 10) }

// LimitHeapGrowth sets by how many percent the heap may grow between two runs of Go's garbage collector, for the rest of
// the process, if the store is large. By default the heap may grow to twice the size of the graph.
func LimitHeapGrowth(blobs, percent int) {
	if blobs > 50_000 && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// Foreign warns of a file or directory that the registry did not write. It gets no node, so it is never removed.
func (b *Builder) Foreign(path string) {
	b.Warn(path, "the registry did not write this file or directory, so it is left alone")
}

// Clutter is Foreign for something inside a repository, which then cannot be removed even if it is empty.
func (b *Builder) Clutter(repo *Repository, path string) {
	b.Foreign(path)
	b.mu.Lock()
	defer b.mu.Unlock()
	repo.Cluttered = true
}

// Doubt keeps a node because the file at path is damaged or not understood. The consequence ends the warning.
func (b *Builder) Doubt(n *Node, path string, problem error, consequence string) {
	b.Warn(path, fmt.Sprintf("%v; %s", problem, consequence))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Graph.Doubts = append(b.Graph.Doubts, Finding{n, path, problem.Error()})
}

// ErrNoLink is the problem of a tag that has entries in its history, but no current link.
var ErrNoLink = errors.New("the tag has a history, but no link")

const anyManifest = "the tag could point at any manifest of its repository, so all of them are kept"

// JudgeTag puts the tag in dir in doubt if its link is unusable, its name is invalid, or its directory is cluttered with
// something that the registry did not write. unusable is nil if the link was read, or if the tag never had one.
func (b *Builder) JudgeTag(tag *Node, dir string, unusable error, cluttered bool) {
	switch {
	case !cluttered && (errors.Is(unusable, ErrNoLink) || errors.Is(unusable, layout.ErrBadLink)):
		b.mu.Lock()
		defer b.mu.Unlock()
		if tag.Repo.unlinked == nil {
			tag.Repo.unlinked = map[*Node]error{}
		}
		tag.Repo.unlinked[tag] = unusable // Connect knows the tag's history, and so what it could point at.
	case unusable != nil:
		tag.NeedEverything()
		b.Doubt(tag, dir+"/current/"+layout.Link, unusable, anyManifest)
	case !layout.IsTag(tag.Name):
		b.Doubt(tag, dir, errors.New("this is not a valid tag name"), "the tag is kept with its image")
	case cluttered:
		b.Doubt(tag, dir, errors.New("the tag's directory holds something that the registry did not write"), "the tag is kept")
	}
}

// Freeze keeps everything in a repository, because of a problem at path.
func (b *Builder) Freeze(repo *Repository, path, problem string) {
	b.Warn(path, fmt.Sprintf("%s; everything in repository %s is kept", problem, repo.Name()))
	b.mu.Lock()
	defer b.mu.Unlock()
	if repo.frozen == nil {
		repo.frozen, repo.Cluttered = &Finding{Path: path, Problem: problem}, true
	}
}

// Blind keeps every blob of the store, because a directory that may hold links could not be read.
func (b *Builder) Blind(path string, problem error) {
	b.Warn(path, fmt.Sprintf("%v; this directory could hold a link to any blob, so all blobs are kept", problem))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Graph.Blind = cmp.Or(b.Graph.Blind, path)
}

// Finish ties signatures to their images, and gives tags the pulls of theirs. It also puts the nodes of frozen
// repositories in doubt, and counts each blob towards one repository that needs it.
func (b *Builder) Finish() *Graph {
	g := b.Graph
	g.followSubjects()
	for _, repo := range g.Repositories {
		repo.sharePulls()
		for n := range repo.Nodes() {
			if f := repo.frozen; f != nil {
				g.Doubts = append(g.Doubts, Finding{n, f.Path, f.Problem})
			}
			for _, need := range n.Needs() {
				if need.Repo == nil {
					need.Repo = repo
				}
			}
		}
	}
	slices.SortStableFunc(g.Doubts, func(a, b Finding) int { return cmp.Compare(a.Path, b.Path) })
	return g
}
