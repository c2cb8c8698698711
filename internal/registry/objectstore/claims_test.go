package objectstore_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

// pushDaily pushes an image for each tag, a day apart.
func pushDaily(t *testing.T, b *st.Bucket, tags ...string) {
	t.Helper()
	for i, tag := range tags {
		require.NoError(t, st.Push(b.At(ago(old-time.Duration(i)*day)), "app", tag, st.Image(tag)))
	}
}

func TestRetentionRanksOnlyByAcceptedRequests(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	pushDaily(t, b, "pulled", "rejected", "forgotten", "newest")
	g := startGate(t, b, plainRegistry(b))
	require.Equal(t, http.StatusOK, g.status(t, http.MethodGet, "/v2/app/manifests/pulled", nil))
	require.Equal(t, http.StatusUnauthorized, g.status(t, http.MethodPut, "/v2/app/manifests/rejected", st.Image("x").Body, "Authorization", "wrong"))
	g.stop()
	dry := keepLast(1)
	dry.DryRun = true
	require.Equal(t, collect(t, b.Root, dry).Removed, collect(t, b.Root, keepLast(1)).Removed)
	require.Len(t, b.Names(claims), 1, "the run merged the claims")
	b.Memory.Advance(10 * time.Minute)

	collect(t, b.Root, keepLast(1))

	require.Equal(t, []string{"newest", "pulled"}, tagsOf(b))
}

func TestPushesWithinOneSecondKeepTheirOrder(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	g := startGate(t, b, plainRegistry(b))
	for _, tag := range []string{"f", "e", "d", "c", "b", "a"} {
		require.NoError(t, g.PutManifest("app", tag, b.Push("app", "", st.Image(tag))))
	}
	g.stop()
	b.Memory.Advance(10 * time.Minute)

	collect(t, b.Root, keepLast(2))

	require.Equal(t, []string{"a", "b"}, tagsOf(b))
	usage, err := registry.Usage(t.Context(), b.Root, registry.UsageOptions{}, nil)
	require.NoError(t, err)
	require.Zero(t, usage.Repositories[0].LastPull, "a push's claim is no pull")
}

func TestManyClaimsAreMergedAndUnknownNamesForgotten(t *testing.T) {
	t.Parallel()
	b, used, _ := withGarbage(t)
	garbage := b.Push("app", "", st.Image("more garbage"))
	b.Age(old)
	for i := range 1100 {
		require.NoError(t, b.WriteAt(fmt.Sprint(claims, "/claim-", i), []byte("drydock 1 10\n"+st.UseLine(fmt.Sprint(i), ago(old))), ago(old)))
	}
	b.Write(claims+"/claim-used", "drydock 1 10\n"+st.UseLine(st.RevisionDir("app", used.Digest), ago(time.Minute)))
	opts := registry.Options{MinAge: time.Hour}

	collect(t, b.Root, opts)
	second := collect(t, b.Root, opts)

	b.Freed(garbage)
	b.Pulls("app", "", used)
	require.Len(t, b.Names(claims), 1)
	require.Less(t, second.Requests.Get, int64(20))
}

func TestClaimThatIsMergedAwayIsFoundInTheSummary(t *testing.T) {
	t.Parallel()
	b, used, _ := withGarbage(t)
	content := "drydock 1 10\n" + st.UseLine(st.RevisionDir("app", used.Digest), time.Now().Add(time.Minute))
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		switch {
		case r.Is("put", notices):
			b.Write(claims+"/claim-used", content)
		case r.Is("get", claims+"/claim-used"):
			b.Write(claims+"/summary-0000000000000001-OTHER", content)
			b.Remove(claims + "/claim-used")
		}
		r.Pass(w)
	})

	collect(t, collector.Root, registry.Options{})

	b.Pulls("app", "", used)
}

func TestSummarySortsAfterAllThatItReplaces(t *testing.T) {
	t.Parallel()
	b, _, _ := withGarbage(t)
	b.Write(claims+"/claim-ZZZ", "drydock 1 10\n")
	b.Write(claims+"/summary-0000000000000009-ZZZ", "drydock 1 0\n")

	collect(t, b.Root, registry.Options{})

	require.Len(t, b.Names(claims), 1)
	require.Greater(t, b.Names(claims)[0], claims+"/summary-0000000000000009-ZZZ")
}

func TestClaimThatIsNotUnderstoodStopsTheRun(t *testing.T) {
	t.Parallel()
	for _, content := range []string{"", "drydock 2 10\n", "drydock 1 10\n0123 x\n", "drydock 1 10\n0123 h"} {
		b, garbage, _ := withGarbage(t)
		b.Write(claims+"/claim-strange", content)

		_, err := tryCollect(t, b.Root, registry.Options{})

		require.Equal(t, api.CauseRefused, api.CauseOf(err))
		require.ErrorContains(t, err, "claim-strange")
		b.Pulls("app", "", garbage)
	}
}

func setAside(t *testing.T, b *st.Bucket, opts registry.Options) {
	t.Helper()
	opts.UndoWindow = day
	collect(t, b.Root, opts)
}

func TestRestoredTagKeepsItsRank(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	pushDaily(t, b, "v1", "v2", "v3")
	setAside(t, b, keepLast(2))
	_, err := registry.Undo(t.Context(), b.Root, registry.UndoOptions{Offline: true}, nil)
	require.NoError(t, err)
	b.Pulls("app", "v1", st.Image("v1"))
	b.Memory.Advance(10 * time.Minute)

	collect(t, b.Root, keepLast(2))

	require.Equal(t, []string{"v2", "v3"}, tagsOf(b))
}

func TestUndoDoesNotOverwriteAPushThatOvertakesIt(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	pushDaily(t, b, "v1", "v2")
	setAside(t, b, keepLast(1))
	newer, undoer := st.Image("newer"), b.Proxy()
	before(undoer, call("put", st.TagDir("app", "v1")), func() { assert.NoError(t, st.Push(b, "app", "v1", newer)) })

	report, err := registry.Undo(t.Context(), undoer.Root, registry.UndoOptions{Offline: true}, nil)

	require.NoError(t, err)
	require.Zero(t, report.Restored.Tags)
	b.Pulls("app", "v1", newer)
}

func TestUndoWaitsForTheDeletesOfAKilledRun(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	pushDaily(t, b, "v1", "v2")
	setAside(t, b, keepLast(1))
	b.Write(notices+"/notice-left", "drydock 1 1200\n"+st.UseLine(st.TagDir("app", "v1"), time.Now()))
	undoer, listings := b.Proxy(), 0
	undoer.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Is("list", notices) {
			if listings++; listings == 3 {
				b.Remove(notices + "/notice-left")
			}
		}
		assert.False(t, r.Is("put", "docker/") && b.Has(notices+"/notice-left"), "%s was written under a notice", r.Name)
		r.Pass(w)
	})

	_, err := registry.Undo(t.Context(), undoer.Root, registry.UndoOptions{Offline: true}, nil)

	require.NoError(t, err)
	b.Pulls("app", "v1", st.Image("v1"))
}
