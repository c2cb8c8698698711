package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Builder turns what a store's scanner finds into a Graph. The scanner calls Connect for each repository once that and
// the blobs have been read, and calls Finish last. Repositories may be read and connected concurrently.
type Builder struct {
	Observer
	Graph *Graph
	// ManifestsPerReader is for how many manifests Connect starts one more goroutine.
	ManifestsPerReader int

	mu sync.Mutex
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

// DoubtLink keeps a layer's or manifest's link that cannot be read.
func (b *Builder) DoubtLink(n *Node, problem error) {
	// A SHA-256 link points at the blob of its own name. A link of another algorithm could point at any blob.
	if n.Digest().Algorithm() != layout.Canonical {
		n.NeedEverything()
	}
	b.Doubt(n, n.Dir()+"/"+layout.Link, problem, "the link is kept with everything that it could refer to")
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
	case !layout.IsTag(tag.Name()):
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
			f := repo.frozen
			if f != nil {
				g.Doubts = append(g.Doubts, Finding{n, f.Path, f.Problem})
			}
			for _, need := range n.Needs() {
				if !need.HasRepo() {
					need.Repo = repo
				}
			}
		}
	}
	slices.SortStableFunc(g.Doubts, func(a, b Finding) int { return cmp.Compare(a.Path, b.Path) })
	g.tables.pacePlan()
	return g
}
