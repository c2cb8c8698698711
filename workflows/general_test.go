package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/workflows"
)

// environment returns a Temporal test environment with the world's activities, whose workflow has the ID "op".
func (w *world) environment(interceptors ...interceptor.WorkerInterceptor) *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(2 * time.Minute)
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: "op"})
	env.SetWorkerOptions(worker.Options{
		Interceptors: append(interceptors, &activities.Interceptor{Log: zerolog.Nop()}), DeadlockDetectionTimeout: time.Minute,
	})
	env.RegisterActivity(w.shared)
	return env
}

// answerOf runs a workflow to its end, and returns its result or its error.
func answerOf[Result any](env *testsuite.TestWorkflowEnvironment, workflow any, input ...any) (result Result, err error) {
	env.ExecuteWorkflow(workflow, input...)
	if err := env.GetWorkflowError(); err != nil {
		return result, err
	}
	return result, env.GetWorkflowResult(&result)
}

func requireCause(t *testing.T, err error, cause api.Cause, text string) {
	t.Helper()
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	require.True(t, ok, "the error is %v", err)
	require.Equal(t, string(cause), failure.Type())
	require.Contains(t, failure.Message(), text)
}

func TestRegistryCheckUndoAndUsageRunOneExecutor(t *testing.T) {
	for name, workflow := range map[string]any{
		api.WorkflowRegistryCheck: workflows.RegistryCheck, api.WorkflowRegistryUndo: workflows.RegistryUndo,
		api.WorkflowRegistryUsage: workflows.RegistryUsage,
	} {
		w := newWorld(t)
		w.readOnly = name != api.WorkflowRegistryUndo

		result, err := answerOf[api.RawResult](w.environment(), workflow, json.RawMessage(`{"target": "demo"}`))

		require.NoError(t, err)
		require.Equal(t, name, result.Operation)
		require.Equal(t, api.OutcomeSucceeded, result.Outcome)
		require.Equal(t, 1, w.started)
		w.judge()
	}
}

func TestMisspeltFieldIsBadInputAndRunsNothing(t *testing.T) {
	w := newWorld(t)

	_, err := answerOf[api.RawResult](w.environment(), workflows.RegistryGC, json.RawMessage(`{"target": "demo", "dry_run": true}`))

	requireCause(t, err, api.CauseBadInput, "dry_run")
	require.Zero(t, w.started)
}

func TestExecutorThatFinishesWhileItsPodIsBeingDeletedSucceeds(t *testing.T) {
	w := newWorld(t)
	w.stuck = true
	w.onStart = func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }
	r := &run{world: w, step: "Restore", strike: func(r *run) error {
		return r.damage(func() { r.eachPod(func(pod *corev1.Pod) { r.exit(pod, 0, `{"drydock":1}`) }) })
	}}

	result := r.execute()

	op, err := w.shared.Ledger.Get(t.Context(), "op")
	require.NoError(t, err)
	require.ErrorContains(t, op.Ending, "pod was deleted")
	require.Equal(t, api.OutcomeSucceeded, result.Outcome, result.Message)
	r.judge()
}

func TestEndAbandonedStopsTheExecutorAndRestoresAdmission(t *testing.T) {
	w := newWorld(t)
	w.stuck = true
	w.advance("op", 4)

	_, err := answerOf[api.RawResult](w.environment(), workflows.EndAbandoned)

	require.True(t, temporal.IsCanceledError(err), "the error is %v", err)
	result, err := answerOf[api.RawResult](w.environment(), workflows.GetOperation, "op")
	require.NoError(t, err)
	require.Equal(t, api.OutcomeCanceled, result.Outcome)
	require.Contains(t, result.Message, "recovery ended it")
	require.Zero(t, w.living)
	w.judge()
}

// noWorkflows is a Temporal server on which no workflow runs.
type noWorkflows struct{ client.Client }

