package registry

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// TestRandomHistoryMatchesTheModel pushes, pulls, collects, undoes and kills at random, and compares the store with a
// model after each step. Set PROPERTY_SEEDS for a longer run.
func TestRandomHistoryMatchesTheModel(t *testing.T) {
	for name, create := range map[string]func(*testing.T) world{"filesystem": diskWorld, "bucket": bucketWorld} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 3, func(t *testing.T, seed uint64) {
				t.Parallel()
				random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // seeded on purpose
				h := &history{world: create(t), random: random, tags: map[tagName]*build{}}
				h.push()
				for h.now = 1; h.now < 50; h.now++ {
					h.advance(historyStep)
					steps := []func(){h.push, h.push, h.push, h.push, h.pull, h.pull, h.collect, h.collect, h.undo}
					steps[h.random.IntN(len(steps))]()
					h.compare()
				}
				h.finish()
			})
		})
	}
}

// historyStep is the time between two steps. The model counts in steps, and every period ends halfway between two.
const historyStep = 26 * time.Hour

func stepsLong(n int) time.Duration { return time.Duration(n)*historyStep + historyStep/2 }

// build is an image of the model. All its tags are pushed together, so they share its times.
type build struct {
	st.Content
	repo string
	// pushed and used are the times of its tags. touched also counts the loss of a tag, and being put back.
	pushed, used, touched int
	present               bool
	// signedIn is the repository of its signature, if it has one.
	signedIn string
}

func (b *build) signature() st.Content { return st.Image("signature of " + b.Digest) }

// setAside is what one collection removed with an undo window.
type setAside struct {
	until  int
	tags   map[tagName]*build
	builds []*build
}

// history is a store, and the model of what it must hold.
type history struct {
	world
	random *rand.Rand
	now    int
	builds []*build
	tags   map[tagName]*build
	aside  []setAside
}

func (h *history) oneOf(names ...string) string { return names[h.random.IntN(len(names))] }

func (h *history) tagsOf(b *build) (tags []string) {
	for name, other := range h.tags {
		if other == b {
			tags = append(tags, name.tag)
		}
	}
	return slices.Sorted(slices.Values(tags))
}

func (h *history) push() {
	b := &build{repo: h.oneOf("app", "app", "team/jobs"), pushed: h.now, used: h.now, touched: h.now, present: true}
	b.Content, b.signedIn = st.Image(fmt.Sprint(h.now), st.Layer(h.oneOf("a", "b"))), h.oneOf("", b.repo, "signatures")
	if h.random.IntN(4) == 0 {
		b.Content = st.Index(b.Content, st.Image("a platform that never changes"))
	}
	tags := []string{fmt.Sprint("v", h.random.IntN(8)), "latest"}[:1+h.random.IntN(2)]
	h.T.Logf("%d: push %s %v, signed in %q", h.now, b.repo, tags, b.signedIn)
	h.throughGate(func(request func(store.Use, func())) {
		for _, tag := range tags {
			request(store.Use{Writes: true, Name: b.repo, Tag: tag}, func() { h.Push(b.repo, tag, b.Content) })
			if displaced := h.tags[tagName{b.repo, tag}]; displaced != nil {
				displaced.touched = h.now
				if h.lossIsUse {
					displaced.used = h.now
				}
			}
			h.tags[tagName{b.repo, tag}] = b
		}
	})
	if b.signedIn != "" {
		h.Push(b.signedIn, b.FollowerTag(".sig"), b.signature())
	}
	h.builds = append(h.builds, b)
}

func (h *history) pull() {
	// A kill can leave an image whose tags are set aside. The model does not follow what a pull means for those.
	builds := where(h.builds, func(b *build) bool {
		return b.present && !slices.ContainsFunc(h.aside, func(a setAside) bool { return slices.Contains(a.builds, b) })
	})
	b := builds[h.random.IntN(len(builds))]
	d := layout.Digest(b.Digest)
	use := store.Use{Name: b.repo, Tag: h.oneOf(append(h.tagsOf(b), "")...)}
	use.Links = []store.Link{{Dir: layout.Named(b.repo).Revision, Digest: d}}
	if use.Tag == "" {
		use.Manifest = d
	}
	h.T.Logf("%d: pull the build of step %d by %q", h.now, b.pushed, use.Tag)
	h.throughGate(func(request func(store.Use, func())) { request(use, func() { h.Pulls(b.repo, use.Tag, b.Content) }) })
	b.used, b.touched = h.now, h.now
}

// keeps is the model of a rule. A limit of 0 is not set.
func (h *history) keeps(b *build, keepLast, olderThan int) bool {
	pushedLater, usedLater := 0, 0
	for _, other := range h.builds {
		if other.repo != b.repo || len(h.tagsOf(other)) == 0 {
			continue
		}
		if other.pushed > b.pushed {
			pushedLater++
		}
		if cmp.Or(other.used-b.used, other.pushed-b.pushed) > 0 {
			usedLater++
		}
	}
	return pushedLater < max(keepLast, 1) || usedLater < keepLast || h.now-b.used <= olderThan
}

