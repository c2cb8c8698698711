package objectstore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

const (
	// lookahead is how many keys the listing may be ahead of the repositories that are complete. Each repository counts as
	// at least leastKeys, because it has a goroutine meanwhile.
	lookahead = 50_000
	leastKeys = 100
)

// scanner holds the state of one scan, and what a sweep needs to know besides the graph.
//
// The scan is no snapshot, and reads in any order, because claims cover whatever changes meanwhile. It lists the blobs and
// the repositories at once. When all of a repository's keys and all blobs are known, it completes that repository, and
// drops everything about it but its nodes.
type scanner struct {
	*graph.Builder
	bucket *client
	// guarded is set unless the server's recursive listings are known to omit nothing.
	guarded bool
	// onlyTags skips everything but the repositories and their tags.
	onlyTags bool
	// blobLister lists the blobs, and may have asked for their first pages before the scan.
	blobLister lister
	claims     claims
	cache      *manifestCache
	// copies holds the multipart uploads in the directory of each blob.
	copies map[string][]multipart
	// tombstones has the time of each mark of a removed manifest, and marks has their names by repository.
	tombstones map[string]time.Time
	marks      map[layout.Repository][]string
	versioning driver.Versioning
	// prepared is closed once everything is known that completing a repository needs.
	prepared chan struct{}
	// completing limits how many repositories make requests at once.
	completing *semaphore.Weighted
	manifests  manifestReader
	// omitted holds the blobs that the listing did not show.
	omitted map[*graph.Node]bool
	// blobKeys counts the keys that have been listed among the blobs.
	blobKeys atomic.Int64

	// mu guards the rest, and the graph's list of repositories.
	mu sync.Mutex
	// uploads holds the multipart uploads in the directory of each upload. unassigned has the same by repository, until that
	// repository is completed.
	uploads    map[string][]multipart
	unassigned map[layout.Repository][]multipart
	// temporaries has the time of each temporary file.
	temporaries map[string]time.Time
	// postponed are the repositories whose manifests are read last, once the omitted blobs are known.
	postponed []*graph.Repository
}

func (s *Store) newScanner(observer graph.Observer, onlyTags bool) *scanner {
	scan := &scanner{
		Builder: &graph.Builder{Observer: observer, Graph: graph.New(s.now().Add(-s.early.age())), ManifestsPerReader: 1},
		bucket:  &s.client, guarded: !s.listsCompletely(), onlyTags: onlyTags, blobLister: s.early.before(s.driver.List),
		claims:   claims{client: &s.client, history: newHistory()},
		prepared: make(chan struct{}), completing: semaphore.NewWeighted(2 * manifestReaders),
		copies: map[string][]multipart{}, uploads: map[string][]multipart{}, unassigned: map[layout.Repository][]multipart{},
		tombstones: map[string]time.Time{}, marks: map[layout.Repository][]string{},
		temporaries: map[string]time.Time{}, omitted: map[*graph.Node]bool{},
	}
	scan.cache = &manifestCache{bucket: &s.client, listed: scan.listedBlob, writes: s.marker != nil}
	return scan
}

// Scan stops if any request fails, so that nothing is taken for garbage because it was not seen.
func (s *Store) Scan(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	s.scanned = nil // Two graphs may not fit in memory.
	defer s.endHeadStart()
	scan := s.newScanner(observer, false)
	steps := []func(context.Context) error{func(ctx context.Context) error { return scan.read(ctx, s.tree) }}
	if s.marker != nil { // The store is locked, so deletes will follow.
		steps = append(steps, s.requireExpiry, s.discardVoidNotices)
	}
	err := together(ctx, steps...)
	scan.blobLister = nil // The scanner outlives the scan, and must not keep those pages in memory.
	if unreadable, ok := errors.AsType[unreadableClaim](err); ok {
		return nil, api.Refused("%v", unreadable)
	} else if err != nil {
		return nil, s.refusal(ctx, err)
	}
	scan.warnOfVersions()
	scan.claims.apply(scan.Graph)
	s.scanned = scan
	return scan.Finish(), nil
}

// ScanTags reads no manifest, and never uses their cache.
func (s *Store) ScanTags(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	scan := s.newScanner(observer, true)
	close(scan.prepared)
	scan.Begin("listing keys", 0)
	err := scan.readRepositories(ctx)
	return scan.Graph, s.refusal(ctx, err)
}

