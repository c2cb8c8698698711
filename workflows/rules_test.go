package workflows_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/workflows"
)

// Review makes every request that is not a dry run destructive. As stand-ins for other kinds' requests, one with Stop only
// stops a workload, and one with Explain copies the target of that name.
func (*world) Review(_ context.Context, _ string, request api.Request) (activities.Review, error) {
	r, _ := request.(api.RegistryGCRequest)
	if r.DryRun || r.Stop {
		return activities.Review{Stops: !r.DryRun}, nil
	}
	return activities.Review{DryRun: api.RegistryGCRequest{Target: r.Target, DryRun: true}, Source: r.Explain}, nil
}

func worldWith(t *testing.T, rules policy.Rules) *world {
	w := newWorld(t)
	w.shared.Rules = &policy.Book{Targets: map[string]policy.Rules{"demo": rules}}
	return w
}

// windowIn returns a window of an hour that opens after this time.
func windowIn(after time.Duration) policy.Rules {
	from := time.Now().UTC().Add(after)
	return policy.Rules{Windows: policy.Windows{{From: from.Format("15:04"), To: from.Add(time.Hour).Format("15:04")}}}
}

var demo = json.RawMessage(`{"target": "demo"}`)

func TestTakeRefusesAWorkflowThatSkippedItsApproval(t *testing.T) {
	w := worldWith(t, policy.Rules{Approval: &policy.Approval{Count: 1}})
	opened, err := w.shared.Open(t.Context(), activities.OpenInput{
		ID: "op", Workflow: api.WorkflowRegistryGC, Kind: "registry", Request: demo,
	})
	require.NoError(t, err)
	require.Equal(t, "op.review", opened.DryRun.ID)

	require.Equal(t, api.CauseRefused, api.CauseOf(w.shared.Take(t.Context(), "op")))
	w.judge()
}

func TestOnlyWhatDestroysIsRefusedOutsideTheWindows(t *testing.T) {
	w := worldWith(t, windowIn(3*time.Hour))
	_, err := answerOf[api.RawResult](w.environment(), workflows.RegistryGC, demo)
	requireCause(t, err, api.CauseRefused, "outside its maintenance windows")
	require.Zero(t, w.started)

	_, err = answerOf[api.RawResult](worldWith(t, windowIn(3*time.Hour)).environment(), workflows.RegistryGC,
		json.RawMessage(`{"target": "demo", "dryRun": true}`))
	require.NoError(t, err)
	_, err = answerOf[api.RawResult](worldWith(t, windowIn(-10*time.Minute)).environment(), workflows.RegistryGC, demo)
	require.NoError(t, err)
}

func TestScheduledRunThatIsFarTooLateIsSkipped(t *testing.T) {
	w := newWorld(t)
	env := w.environment()
	due := temporal.NewSearchAttributeKeyTime("TemporalScheduledStartTime").ValueSet(time.Now().Add(-24 * time.Hour))
	require.NoError(t, env.SetTypedSearchAttributesOnStart(temporal.NewSearchAttributes(due)))

	_, err := answerOf[api.RawResult](env, workflows.RegistryGC, demo)

	requireCause(t, err, api.CauseRefused, "skipped, because it would start 24h")
	result, err := w.shared.ReadOperation(t.Context(), "op")
	require.NoError(t, err)
	require.True(t, result.Skipped)
	require.Zero(t, w.started)
}

// open records the operation "op", which a schedule has started if due is set.
func (w *world) open(request string, due time.Time) activities.Opened {
	input := activities.OpenInput{ID: "op", Workflow: api.WorkflowRegistryGC, Kind: "registry", Request: json.RawMessage(request), Due: due}
	opened, err := w.shared.Open(w.t.Context(), input)
	require.NoError(w.t, err)
	return opened
}

func TestHarmlessScheduledRunStartsLateAndOutsideTheWindows(t *testing.T) {
	w := worldWith(t, windowIn(3*time.Hour))
	w.open(`{"target": "demo", "dryRun": true}`, time.Now().Add(-9*time.Hour))
	require.NoError(t, w.shared.Take(t.Context(), "op"))
}

