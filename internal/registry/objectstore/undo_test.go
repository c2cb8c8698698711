package objectstore_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// conditions are the ways in which servers treat a conditional write. Each reports whether it has answered.
var conditions = map[string]func(http.ResponseWriter, *st.Request) bool{
	"honored": func(http.ResponseWriter, *st.Request) bool { return false },
	"ignored": func(_ http.ResponseWriter, r *st.Request) bool {
		r.Header.Del("If-None-Match")
		r.Header.Del("If-Match")
		return false
	},
	"not implemented": func(w http.ResponseWriter, r *st.Request) bool {
		conditional := r.Header.Get("If-None-Match")+r.Header.Get("If-Match") != ""
		if conditional {
			st.Fail(w, http.StatusNotImplemented, "NotImplemented")
		}
		return conditional
	},
}

// serverWith returns a way into a bucket that treats conditions as named, and hands all other requests to a fault.
func serverWith(b *st.Bucket, name string, fault st.Fault) *st.Proxy {
	p := b.Proxy()
	p.Inject(func(w http.ResponseWriter, r *st.Request) {
		if !conditions[name](w, r) {
			fault(w, r)
		}
	})
	return p
}

func pass(w http.ResponseWriter, r *st.Request) { r.Pass(w) }

func undo(ctx context.Context, root string) error {
	_, err := registry.Undo(ctx, root, registry.UndoOptions{Offline: true}, nil)
	return err
}

// killedUndo runs an undo that the bucket stops hearing from after a number of writes. It reports whether that happened.
func killedUndo(t *testing.T, b *st.Bucket, treatment string, writes int64, fault st.Fault) bool {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen atomic.Int64
	err := undo(ctx, serverWith(b, treatment, func(w http.ResponseWriter, r *st.Request) {
		if r.Call != "get" && r.Call != "list" && seen.Add(1) > writes {
			cancel()
			st.Fail(w, http.StatusForbidden, "AccessDenied")
			return
		}
		fault(w, r)
	}).Root)
	b.AgeTree(".drydock/running", time.Minute)
	b.AgeTree(notices, time.Minute)
	return err != nil
}

func TestUndoThatIsKilledAndRepeatedKeepsTheRanks(t *testing.T) {
	t.Parallel()
	for treatment := range conditions {
		t.Run(treatment, func(t *testing.T) {
			t.Parallel()
			for writes, killed := int64(0), true; killed; writes++ {
				b := st.NewBucket(t)
				pushDaily(t, b, "v1", "v2", "v3")
				setAside(t, b, keepLast(1))

				killed = killedUndo(t, b, treatment, writes, pass)
				require.NoError(t, undo(t.Context(), serverWith(b, treatment, pass).Root), "after %d writes", writes)

				require.Equal(t, []string{"v1", "v2", "v3"}, tagsOf(b), "after %d writes", writes)
				require.Empty(t, b.Names(notices))
				b.Memory.Advance(10 * time.Minute)
				collect(t, b.Root, keepLast(2))
				require.Equal(t, []string{"v2", "v3"}, tagsOf(b), "after %d writes", writes)
			}
		})
	}
}

func TestSlowLinkOfAKilledUndoKeepsItsRank(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	pushDaily(t, b, "v1", "v2")
	setAside(t, b, keepLast(1))
	var dead atomic.Bool
	require.Error(t, undo(t.Context(), serverWith(b, "honored", func(w http.ResponseWriter, r *st.Request) {
		if dead.Load() {
			st.Fail(w, http.StatusForbidden, "AccessDenied")
			return
		}
		if r.Is("put", st.TagDir("app", "v1")) {
			b.Memory.Advance(time.Minute)
			dead.Store(true)
		}
		r.Pass(w)
	}).Root))
	b.Memory.Advance(10 * time.Minute)
	collect(t, b.Root, keepLast(2)) // This merges the claims.

	collect(t, b.Root, keepLast(1))

	require.Equal(t, []string{"v2"}, tagsOf(b))
}

func TestUndoYieldsToAPushThatBypassesTheGate(t *testing.T) {
	t.Parallel()
	for treatment := range conditions {
		b := st.NewBucket(t)
		pushDaily(t, b, "v1", "v2")
		setAside(t, b, keepLast(1))
		newer := st.Image("newer")
		push := sync.OnceFunc(func() { assert.NoError(t, st.Push(b, "app", "v1", newer)) })

		require.NoError(t, undo(t.Context(), serverWith(b, treatment, func(w http.ResponseWriter, r *st.Request) {
			if r.Is("put", st.TagDir("app", "v1")) {
				push()
			}
			r.Pass(w)
		}).Root), treatment)

		b.Memory.Advance(10 * time.Minute)
		collect(t, b.Root, keepLast(1))
		b.Pulls("app", "v1", newer)
	}
}

func TestPushWaitsForAnUndoWithoutConditions(t *testing.T) {
	t.Parallel()
	pushWaitsForUndo(t, st.NewBucket(t), "ignored")
}

func pushWaitsForUndo(t *testing.T, b *st.Bucket, treatment string) {
	t.Helper()
	pushDaily(t, b, "v1", "v2")
	setAside(t, b, keepLast(1))
	g, newer := startGate(t, b, plainRegistry(b)), b.Push("app", "", st.Image("newer"))
	var status <-chan int
	push := sync.OnceFunc(func() {
		status = g.meanwhile(t, http.MethodPut, "/v2/app/manifests/v1", newer.Body)
		assert.Empty(t, status, "the push was answered, although the undo was about to overwrite it")
	})

	require.NoError(t, undo(t.Context(), serverWith(b, treatment, func(w http.ResponseWriter, r *st.Request) {
		if r.Is("put", st.TagDir("app", "v1")) {
			push()
		}
		r.Pass(w)
	}).Root))

	require.Equal(t, http.StatusCreated, <-status)
	b.Pulls("app", "v1", newer)
}

func TestUndoWithoutConditionsWaitsForAClaimedTag(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	pushDaily(t, b, "v1", "v2")
	setAside(t, b, keepLast(1))
	var until atomic.Int64

	require.NoError(t, undo(t.Context(), serverWith(b, "ignored", func(w http.ResponseWriter, r *st.Request) {
		if r.Is("put", notices) {
			until.Store(time.Now().Add(time.Second).UnixNano())
			line := st.UseLine(st.TagDir("app", "v1"), time.Unix(0, until.Load()))
			b.Write(claims+"/claim-push", "drydock 1 10\n"+line[:17]+"c"+line[18:])
		}
		assert.False(t, r.Is("put", st.TagDir("app", "v1")) && time.Now().UnixNano() < until.Load(), "the tag was written under a claim")
		r.Pass(w)
	}).Root))

	b.Pulls("app", "v1", st.Image("v1"))
}
