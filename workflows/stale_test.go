package workflows_test

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// advance takes an operation through the first steps, without a workflow.
func (w *world) advance(id string, steps int) {
	ctx, a := w.t.Context(), w.shared
	_, err := a.Open(ctx, activities.OpenInput{ID: id, Kind: "registry", Request: json.RawMessage(`{"target": "demo"}`)})
	require.NoError(w.t, err)
	for _, step := range []func(context.Context, string) error{a.Take, a.Drain, a.Submit, a.Verify, a.Grant}[:steps+1] {
		require.NoError(w.t, step(ctx, id))
	}
}

func (w *world) restore(ctx context.Context, id string) error {
	_, err := w.shared.Restore(ctx, activities.EndInput{ID: id, Why: &api.Error{Cause: api.CauseCanceled}})
	return err
}

func (w *world) end(id string) {
	require.NoError(w.t, w.restore(w.t.Context(), id))
	_, err := w.shared.Finish(w.t.Context(), api.Status{ID: id})
	require.NoError(w.t, err)
}

// sleepIn starts an attempt of an activity, and pauses it inside one of the target's methods, after it has read the
// ledger.
func (w *world) sleepIn(method string, attempt func() error) (wake func() error) {
	asleep, awake, done := make(chan struct{}), make(chan struct{}), make(chan error)
	var taken atomic.Bool
	w.pause.Store(new(func(entered string) {
		if entered == method && taken.CompareAndSwap(false, true) {
			close(asleep)
			<-awake
		}
	}))
	go func() { done <- attempt() }()
	<-asleep
	return func() error {
		close(awake)
		return <-done
	}
}

func TestAnOldAttemptThatWakesChangesNothing(t *testing.T) {
	for _, c := range []struct {
		step   int
		method string
	}{{0, "Admission"}, {0, "Close"}, {1, "Input"}, {2, "Storage"}, {3, "Certify"}, {4, "Reopen"}} {
		for _, next := range []bool{false, true} {
			t.Run(c.method+map[bool]string{true: " inside the next operation"}[next], func(t *testing.T) {
				w := newWorld(t)
				w.stuck = true
				w.advance("old", c.step)
				attempt := []func(context.Context, string) error{w.shared.Drain, w.shared.Submit, w.shared.Verify, w.shared.Grant, w.restore}[c.step]
				wake := w.sleepIn(c.method, func() error { return attempt(t.Context(), "old") })
				w.end("old")
				w.started = 0
				if next {
					w.advance("new", 4)
				}
				admission, started := w.admission.DeepCopy(), w.started

				_ = wake() // Temporal no longer listens
				require.Equal(t, next, w.closed)
				require.Equal(t, started, w.started)
				if next {
					require.Equal(t, admission, &w.admission)
					w.end("new")
				}
				w.judge()
			})
		}
	}
}

func TestACancelDuringTheLastChecksWinsOverTheGrant(t *testing.T) {
	w := newWorld(t)
	w.advance("op", 3)
	wake := w.sleepIn("Certify", func() error { return w.shared.Grant(t.Context(), "op") })
	require.NoError(t, w.shared.Revoke(t.Context(), activities.EndInput{ID: "op", Why: &api.Error{Cause: api.CauseCanceled}}))
	require.Equal(t, api.CauseCanceled, api.CauseOf(wake()))

	op, err := w.shared.Ledger.Get(t.Context(), "op")
	require.NoError(t, err)
	require.Empty(t, op.PodUID)
	require.Zero(t, w.started)
	w.end("op")
	w.judge()
}

func TestARetriedGrantVerifiesAgainWhileThePodIsGated(t *testing.T) {
	w := newWorld(t)
	w.advance("op", 3)
	op, err := activities.Load(t.Context(), w.shared.Ledger, "op")
	require.NoError(t, err)
	pods, err := w.connection().Pods(t.Context(), op.Scope())
	require.NoError(t, err)
	_, err = w.shared.Ledger.Grant(t.Context(), "op", string(pods[0].UID))
	require.NoError(t, err)

	w.claimUID = "second"
	require.ErrorContains(t, w.shared.Grant(t.Context(), "op"), "the claim was first and is now second")
	require.Zero(t, w.started)
	w.end("op")
	w.judge()
}
