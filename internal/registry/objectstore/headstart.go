package objectstore

import (
	"context"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// headStartPages is enough to keep a server busy until the scan begins, and little to waste if the run is refused.
const headStartPages = 4

// headStart holds the first pages of some parts of the blobs. Those pages are requested while the store is opened and
// locked, because the bucket would otherwise be idle for four round trips.
//
// The scan that uses them counts as begun when they were requested, so claims cover whatever has changed since. Only
// blobs are listed this early. Links, which an undo or a repair writes, are listed under the lock.
type headStart struct {
	began   time.Time
	pages   map[driver.Query]func() (driver.Page, error)
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// ExpectScan begins to list the blobs.
func (s *Store) ExpectScan(ctx context.Context) {
	if s.ready(ctx) != nil {
		return // The next call reports the error.
	}
	ctx, cancel := context.WithCancel(ctx)
	s.early = &headStart{began: time.Now(), pages: map[driver.Query]func() (driver.Page, error){}, cancel: cancel}
	for _, prefix := range usualBlobPrefixes()[:headStartPages] {
		query := driver.Query{Prefix: s.root.Key(prefix)}
		page := sync.OnceValues(func() (driver.Page, error) { return s.driver.List(ctx, query) })
		s.early.pages[query] = page
		s.early.running.Go(func() { _, _ = page() })
	}
}

// age is zero if there is no head start.
func (h *headStart) age() time.Duration {
	if h == nil {
		return 0
	}
	return time.Since(h.began)
}

// before returns a lister that answers from the head start where it can.
func (h *headStart) before(list lister) lister {
	if h == nil {
		return list
	}
	return func(ctx context.Context, query driver.Query) (driver.Page, error) {
		page, ok := h.pages[query]
		if !ok {
			return list(ctx, query)
		}
		defer context.AfterFunc(ctx, h.cancel)()
		return page()
	}
}

// endHeadStart cancels the requests that are still running. No later scan can use their pages.
func (s *Store) endHeadStart() {
	if s.early != nil {
		s.early.cancel()
		s.early.running.Wait()
		s.early = nil
	}
}
