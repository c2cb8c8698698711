// Package objectstore implements store.Store for a registry in a bucket. It reaches the bucket through a driver.Driver.
//
// A bucket has no locks, and its registry may have many replicas. So gates and collectors meet only in the bucket, and
// each side writes first and then reads what the other wrote, which means that at least one sees the other:
//
//   - A gate writes a claim with the names that a request relies on, and then lists the notices. It forwards the request
//     once no notice holds one of those names.
//   - A collector writes a notice with the names that it is about to delete, and then lists the claims. It deletes only
//     what nobody has claimed, and then removes the notice.
//
// docs/design/bucket-protocol.md explains the rules, and the files *.pml are models of them. Change the models whenever you
// change a rule.
package objectstore

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// These are the protocol's directories. Each is flat, and no key in the first two is ever used twice.
const (
	claimsDir  = claim.Dir + "/claims"
	noticesDir = claim.Dir + "/removing"
	markersDir = claim.Dir + "/running"
	// tombstonesDir holds the marks of removed manifests that still have signature tags.
	tombstonesDir = claim.Dir + "/removed"
)

const (
	// lifetime is how long a claim lasts.
	lifetime = 10 * time.Second
	// linger is how long a notice outlives its deletes. It lets a gate forward a HEAD while it is still writing the claim.
	linger = 250 * time.Millisecond
)

// Store is a registry's root in a bucket. It is also its own store.Writer.
type Store struct {
	client
	patience driver.Patience
	// invalid says why the root could not be parsed.
	invalid    error
	connecting sync.Once
	unusable   error

	// early is set from ExpectScan until the end of that scan.
	early *headStart
	// tree is what Open found directly in layout.Tree.
	tree page
	// scanned is what the latest Scan found besides the graph.
	scanned *scanner
	// marker is nil until Lock.
	marker *marker
	// vouched is set if the caller vouches that no client can write, and alone if no gate runs either.
	vouched, alone bool
	// lingering counts the notices that have yet to be deleted.
	lingering sync.WaitGroup
	// restorer holds the claims of the Restore that is running.
	restorer *requestClaim
	// conditional is set if Restore has seen the bucket honor conditional writes. Otherwise it reads gateClaims.
	conditional bool
	gateClaims  claims
}

// New returns the store at a root, without accessing it. If the root could not be parsed, invalid says why, and is the
// error of the store's first use.
func New(root store.Root, d driver.Driver, invalid error) *Store {
	return &Store{client: client{root: root.Location, driver: d}, patience: collectorPatience, invalid: invalid}
}

func (s *Store) ready(ctx context.Context) error {
	s.connecting.Do(func() {
		s.unusable = s.invalid
		if s.invalid == nil {
			s.unusable = s.driver.Connect(ctx, s.patience)
		}
	})
	return s.unusable
}

// Lookup is a run's first request, so it explains what is wrong with the bucket's settings.
func (s *Store) Lookup(ctx context.Context, name string) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	err := s.lookup(ctx, name)
	if vanished(err) {
		return err
	}
	return s.refusal(ctx, err)
}

func (s *Store) Open(ctx context.Context) (err error) {
	if err := s.ready(ctx); err != nil {
		return err
	}
	if s.tree, err = s.listDir(ctx, layout.Tree); err != nil {
		return s.refusal(ctx, err)
	}
	if err := s.checkClock(); err != nil {
		return api.Refused("cannot use %s: %v", s.Path(""), err)
	}
	if len(s.tree.dirs) > 0 {
		return nil
	}
	if err := s.Lookup(ctx, claim.Dir); !vanished(err) {
		return err // If a gate has run here, this is a registry that has had no push yet.
	}
	return api.Refused("%s is not a registry's root: it has no %s; %s", s.Path(""), layout.Tree, s.suggestRoot(ctx))
}

// suggestRoot looks for a registry above the root and one level below it, and says what to give instead.
func (s *Store) suggestRoot(ctx context.Context) string {
	const mostBelow = 20
	whole := &client{root: store.Location{Bucket: s.root.Bucket}, driver: s.driver}
	candidates := []string{""}
	for i, c := range s.root.Dir {
		if c == '/' {
			candidates = append(candidates, s.root.Dir[:i])
		}
	}
	// This only improves a message, so errors are ignored.
	_ = whole.listPages(ctx, s.root.Key(""), true, func(p page) error {
		candidates = append(candidates, p.dirs[:min(len(p.dirs), mostBelow)]...)
		return errEnough
	})
	for _, prefix := range candidates {
		candidate := store.Root{Location: store.Location{Bucket: s.root.Bucket, Dir: prefix}}
		if whole.lookup(ctx, candidate.Key(layout.Tree)) == nil {
			return "there is one at " + candidate.String()
		}
	}
	return "give the bucket and the rootdirectory of the registry's storage.s3 settings"
}

// Space is zero, because a bucket has no fixed size.
func (*Store) Space() (store.Space, error) { return store.Space{}, nil }

// Settle waits for up to two seconds while a tag has just been given a history but has no link yet. A push writes them in
// that order. Every other link appears whole.
func (s *Store) Settle(dir string) {
	if tag, ok := strings.CutSuffix(dir, "/current"); ok {
		_, _ = s.settledTag(context.Background(), tag) // The caller reads the link again, and sees any error then.
	}
}

// settledTag returns all of a tag's objects.
func (c *client) settledTag(ctx context.Context, dir string) ([]object, error) {
	const longest = 2 * time.Second
	for began := time.Now(); ; {
		var objects []object
		err := c.walk(ctx, dir, func(o object) error {
			objects = append(objects, o)
			return nil
		})
		linked := slices.ContainsFunc(objects, func(o object) bool { return o.name == dir+"/"+layout.CurrentLink && o.size > 0 })
		fresh := slices.ContainsFunc(objects, func(o object) bool { return c.now().Sub(o.modified) < longest+time.Second })
		if err != nil || linked || !fresh || time.Since(began) > longest {
			return objects, err
		}
		if err := sleep.For(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// Close waits until this run's notices have been removed.
func (s *Store) Close() error {
	s.endHeadStart()
	var err error
	if s.marker != nil {
		err, s.marker = s.marker.withdraw(), nil
	}
	s.lingering.Wait()
	return err
}

// newKey returns a name in dir that has never been used.
func newKey(dir, kind string) string { return dir + "/" + kind + "-" + rand.Text() }

// each calls do for 0 to count-1 on at most workers goroutines, and stops at the first error.
func each(ctx context.Context, count, workers int, do func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := 0; i < count && inner.Err() == nil; i++ {
		group.Go(func() error { return do(inner, i) })
	}
	if err := group.Wait(); err != nil && !errors.Is(err, ctx.Err()) {
		return err
	}
	return ctx.Err()
}

// together runs steps concurrently, and stops at the first error.
func together(ctx context.Context, steps ...func(context.Context) error) error {
	return each(ctx, len(steps), len(steps), func(ctx context.Context, i int) error { return steps[i](ctx) })
}
