package activities

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
)

func TestPruningKeepsWhatIsStillNeeded(t *testing.T) {
	ctx, day := t.Context(), 24*time.Hour
	l, err := ledger.OpenSQLite(ctx, filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	defer l.Close()
	add := func(id, target, requester string, age time.Duration) api.Status {
		at := time.Now().Add(-age)
		_, err := l.Add(ctx, ledger.Operation{ID: id, Target: target, Requester: requester, StartedAt: at.UnixMilli()})
		require.NoError(t, err)
		return api.Status{ID: id, Outcome: api.OutcomeSucceeded, FinishedAt: at}
	}
	end := func(status api.Status, sent bool) {
		_, revoking := l.Revoke(ctx, status.ID, nil)
		_, beginning := l.BeginRestore(ctx, status.ID)
		_, ending := l.EndRestore(ctx, status.ID)
		_, finishing := l.Finish(ctx, status.ID, status, event(status, "finished"))
		require.Equal(t, []error{nil, nil, nil, nil}, []error{revoking, beginning, ending, finishing})
		if sent {
			require.NoError(t, l.Outbox().Delete(ctx, eventID(status.ID, "finished")))
		}
	}
	end(add("old", "a", "", 9*day), true)
	end(add("recent", "a", "", 6*day), true)
	end(add("unsent", "a", "", 9*day), false)
	end(add("earlier success", "a", "schedule a.nightly", 10*day), true)
	end(add("last success", "a", "schedule a.nightly", 9*day), true)
	end(add("left in the cluster", "unswept", "", 9*day), true)
	end(add("plan of a running one", "busy", "", 12*day), true)
	end(add("long before a running one", "busy", "", 20*day), true)
	add("running", "busy", "", 11*day)
	left := func() (ids []string) {
		page, err := l.List(ctx, api.ListRequest{})
		require.NoError(t, err)
		for _, status := range page.Items {
			ids = append(ids, status.ID)
		}
		return ids
	}
	a := &Activities{Env: Env{Ledger: l}}
	require.NoError(t, a.prune(ctx, nil))
	require.Len(t, left(), 9, "nothing is pruned by default")

	a.Pruning = Pruning{KeepFor: 7 * day, Schedules: []string{"schedule a.nightly"}}
	require.NoError(t, a.prune(ctx, []string{"unswept"}))

	require.ElementsMatch(t, []string{"recent", "unsent", "last success", "left in the cluster", "plan of a running one", "running"}, left())
	_, err = a.ReadOperation(ctx, "old")
	require.ErrorContains(t, err, "has since been pruned")
}

func TestListsOfDryRunsGoAfterThirtyDaysAndAreNotReadAsEmpty(t *testing.T) {
	ctx, day := t.Context(), 24*time.Hour
	l, err := ledger.OpenSQLite(ctx, filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	defer l.Close()
	add := func(id, target string, age time.Duration) api.Status {
		at := time.Now().Add(-age)
		_, err := l.Add(ctx, ledger.Operation{ID: id, Target: target, StartedAt: at.UnixMilli()})
		require.NoError(t, err)
		return api.Status{ID: id, Outcome: api.OutcomeSucceeded, FinishedAt: at}
	}
	end := func(status api.Status, readOnly bool) {
		snapshot, err := json.Marshal(Snapshot{ReadOnly: readOnly})
		require.NoError(t, err)
		_, taking := l.Take(ctx, status.ID, snapshot, nil, nil)
		items := slices.Repeat([]json.RawMessage{[]byte("1")}, 600)
		_, storing := l.SetTermination(ctx, status.ID, &executor.Termination{}, []byte("{}"), items)
		_, revoking := l.Revoke(ctx, status.ID, nil)
		_, beginning := l.BeginRestore(ctx, status.ID)
		_, ending := l.EndRestore(ctx, status.ID)
		_, finishing := l.Finish(ctx, status.ID, status, event(status, "finished"))
		require.NoError(t, errors.Join(taking, storing, revoking, beginning, ending, finishing))
	}
	end(add("old plan", "a", 31*day), true)
	end(add("recent plan", "a", 29*day), true)
	end(add("old removal", "a", 31*day), false)
	end(add("plan of a running one", "busy", 31*day), true)
	add("running", "busy", 2*day)
	a := &Activities{Env: Env{Ledger: l}}

	require.NoError(t, a.dropOldLists(ctx))

	for _, id := range []string{"recent plan", "old removal", "plan of a running one"} {
		page, err := a.ReadItems(ctx, api.ItemsRequest{ID: id})
		require.NoError(t, err)
		require.Len(t, page.Items, 600, id)
	}
	_, err = a.ReadItems(ctx, api.ItemsRequest{ID: "old plan"})
	require.ErrorContains(t, err, "kept for 30 days")
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	left, err := l.ReadOnlyListsBefore(ctx, time.Now().Add(-30*day))
	require.NoError(t, err)
	require.Equal(t, []string{"plan of a running one"}, left)
	_, err = a.ReadOperation(ctx, "old plan")
	require.NoError(t, err, "its result stays")
}
