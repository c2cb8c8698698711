package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/workflows"
)

// appBed runs the application workflows with the real validation, locks and ledger. The activities that would reach
// Kubernetes only record that they ran, and the plan always has three waves.
type appBed struct {
	t    *testing.T
	env  *testsuite.TestWorkflowEnvironment
	kind *app.Kind
	// steps receives the name of each step that starts.
	steps chan string
	// at holds what the first attempt of a step does. Any other attempt succeeds.
	at map[string]func(context.Context) error
}

func newAppBed(t *testing.T) *appBed {
	t.Parallel()
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	env := activities.Env{Cluster: newCluster().connection(), Ledger: l, Rules: &policy.Book{}}
	b := &appBed{t: t, kind: &app.Kind{Env: env, Config: app.Config{Namespaces: []string{"shop"}}}, steps: make(chan string, 100)}

	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	b.env = suite.NewTestWorkflowEnvironment()
	b.env.SetTestTimeout(2 * time.Minute)
	b.env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: "op"})
	b.env.SetWorkerOptions(worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{&activities.Interceptor{Log: zerolog.Nop()}}, DeadlockDetectionTimeout: time.Minute,
	})
	b.env.RegisterActivity(&activities.Activities{
		Env: env, Kinds: map[string]activities.Kind{"apps": b.kind}, SearchAttributes: new(atomic.Bool),
	})
	b.env.RegisterActivity((&app.Activities{Env: env}).AppStoreChunk)
	b.env.RegisterActivity((&app.Activities{Env: env}).AppSavedBy)
	b.env.RegisterActivity(b)
	return b
}

func (b *appBed) step(ctx context.Context, name string) error {
	b.steps <- name
	do := b.at[name]
	if do != nil && activity.GetInfo(ctx).Attempt == 1 {
		return do(ctx)
	}
	return nil
}

func (b *appBed) AppRecordRows(ctx context.Context, _ string) error { return b.step(ctx, "record") }
func (b *appBed) AppReconcileRows(ctx context.Context, _ string) error {
	return b.step(ctx, "reconcile")
}
func (b *appBed) AppPlan(ctx context.Context, _ string) (int, error)   { return 3, b.step(ctx, "plan") }
func (b *appBed) AppCheckComplete(ctx context.Context, _ string) error { return b.step(ctx, "check") }

func (b *appBed) AppDeleteWave(ctx context.Context, in app.WaveInput) error {
	return b.step(ctx, fmt.Sprint("wave ", in.Wave))
}

// run executes an operation, checks that it has unlocked the app, and returns its result and the steps that started.
func (b *appBed) run(workflow any) (result api.Result[api.AppReport], steps []string) {
	b.env.ExecuteWorkflow(workflow, json.RawMessage(`{"target": "shop"}`))
	op, err := b.kind.Ledger.Get(b.t.Context(), "op")
	require.NoError(b.t, err, "%v", b.env.GetWorkflowError())
	require.Equal(b.t, ledger.Finished, op.Phase)
	owners, err := b.kind.Ledger.Owners(b.t.Context())
	require.NoError(b.t, err)
	require.Empty(b.t, owners)
	result, err = api.As[api.AppReport](op.Result())
	require.NoError(b.t, err)
	for len(b.steps) > 0 {
		steps = append(steps, <-b.steps)
	}
	return result, steps
}

func TestAppOperationsRunTheirStepsAndOnlyAPreviewTakesNoLock(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		workflow any
		steps    []string
		dryRun   bool
	}{
		"record":    {workflows.AppRecord, []string{"record"}, false},
		"reconcile": {workflows.AppReconcile, []string{"reconcile"}, false},
		"preview":   {workflows.AppPreview, []string{"plan"}, true},
		"delete":    {workflows.AppDelete, []string{"plan", "wave 1", "wave 2", "wave 3", "check"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newAppBed(t)
			b.at = map[string]func(context.Context) error{c.steps[0]: func(ctx context.Context) error {
				owners, err := b.kind.Ledger.Owners(ctx)
				assert.Equal(t, c.dryRun, len(owners) == 0)
				return err
			}}
			result, steps := b.run(c.workflow)
			require.NoError(t, result.Err())
			require.Equal(t, c.steps, steps)
			require.Equal(t, c.dryRun, result.Report.DryRun)
		})
	}
}

func TestAppDeleteStopsAtAVerdictAndRetriesAnOutage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		step    string
		err     error
		outcome api.Outcome
		steps   []string
	}{
		"a refused plan":    {"plan", api.Refused("no consent"), api.CauseRefused.Outcome(), []string{"plan"}},
		"a stuck wave":      {"wave 2", api.Failed("stuck"), api.OutcomeFailed, []string{"plan", "wave 1", "wave 2"}},
		"an unknown object": {"check", api.Failed("unknown"), api.OutcomeFailed, []string{"plan", "wave 1", "wave 2", "wave 3", "check"}},
		"an outage": {
			"wave 2", errors.New("no answer"), api.OutcomeSucceeded, []string{"plan", "wave 1", "wave 2", "wave 2", "wave 3", "check"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newAppBed(t)
			b.at = map[string]func(context.Context) error{c.step: func(context.Context) error { return c.err }}
			result, steps := b.run(workflows.AppDelete)
			require.Equal(t, c.outcome, result.Outcome)
			require.Equal(t, c.steps, steps)
		})
	}
}

func TestAppDeleteStartsNoWaveAfterACancel(t *testing.T) {
	b := newAppBed(t)
	b.at = map[string]func(context.Context) error{"wave 1": func(context.Context) error {
		b.env.SignalWorkflow(api.SignalCancel, nil)
		return nil
	}}
	result, steps := b.run(workflows.AppDelete)
	require.Equal(t, api.OutcomeCanceled, result.Outcome)
	require.Equal(t, []string{"plan", "wave 1"}, steps)
}

func TestAppDeleteStartsNothingForARequestThatItCannotAccept(t *testing.T) {
	t.Parallel()
	for message, request := range map[string]string{
		`unknown field "dryRun"`:    `{"target": "shop", "dryRun": true}`,
		"selector is blank":         `{"target": "shop", "selector": " "}`,
		"the selector is malformed": `{"target": "shop", "selector": "a in"}`,
		"may delete nothing":        `{"target": "shop"}`,
	} {
		t.Run(message, func(t *testing.T) {
			b := newAppBed(t)
			b.kind.Config.Namespaces = []string{"kube-system"}
			b.env.ExecuteWorkflow(workflows.AppDelete, json.RawMessage(request))
			require.ErrorContains(t, b.env.GetWorkflowError(), message)
			require.Empty(t, b.steps)
		})
	}
}

func TestAppUploadStoresAListUnderTheNameThatItReturns(t *testing.T) {
	b := newAppBed(t)
	b.env.ExecuteWorkflow(workflows.AppUpload, json.RawMessage(`[{"apiVersion": "v1", "kind": "Secret", "name": "key"}]`))
	var name string
	require.NoError(t, b.env.GetWorkflowResult(&name))
	stored, err := ledger.NewCollection[[]api.AppRef](b.kind.Ledger, "app-chunks").Get(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, []api.AppRef{{APIVersion: "v1", Kind: "Secret", Name: "key"}}, stored)
}

func TestAppUploadRefusesAMisspeltField(t *testing.T) {
	b := newAppBed(t)
	b.env.ExecuteWorkflow(workflows.AppUpload, json.RawMessage(`[{"apiVersion": "v1", "kind": "Secret", "name": "key", "kep": true}]`))
	require.ErrorContains(t, b.env.GetWorkflowError(), "needs a list of objects")
}