func (noWorkflows) DescribeWorkflow(context.Context, string, string) (*client.WorkflowExecutionDescription, error) {
	return nil, serviceerror.NewNotFound("no such workflow")
}

func TestRecoverEndsAnOperationThatTheLedgerHasLost(t *testing.T) {
	w := newWorld(t)
	w.stuck = true
	w.advance("lost", 4)
	w.shared.Ledger = newWorld(t).shared.Ledger
	w.shared.Temporal = noWorkflows{}
	w.shared.Targets = []api.Target{{Name: "demo", Kind: "registry", Namespace: namespace}}

	found, err := answerOf[api.Recovery](w.environment(), workflows.Recover)

	require.NoError(t, err)
	require.Empty(t, found.Warnings)
	require.Len(t, found.Operations, 1)
	require.Equal(t, "lost", found.Operations[0].ID)
	w.judge()
}

func TestReadingWorkflowsShowARunningOperation(t *testing.T) {
	w := newWorld(t)
	w.shared.Targets = []api.Target{{Name: "demo", Kind: "registry"}}
	w.advance("running", 0)
	require.NoError(t, ledger.Items[string](w.shared.Ledger, "running").Put(t.Context(), ledger.Record[string]{Name: "1", Value: "app:v1"}))

	operations, err := answerOf[api.Page[api.Status]](w.environment(), workflows.ListOperations, api.ListRequest{Running: true})
	require.NoError(t, err)
	require.Len(t, operations.Items, 1)
	require.Equal(t, "running", operations.Items[0].ID)

	targets, err := answerOf[[]api.Target](w.environment(), workflows.ListTargets)
	require.NoError(t, err)
	require.Equal(t, []string{"running"}, targets[0].HeldBy)

	items, err := answerOf[api.Page[string]](w.environment(), workflows.ListItems, api.ItemsRequest{ID: "running"})
	require.NoError(t, err)
	require.Equal(t, []string{"app:v1"}, items.Items)

	_, err = answerOf[api.RawResult](w.environment(), workflows.GetOperation, "typo")
	requireCause(t, err, api.CauseBadInput, `no operation "typo"`)
}

func TestCheckScheduleRefusesWhatEveryRunWouldRefuse(t *testing.T) {
	w := newWorld(t)
	w.shared.Targets = []api.Target{{Name: "demo", Kind: "registry"}}
	check := func(request string) error {
		env := w.environment()
		env.ExecuteWorkflow(workflows.CheckSchedule, api.Schedule{Workflow: api.WorkflowRegistryGC, Request: json.RawMessage(request)})
		return env.GetWorkflowError()
	}

	require.NoError(t, check(`{"target": "demo"}`))
	requireCause(t, check(`{"target": "other"}`), api.CauseBadInput, `no target "other"`)
	requireCause(t, check(`{"target": "demo", "dry_run": true}`), api.CauseBadInput, "dry_run")
}

func TestRegistryRulesAreTheTargets(t *testing.T) {
	rules := []api.Retention{{KeepLast: 3}}
	env := newWorld(t).environment()
	env.RegisterActivity(&registry.Rules{Targets: map[string]registry.Config{"demo": {Retention: rules}}})

	got, err := answerOf[[]api.Retention](env, workflows.RegistryRules, "demo")

	require.NoError(t, err)
	require.Equal(t, rules, got)
}

func TestDiagnoseGivesUpWithTheReasonInsteadOfRetryingForEver(t *testing.T) {
	w := newWorld(t)
	env := w.environment()
	attempts := 0
	env.OnActivity(w.shared.DiagnoseWorker, mock.Anything).Return(func(context.Context) ([]api.Finding, error) {
		attempts++
		return nil, errors.New("the disk is full")
	})

	_, err := answerOf[[]api.Finding](env, workflows.Diagnose)

	requireCause(t, err, api.CauseFailed, "the disk is full")
	require.Equal(t, 5, attempts)
}