func (s *scanner) read(ctx context.Context, tree page) error {
	s.Begin("listing keys", 0)
	s.warnOfStrangers(tree, layout.Blobs, layout.Repositories)
	defer s.manifests.start(s.bucket)()
	defer s.cache.release()
	err := together(ctx, s.prepare, s.readRepositories, s.claims.refresh, s.warnAboveStore, s.askForVersioning)
	if err != nil {
		return err
	}
	if err := s.findOmittedBlobs(ctx); err != nil {
		return err
	}
	return s.connectPostponed(ctx)
}

func (s *scanner) prepare(ctx context.Context) error {
	err := together(ctx, s.readBlobs, s.findMultiparts, s.findTombstones, s.cache.open)
	if err == nil {
		close(s.prepared)
	}
	return err
}

func (s *scanner) awaitPrepared(ctx context.Context) error {
	select {
	case <-s.prepared:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// readRepositories adds the repositories that have keys or multipart uploads to the graph.
func (s *scanner) readRepositories(ctx context.Context) error {
	group, inner := errgroup.WithContext(ctx)
	ahead := semaphore.NewWeighted(lookahead)
	listed := func(r *repositoryScanner) error {
		keys := int64(min(max(r.keys, leastKeys), lookahead))
		if err := ahead.Acquire(inner, keys); err != nil {
			return err
		}
		s.manifests.unread.Add(int64(len(r.revisions)))
		group.Go(func() error {
			defer ahead.Release(keys)
			return r.complete(inner)
		})
		return nil
	}
	group.Go(func() error {
		list := s.listTogether
		if s.guarded {
			list = s.listOneByOne
		}
		err := cmp.Or(list(inner, listed), inner.Err())
		if err != nil || s.onlyTags {
			return err
		}
		return s.beginManifests(inner)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	keyless := slices.Collect(maps.Keys(s.unassigned))
	err := each(ctx, len(keyless), connections, func(ctx context.Context, i int) error {
		return s.newRepository(string(keyless[i])).complete(ctx)
	})
	slices.SortFunc(s.Graph.Repositories, byRepositoryName)
	return err
}

func byRepositoryName(a, b *graph.Repository) int { return cmp.Compare(a.Name(), b.Name()) }

func (s *scanner) findMultiparts(ctx context.Context) error {
	all, err := s.bucket.listMultiparts(ctx, layout.Tree+"/")
	for _, m := range all {
		dir, file := path.Dir(m.name), path.Base(m.name)
		repo, upload, _ := strings.Cut(dir, "/"+layout.UploadsDir+"/")
		_, _, isBlob := layout.ParseBlob(m.name)
		isUpload := layout.IsUpload(upload) && repo != layout.NameOf(repo) && layout.IsRepository(layout.NameOf(repo))
		switch {
		case file == layout.Data && isBlob:
			s.copies[dir] = append(s.copies[dir], m)
		case file == layout.Data && isUpload:
			s.uploads[dir] = append(s.uploads[dir], m)
			s.unassigned[layout.Repository(repo)] = append(s.unassigned[layout.Repository(repo)], m)
		default:
			s.Foreign(m.name)
		}
	}
	return err
}

func (s *scanner) findTombstones(ctx context.Context) error {
	listing, err := s.bucket.listDir(ctx, tombstonesDir)
	for _, o := range listing.objects {
		escaped, _, _ := strings.Cut(path.Base(o.name), "@")
		name, _ := url.QueryUnescape(escaped) // After an error the name is empty, and matches no repository.
		s.tombstones[o.name] = o.modified
		s.marks[layout.Named(name)] = append(s.marks[layout.Named(name)], o.name)
	}
	return err
}

// warnAboveStore warns of foreign objects under docker/. It ignores the root itself, which other programs may share.
func (s *scanner) warnAboveStore(ctx context.Context) error {
	levels := []string{layout.Tree, path.Dir(layout.Tree)}
	return each(ctx, len(levels), len(levels), func(ctx context.Context, i int) error {
		listing, err := s.bucket.listDir(ctx, path.Dir(levels[i]))
		s.warnOfStrangers(listing, levels[i])
		return err
	})
}

func (s *scanner) warnOfStrangers(listing page, known ...string) {
	for _, name := range listing.names() {
		if !slices.Contains(known, name) {
			s.Foreign(name)
		}
	}
}

// addTemporary makes a temporary file one of a node's Parts.
func (s *scanner) addTemporary(n *graph.Node, o object) {
	n.AddPart(o.name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.temporaries[strings.Clone(o.name)] = o.modified
}
