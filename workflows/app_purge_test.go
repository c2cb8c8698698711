package workflows_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/workflows"
)

func (b *appBed) savedRecords() ledger.Collection[api.AppSaved] {
	return ledger.NewCollection[api.AppSaved](b.kind.Ledger, "app-saved/shop")
}

func (b *appBed) keepDeletion(id string, state api.AppSavedState, until time.Time) {
	record := api.AppSaved{Target: "shop", Operation: id, Namespace: "drydock", State: state, Until: until}
	require.NoError(b.t, b.savedRecords().Put(b.t.Context(), ledger.Record[api.AppSaved]{Name: id, Value: record}))
}

// expire runs the timer of the deletion "old", whose first purges fail, and returns when after its start it began each purge.
func (b *appBed) expire(after time.Duration, failures int) (purges []time.Duration) {
	start := b.env.Now()
	b.env.RegisterWorkflowWithOptions(func(ctx workflow.Context, request api.AppPurgeRequest) error {
		purges = append(purges, workflow.Now(ctx).Sub(start).Round(time.Hour))
		if len(purges) <= failures || !request.Expired {
			return errors.New("the purge failed")
		}
		return nil
	}, workflow.RegisterOptions{Name: api.WorkflowAppPurge})
	b.env.ExecuteWorkflow(workflows.AppExpire, api.AppExpiry{Target: "shop", Operation: "old", At: start.Add(after)})
	require.NoError(b.t, b.env.GetWorkflowError())
	return purges
}

func TestAppTimerFollowsALongerWindowAndRepeatsAFailedPurge(t *testing.T) {
	b := newAppBed(t)
	b.keepDeletion("old", api.AppSavedKept, b.env.Now().Add(48*time.Hour))
	require.Equal(t, []time.Duration{48 * time.Hour, 54 * time.Hour}, b.expire(24*time.Hour, 1))
}

func TestAppTimerPurgesNothingWhileAnUndoIsUnfinished(t *testing.T) {
	b := newAppBed(t)
	b.keepDeletion("old", api.AppSavedUndoing, b.env.Now())
	b.env.RegisterDelayedCallback(func() { require.NoError(t, b.savedRecords().Delete(t.Context(), "old")) }, 20*time.Hour)
	require.Empty(t, b.expire(time.Hour, 0))
}

func TestAppTimerIsStoppedByTheCancelSignal(t *testing.T) {
	b := newAppBed(t)
	b.keepDeletion("old", api.AppSavedKept, b.env.Now())
	b.env.RegisterDelayedCallback(func() { b.env.SignalWorkflow(api.SignalCancel, nil) }, time.Minute)
	require.Empty(t, b.expire(time.Hour, 0))
}

func TestAppPurgeThatClaimsToBeTheTimerMustBeDue(t *testing.T) {
	t.Parallel()
	for message, c := range map[string]struct {
		state api.AppSavedState
		left  time.Duration
	}{
		"is open until":                     {api.AppSavedKept, time.Hour},
		"an undo of deletion old has begun": {api.AppSavedUndoing, -time.Hour},
	} {
		t.Run(message, func(t *testing.T) {
			b := newAppBed(t)
			b.env.RegisterActivity((&app.Activities{Env: b.kind.Env}).AppPurgeSaved)
			b.keepDeletion("old", c.state, time.Now().Add(c.left))

			b.env.ExecuteWorkflow(workflows.AppPurge, json.RawMessage(`{"target": "shop", "operation": "old", "expired": true}`))

			require.ErrorContains(t, b.env.GetWorkflowError(), message)
			record, err := b.savedRecords().Get(t.Context(), "old")
			require.NoError(t, err)
			require.Equal(t, c.state, record.State)
		})
	}
}
