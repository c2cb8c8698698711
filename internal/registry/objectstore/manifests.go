package objectstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

const (
	// manifestReaders is how many manifests are fetched at once.
	manifestReaders = 224
	// manifestRate is how many are fetched each second at most. S3 throttles a prefix that gets more reads, and the registry's
	// pulls use the same prefix.
	manifestRate = 5500
)

// manifestReader fetches the manifests of all repositories. Its goroutines last for the whole scan, because growing a new
// goroutine's stack for each request would cost much of that request's time.
type manifestReader struct {
	work chan func(*client)
	pace *rate.Limiter
	// unread is about how many manifests of the listed repositories have yet to be read.
	unread atomic.Int64
	// counted is set once manifests are what the progress counts.
	counted atomic.Bool
}

// start returns the function that ends the goroutines.
func (m *manifestReader) start(bucket *client) (stop func()) {
	m.work, m.pace = make(chan func(*client)), rate.NewLimiter(manifestRate, manifestRate)
	for range manifestReaders {
		go func() {
			for do := range m.work {
				do(bucket)
			}
		}()
	}
	return func() { close(m.work) }
}

func (m *manifestReader) fetch(ctx context.Context, name string, limit int64) (content []byte, err error) {
	done := make(chan struct{})
	m.work <- func(bucket *client) {
		defer close(done)
		time.Sleep(m.pace.Reserve().Delay()) // With so few readers, the wait is at most a few hundredths of a second.
		content, err = bucket.ReadFile(ctx, name, limit)
	}
	<-done
	return content, err
}

// beginManifests makes the progress count the manifests that are left, once all listings have ended.
func (s *scanner) beginManifests(ctx context.Context) error {
	if err := s.awaitPrepared(ctx); err != nil {
		return err
	}
	s.Begin("reading manifests", 0)
	s.Estimate(int(max(s.manifests.unread.Load(), 0)))
	s.manifests.counted.Store(true)
	return nil
}

// admit waits until a repository with this many manifests or tags may make requests, and returns the function that
// makes room for others.
func (s *scanner) admit(ctx context.Context, items int) (leave func(), err error) {
	weight := int64(min(max(items, 1), manifestReaders))
	if err := s.completing.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { s.completing.Release(weight) }, nil
}

func (s *scanner) connectPostponed(ctx context.Context) error {
	slices.SortFunc(s.postponed, byRepositoryName) // The cache has them in this order.
	group, inner := errgroup.WithContext(ctx)
	for _, repo := range s.postponed {
		leave, err := s.admit(inner, len(repo.Revisions))
		if err != nil {
			break // The group or ctx has the reason.
		}
		group.Go(func() error {
			defer leave()
			return s.connect(inner, repo)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// connect reads a repository's manifests, and adds its edges to the graph.
func (s *scanner) connect(ctx context.Context, repo *graph.Repository) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	source := &manifestSource{scanner: s, fail: fail}
	if layout.IsRepository(repo.Name()) {
		source.shelf = shelfOf(repo.Name())
	}
	s.Connect(ctx, repo, source)
	s.cache.remember(source.fresh)
	return context.Cause(ctx)
}

// manifestSource reads the manifests of one repository, from the cache if that has them.
type manifestSource struct {
	scanner *scanner
	// shelf is empty if the repository's manifests are not cached.
	shelf string
	fail  func(error)

	mu sync.Mutex
	// fresh are the manifests that the cache lacked and has yet to be given, and size is their bytes.
	fresh []cachedManifest
	size  int
}

// ReadFile ends the scan after a failure that says nothing about the manifest itself.
func (m *manifestSource) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	s := m.scanner
	defer func() {
		if s.manifests.unread.Add(-1); s.manifests.counted.Load() {
			s.Add(1)
		}
	}()
	d, _, _ := layout.ParseBlob(name)
	blob, key := s.listedBlob(d), m.shelf+d.Hex()
	cacheable := blob != nil && m.shelf != "" && d.Algorithm() == layout.Canonical && blob.Size() <= limit
	if cacheable {
		if content, found := s.cache.lookup(ctx, key, blob); found {
			return content, nil
		}
	}
	content, err := s.manifests.fetch(ctx, name, limit)
	if err != nil && !isMissingOrDamaged(err) && !errors.Is(err, driver.ErrArchived) {
		m.fail(err)
	}
	if err == nil && cacheable && s.cache.hasRoom() && layout.DigestOf(content) == d {
		s.cache.remember(m.collect(cachedManifest{key: key, modified: blob.Used, content: content}))
	}
	return content, err
}

// collect adds a manifest to the fresh ones. Once they fill half a pack, it takes them all out.
func (m *manifestSource) collect(read cachedManifest) (full []cachedManifest) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fresh, m.size = append(m.fresh, read), m.size+read.size()
	if m.size >= packSize/2 {
		full, m.fresh, m.size = m.fresh, nil, 0
	}
	return full
}
