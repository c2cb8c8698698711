package graph

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
)

// readers is how many directories of one level are read at once: a cold or remote disk wants several.
const readers = 8

// Observer hears of a scan as it goes, from many goroutines.
type Observer interface {
	Warn(path, message string)
	Begin(phase string, total int)
	Advance(bytes int64)
}

type scanner struct {
	Observer
	root  layout.Root
	graph *Graph

	mu sync.Mutex
	// pins are where the symbolic links inside repositories and blobs lead.
	pins []string
}

// Scan reads the whole store. It refuses one in which everything would look like garbage.
// It calls counted as soon as it knows the store's size.
func Scan(ctx context.Context, root layout.Root, observer Observer, counted func(blobs int)) (*Graph, error) {
	s := &scanner{Observer: observer, root: root, graph: &Graph{}}
	// Blobs first: one that arrives later is not seen, and so is not removed.
	if err := s.readBlobs(ctx); err != nil {
		return nil, err
	}
	counted(len(s.graph.Blobs))
	if err := s.findRepositories(ctx); err != nil {
		return nil, err
	}
	repos := s.graph.Repositories
	s.Begin("reading repositories", len(repos))
	parallel.Each(ctx, len(repos), readers, func(i int) {
		r := &repositoryScanner{scanner: s, repo: repos[i]}
		r.read(ctx)
		r.connect(ctx)
		s.Advance(0)
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := s.checkBlobsExist(); err != nil {
		return nil, err
	}
	s.finish()
	return s.graph, nil
}

// ScanTags reads only the repositories and their tags.
func ScanTags(ctx context.Context, root layout.Root, observer Observer) (*Graph, error) {
	s := &scanner{Observer: observer, root: root, graph: &Graph{}}
	if err := s.findRepositories(ctx); err != nil {
		return nil, err
	}
	repos := s.graph.Repositories
	parallel.Each(ctx, len(repos), readers, func(i int) {
		(&repositoryScanner{scanner: s, repo: repos[i], onlyTags: true}).read(ctx)
	})
	return s.graph, ctx.Err()
}

func (s *scanner) finish() {
	g := s.graph
	for _, pin := range s.pins {
		s.pinBlob(pin)
		for _, repo := range g.Repositories {
			if strings.HasPrefix(pin, string(repo.Dir)+"/_") {
				s.freeze(repo, pin, "a symbolic link points here")
			}
		}
	}
	for _, repo := range g.Repositories {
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
}

func (s *scanner) foreign(path string) { s.Warn(path, "the registry did not write this; it stays") }

func (s *scanner) doubt(n *Node, path string, problem error, consequence string) {
	s.Warn(path, fmt.Sprintf("%v; %s", problem, consequence))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.graph.Doubts = append(s.graph.Doubts, Finding{n, path, problem.Error()})
}

func (s *scanner) freeze(repo *Repository, path, problem string) {
	s.Warn(path, fmt.Sprintf("%s; all of repository %s stays", problem, repo.Name()))
	s.mu.Lock()
	defer s.mu.Unlock()
	if repo.frozen == nil {
		repo.frozen, repo.Cluttered = &Finding{Path: path, Problem: problem}, true
	}
}

func (s *scanner) blind(path string, problem error) {
	s.Warn(path, fmt.Sprintf("%v; it could link any blob, so no blob goes", problem))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.graph.Blind = cmp.Or(s.graph.Blind, path)
}

// pin protects whatever a symbolic link points at, which no manifest may know of.
func (s *scanner) pin(path string) {
	if target, err := filepath.EvalSymlinks(s.root.Path(path)); err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pins = append(s.pins, s.root.Name(target))
	}
}
