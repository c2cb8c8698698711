package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// firstPlausibleBuild is earlier than any real image build. Reproducible builds give dates in 1970, 1980 or 2000.
var firstPlausibleBuild = time.Date(2013, time.January, 1, 0, 0, 0, 0, time.UTC)

var errUndated = errors.New("the images' dates cannot rank them")

// buildDates reads when images were built, each at most once. It is safe for concurrent use.
type buildDates struct {
	// ctx is that of the one plan that the dates are for.
	ctx      context.Context
	store    store.Reader
	observer graph.Observer
	begin    sync.Once
	// turns limits the reads of all callers together.
	turns chan struct{}

	mu sync.Mutex
	// known is keyed by imageOf.
	known map[*graph.Node]manifest.Build
}

func newBuildDates(ctx context.Context, s store.Reader, observer graph.Observer) *buildDates {
	return &buildDates{
		ctx: ctx, store: s, observer: observer,
		turns: make(chan struct{}, s.Parallelism()), known: map[*graph.Node]manifest.Build{},
	}
}

// imageOf returns a tag's manifest, or the tag itself if the graph has none.
func imageOf(tag *graph.Node) *graph.Node { return cmp.Or(tag.Manifest(), tag) }

// dates returns when each tag's image was built. It returns nil if those dates cannot rank the tags, because one is
// missing or implausible, or because two different images share one.
func (b *buildDates) dates(tags []*graph.Node) map[*graph.Node]time.Time {
	var mu sync.Mutex
	sources := map[int64]layout.Digest{}
	admit := func(build manifest.Build) error {
		if build.Time.Before(firstPlausibleBuild) || build.Time.After(time.Now()) {
			return errUndated
		}
		mu.Lock()
		defer mu.Unlock()
		if other, ok := sources[build.Time.UnixNano()]; ok && other != build.Source {
			return errUndated
		}
		sources[build.Time.UnixNano()] = build.Source
		return nil
	}
	if b.visit(tags, admit) != nil {
		return nil
	}
	dates := make(map[*graph.Node]time.Time, len(tags))
	for _, tag := range tags {
		build, _ := b.recall(tag)
		dates[tag] = build.Time
	}
	return dates
}

// visit passes the build of each tag's image to admit, possibly concurrently, until that fails.
func (b *buildDates) visit(tags []*graph.Node, admit func(manifest.Build) error) error {
	var unread []*graph.Node
	queued := map[*graph.Node]bool{}
	for _, tag := range tags {
		build, known := b.recall(tag)
		if known {
			if err := admit(build); err != nil {
				return err
			}
		} else if image := imageOf(tag); !queued[image] {
			queued[image], unread = true, append(unread, tag)
		}
	}
	if len(unread) == 0 {
		return nil
	}
	b.begin.Do(func() { b.observer.Begin("reading the build dates of tags", 0) })
	// Images that have no date mostly come together, so one is tried before the rest.
	if err := admit(b.read(unread[0])); err != nil {
		return err
	}
	rest, left := unread[1:], atomic.Int64{}
	left.Store(int64(len(rest)))
	b.observer.Expect(len(rest))
	defer func() { b.observer.Add(int(left.Load())) }()
	return parallel.Try(b.ctx, len(rest), cap(b.turns), func(i int) error {
		defer b.observer.Advance(0)
		left.Add(-1)
		return admit(b.read(rest[i]))
	})
}

func (b *buildDates) recall(tag *graph.Node) (manifest.Build, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	build, known := b.known[imageOf(tag)]
	return build, known
}

func (b *buildDates) read(tag *graph.Node) manifest.Build {
	var config layout.Digest
	if image := tag.Manifest(); image != nil {
		config = image.Config()
	}
	b.turns <- struct{}{}
	build := manifest.ReadBuild(b.ctx, b.store, tag.Link(), config)
	<-b.turns
	b.mu.Lock()
	defer b.mu.Unlock()
	b.known[imageOf(tag)] = build
	return build
}

// readDatesAhead reads the dates that keepLast is likely to need, for many repositories at once. The rules themselves are
// applied to one repository after another, and would wait for each one's dates in turn.
func (p *plan) readDatesAhead(b *buildDates) {
	repos := p.graph.Repositories
	if len(repos) < 2 || len(p.rules) == 0 || p.pullThrough {
		return
	}
	parallel.Each(b.ctx, len(repos), cap(b.turns), func(i int) {
		for _, r := range p.rules.covering(repos[i]).counting(p.idle(repos[i])) {
			judged := where(repos[i].Tags, func(n *graph.Node) bool { return isTag(n) && n.Subject() == nil && r.judges(n) })
			b.dates(contested(judged, r.KeepLast))
		}
	})
}

// contested returns the tags of the burst that has both the last image to win one of some places and the first to lose, if
// there is one.
func contested(tags []*graph.Node, places int) []*graph.Node {
	if len(tags) <= places {
		return nil
	}
	slices.SortFunc(tags, byPush)
	winners := map[*graph.Node]bool{}
	var last *graph.Node
	for _, tag := range slices.Backward(tags) {
		if image := imageOf(tag); winners[image] || len(winners) < places {
			winners[image], last = true, tag
			continue
		}
		for _, b := range findBursts(tags) {
			if slices.Contains(b.tags, tag) && slices.Contains(b.tags, last) {
				return b.tags
			}
		}
		break
	}
	return nil
}
