package filesystem

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
)

// readers is how many directories of one level are read at once, which speeds up a cold or remote disk.
const readers = 8

// scanner holds the state of one scan.
type scanner struct {
	*graph.Builder
	root rootDir
	// onlyTags skips everything but the repositories and their tags.
	onlyTags bool

	mu sync.Mutex
	// pins are the targets of the symbolic links found inside repositories and blobs.
	pins []string
}

func (s *Store) newScanner(observer graph.Observer, onlyTags bool) *scanner {
	builder := &graph.Builder{Observer: observer, Graph: graph.New(time.Now()), ManifestsPerReader: perReader}
	return &scanner{Builder: builder, root: s.rootDir, onlyTags: onlyTags}
}

// Scan refuses a store of which the blobs or the repositories are not mounted.
func (s *Store) Scan(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	scan := s.newScanner(observer, false)
	// Blobs are read before the links. A blob that arrives later is then not seen, and so is not removed.
	if err := scan.readBlobs(ctx); err != nil {
		return nil, err
	}
	if err := scan.readRepositories(ctx); err != nil {
		return nil, err
	}
	if err := scan.checkBlobsExist(); err != nil {
		return nil, err
	}
	scan.keepPinned()
	stamps, err := s.readStamps()
	if err != nil {
		return nil, fmt.Errorf("cannot tell which untagged images were pulled: %w", err)
	}
	s.oldStamps = oldStamps(stamps, scan.Graph.Started.Add(-stamp.Lifetime))
	if len(stamps) > 0 {
		stamp.Apply(scan.Graph, func(name string) int64 { return stamps[name] })
	}
	return scan.Finish(), nil
}

func (s *Store) ScanTags(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	scan := s.newScanner(observer, true)
	return scan.Graph, scan.readRepositories(ctx)
}

func (s *scanner) readRepositories(ctx context.Context) error {
	s.Begin("reading tags and links", 0)
	if err := s.findRepositories(ctx); err != nil {
		return err
	}
	repos := s.Graph.Repositories
	found := &forecast{observer: s, parts: len(repos)}
	parallel.Each(ctx, len(repos), readers, func(i int) {
		found.add(1, 0)
		(&repositoryScanner{scanner: s, repo: repos[i], found: found}).read(ctx)
	})
	return ctx.Err()
}

// pin notes the target of a symbolic link, which must be kept even if no manifest refers to it.
func (s *scanner) pin(path string) {
	if target, err := filepath.EvalSymlinks(s.root.Path(path)); err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pins = append(s.pins, s.root.name(target))
	}
}

func (s *scanner) keepPinned() {
	for _, pin := range s.pins {
		s.pinBlob(pin)
		for _, repo := range s.Graph.Repositories {
			if strings.HasPrefix(pin, string(repo.Dir)+"/_") {
				s.Freeze(repo, pin, errPinned.Error())
			}
		}
	}
}