func TestScheduledRunThatIsDelayedAfterItsStartIsSkipped(t *testing.T) {
	w, due := newWorld(t), time.Now().Add(-30*time.Minute)
	w.open(string(demo), due)
	require.NoError(t, w.shared.Take(t.Context(), "op"))
	op, err := activities.Load(t.Context(), w.shared.Ledger, "op")
	require.NoError(t, err)
	require.True(t, op.Plan.StartBy.Equal(due.Add(time.Hour)), "it must begin its work by %s", op.Plan.StartBy)

	// Lowering the limit stands in for the time that passes while no worker runs.
	w = worldWith(t, policy.Rules{})
	w.open(string(demo), due)
	w.shared.Rules.Targets["demo"] = policy.Rules{Limits: policy.Limits{MaxDelay: api.Duration(time.Minute)}}
	require.Equal(t, api.CodeSkipped, api.AsError(w.shared.Take(t.Context(), "op")).Code)
}

func TestWhatOnlyStopsAWorkloadNeedsAWindowAndNoApproval(t *testing.T) {
	const stop = `{"target": "demo", "stop": true}`
	w := worldWith(t, windowIn(3*time.Hour))
	w.open(stop, time.Time{})
	require.ErrorContains(t, w.shared.Take(t.Context(), "op"), "outside its maintenance windows")

	w = worldWith(t, policy.Rules{Approval: &policy.Approval{Count: 1}})
	require.Nil(t, w.open(stop, time.Time{}).DryRun)
	require.NoError(t, w.shared.Take(t.Context(), "op"))
}

func TestACopyNeedsTheApprovalOfItsSource(t *testing.T) {
	w := worldWith(t, policy.Rules{Approval: &policy.Approval{Count: 1}})
	require.NotNil(t, w.open(`{"target": "staging", "explain": "demo"}`, time.Time{}).DryRun)
	require.Equal(t, api.CauseRefused, api.CauseOf(w.shared.Take(t.Context(), "op")))
}

func TestDrainDoesNotBeginAfterTheWindowHasClosed(t *testing.T) {
	w := newWorld(t)
	_, err := w.shared.Open(t.Context(), activities.OpenInput{ID: "op", Workflow: api.WorkflowRegistryGC, Kind: "registry", Request: demo})
	require.NoError(t, err)
	snapshot, err := json.Marshal(activities.Snapshot{Namespace: namespace, StartBy: time.Now().Add(-time.Minute)})
	require.NoError(t, err)
	_, err = w.shared.Ledger.Take(t.Context(), "op", snapshot, nil, nil)
	require.NoError(t, err)

	require.ErrorContains(t, w.shared.Drain(t.Context(), "op"), "had to begin its work by")
	require.False(t, w.closed)
}

func TestAMisreadRequestIsRecordedAsBadInputAndStartsNothing(t *testing.T) {
	for request, message := range map[string]string{
		`{"target": "demo", "dryRun": null}`:                     "dryRun is blank",
		`{"target": "demo", "retention": [{"olderThan": "6m"}]}`: "not months",
	} {
		w := worldWith(t, policy.Rules{Approval: &policy.Approval{Count: 1}})
		_, err := answerOf[api.RawResult](w.environment(), workflows.RegistryGC, json.RawMessage(request))
		requireCause(t, err, api.CauseBadInput, message)
		result, err := w.shared.ReadOperation(t.Context(), "op")
		require.NoError(t, err)
		require.Equal(t, api.CauseBadInput, result.Cause)
		require.Zero(t, w.started)
	}
}

func TestARunningOperationKeepsARequestThatIsNowBadInput(t *testing.T) {
	w, stored := newWorld(t), json.RawMessage(`{"target":"demo","retention":[{"repos":[],"olderThan":"6m"}]}`)
	_, err := w.shared.Ledger.Add(t.Context(), ledger.Operation{
		ID: "op", Workflow: api.WorkflowRegistryGC, Kind: "registry", Target: "demo", Request: stored,
	})
	require.NoError(t, err)
	require.NoError(t, w.shared.Take(t.Context(), "op"))

	// The workflow starts from its beginning, as it does after a reset.
	_, err = answerOf[api.RawResult](w.environment(), workflows.RegistryGC, stored)
	require.NoError(t, err)
	require.Equal(t, 1, w.started)
}