func (h *history) collect() {
	keepLast, olderThan, untaggedAfter, window := h.random.IntN(4), 4*h.random.IntN(3), 3*h.random.IntN(3), 6*h.random.IntN(3)
	if olderThan == 0 {
		keepLast = max(keepLast, 1)
	}
	period := func(steps int) time.Duration { return stepsLong(steps) * time.Duration(min(steps, 1)) }
	opts := Options{
		Request: Request{
			MinAge: new(api.Duration(time.Hour)), JudgeByPushes: true, AllowMostlyUntagged: true,
			UndoWindow: new(api.Duration(period(window))),
		},
		Offline: true,
	}
	opts.Retention = []api.Retention{{KeepLast: keepLast, OlderThan: api.Duration(period(olderThan))}}
	if untaggedAfter > 0 {
		opts.UntaggedAfter = new(api.Duration(period(untaggedAfter)))
	}
	h.T.Logf("%d: collect with keepLast %d, olderThan %d, untaggedAfter %d, window %d", h.now, keepLast, olderThan, untaggedAfter, window)
	removed := setAside{until: h.now + window, tags: maps.Clone(h.tags)}
	maps.DeleteFunc(removed.tags, func(_ tagName, b *build) bool { return h.keeps(b, keepLast, olderThan) })
	maps.DeleteFunc(h.tags, func(name tagName, _ *build) bool { return removed.tags[name] != nil })

	killed := h.run(func(s store.Store) error {
		_, _, err := collectFrom(h.T.Context(), s, opts, nil)
		return err
	})

	for _, b := range where(h.builds, func(b *build) bool { return b.present && len(h.tagsOf(b)) == 0 }) {
		expired := slices.Contains(slices.Collect(maps.Values(removed.tags)), b)
		b.present = h.serves(b.repo, b.Digest)
		if expired {
			require.True(h.T, killed || !b.present, "the build of step %d outlived its tags", b.pushed)
		} else if untaggedAfter == 0 || h.now-b.touched <= untaggedAfter {
			require.True(h.T, b.present, "no rule lets the untagged build of step %d go", b.pushed)
		}
		if expired || !b.present {
			removed.builds = append(removed.builds, b)
		}
	}
	h.aside = where(h.aside, func(a setAside) bool { return a.until >= h.now })
	if window > 0 {
		h.aside = append(h.aside, removed)
	}
}

func (h *history) undo() {
	h.T.Logf("%d: undo", h.now)
	h.run(func(s store.Store) error {
		_, err := undoIn(h.T.Context(), s, UndoOptions{Offline: true}, nil)
		return err
	})
	for _, a := range slices.Backward(h.aside) {
		for _, b := range where(a.builds, func(b *build) bool { return !b.present }) {
			b.present, b.touched = true, h.now
		}
		for name, b := range a.tags {
			h.tags[name] = cmp.Or(h.tags[name], b)
		}
	}
	h.aside = nil
}

// run runs a command to its end. Half of the time it is killed first, and repeated once its locks have run out.
func (h *history) run(command func(store.Store) error) (killed bool) {
	if killed = h.random.IntN(2) == 0; killed {
		changes := 1 + h.random.Int64N(1+h.random.Int64N(40))
		h.T.Logf("%d: killed at change %d", h.now, changes)
		h.runKilled(changes, command)
		for name, b := range h.tags {
			h.Pulls(name.repository, name.tag, b.Content)
		}
		for _, b := range where(h.builds, func(b *build) bool { return h.serves(b.repo, b.Digest) }) {
			h.Pulls(b.repo, "", b.Content)
		}
		// The clock goes back again, so that kills do not move the steps towards the ends of periods.
		h.advance(3 * time.Hour)
		defer h.advance(-3 * time.Hour)
	}
	require.NoError(h.T, command(h.open(0)))
	return killed
}

func (h *history) serves(repo, reference string) bool {
	_, err := h.GetManifest(repo, reference)
	return err == nil
}

// compare requires exactly the model's tags and images, each of them whole.
func (h *history) compare() {
	var want, listed []string
	for name, b := range h.tags {
		h.Pulls(name.repository, name.tag, b.Content)
		want = append(want, st.TagDir(name.repository, name.tag))
	}
	for _, b := range h.builds {
		if !b.present {
			h.Lacks(b.repo, b.Digest)
			continue
		}
		h.Pulls(b.repo, "", b.Content)
		if b.signedIn != "" {
			h.Pulls(b.signedIn, b.FollowerTag(".sig"), b.signature())
			want = append(want, st.TagDir(b.signedIn, b.FollowerTag(".sig")))
		}
	}
	for _, file := range h.files() {
		if dir, ok := strings.CutSuffix(file, "/current/link"); ok {
			listed = append(listed, dir)
		}
	}
	require.ElementsMatch(h.T, want, listed)
}

// finish requires that once every period has passed, only the data of tagged images and their signatures is left.
func (h *history) finish() {
	h.advance(100 * day)
	opts := Options{Request: Request{JudgeByPushes: true, AllowMostlyUntagged: true, UntaggedAfter: new(days(1))}, Offline: true}
	opts.Retention = []api.Retention{{KeepLast: len(h.builds)}}
	_, _, err := collectFrom(h.T.Context(), h.open(0), opts, nil)
	require.NoError(h.T, err)
	want, stored := map[string]bool{}, map[string]bool{}
	for _, b := range h.tags {
		parts := b.All()
		if b.signedIn != "" {
			parts = append(parts, b.signature().All()...)
		}
		for _, c := range parts {
			want[st.BlobDir(c.Digest)] = true
		}
	}
	for _, file := range where(h.files(), func(file string) bool { return strings.HasPrefix(file, st.Blobs) }) {
		stored[path.Dir(file)] = true
	}
	require.Equal(h.T, want, stored)
}
