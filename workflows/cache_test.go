package workflows_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/cache"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/workflows"
)

// fleet runs the real parent workflow, activities and ledger over many nodes. Its child workflows run no Job; they only
// write to the ledger what a real child would.
type fleet struct {
	*testing.T
	env    *testsuite.TestWorkflowEnvironment
	ledger *ledger.Ledger
	// end returns the error with which a node's child operation ends, or nil.
	end                    func(node int) error
	started, running, peak int
}

func (f *fleet) clean(nodes, parallel int) api.Result[api.CacheReport] {
	var err error
	f.ledger, err = ledger.OpenSQLite(f.Context(), filepath.Join(f.TempDir(), "ledger.db"))
	require.NoError(f, err)
	f.Cleanup(func() { assert.NoError(f, f.ledger.Close()) })
	var builders []runtime.Object
	for i := range nodes {
		builders = append(builders, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint(i), Labels: map[string]string{"app": "builder"}},
			Spec:       corev1.PodSpec{NodeName: fmt.Sprintf("node-%04d", i)},
		})
	}
	env := activities.Env{Cluster: &kube.Cluster{Interface: fake.NewSimpleClientset(builders...)}, Ledger: f.ledger, Image: "image"}
	kind := &cache.Kind{
		Env: env, Targets: map[string]cache.Config{
			"builds": {Namespace: namespace, Selector: "app=builder", Mount: "/cache", Parallel: parallel},
		},
	}

	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	f.env = suite.NewTestWorkflowEnvironment()
	f.env.SetTestTimeout(2 * time.Minute)
	f.env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: "op"})
	f.env.SetWorkerOptions(worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{&activities.Interceptor{Log: zerolog.Nop()}}, DeadlockDetectionTimeout: time.Minute,
	})
	f.env.RegisterActivity(&activities.Activities{
		Env: env, Kinds: map[string]activities.Kind{cache.KindName: kind}, SearchAttributes: new(atomic.Bool),
	})
	f.env.RegisterActivity(&cache.Activities{Env: env})
	f.env.RegisterActivity(f.record)
	f.env.RegisterWorkflowWithOptions(f.child, workflow.RegisterOptions{Name: api.WorkflowCacheNode})
	f.env.ExecuteWorkflow(workflows.CacheClean, json.RawMessage(`{"target": "builds", "unusedFor": "14d"}`))

	op, err := f.ledger.Get(f.Context(), "op")
	require.NoError(f, err)
	require.Equal(f, ledger.Finished, op.Phase, "%v", f.env.GetWorkflowError())
	result, err := api.As[api.CacheReport](op.Result())
	require.NoError(f, err)
	return result
}

func (f *fleet) child(ctx workflow.Context, request api.CacheNodeRequest) error {
	f.started, f.running, f.peak = f.started+1, f.running+1, max(f.peak, f.running+1)
	defer func() { f.running-- }()
	always, _ := workflow.NewDisconnectedContext(workflow.WithStartToCloseTimeout(ctx, time.Hour))
	var why *api.Error
	assert.NoError(f, workflow.ExecuteActivity(always, f.record, request).Get(always, &why))
	if api.CauseOf(why.Err()) == api.CauseNeedsAttention {
		return workflow.Await(ctx, func() bool { return false }) // This waits until the parent ends.
	}
	return why.Err()
}

// record writes a child's result to the ledger. If node N succeeds, it has removed one entry of N bytes.
func (f *fleet) record(ctx context.Context, request api.CacheNodeRequest) (*api.Error, error) {
	var node int
	_, err := fmt.Sscanf(request.Node, "node-%d", &node)
	assert.NoError(f, err)
	id, why := api.CacheNodeID(request.Parent, request.Node), api.AsError(f.end(node))
	op := ledger.Operation{ID: id, Workflow: api.WorkflowCacheNode}
	op.Request, _ = json.Marshal(request)
	cause := api.CauseOf(why.Err())
	switch cause {
	case api.CauseNeedsAttention:
		op.Attention = &api.Attention{Reason: why.Message, Remedy: "resolve " + id}
		_, err := f.ledger.Add(ctx, op)
		return why, err
	case "":
		entry := api.CacheEntry{Name: "entry", Bytes: int64(node)}
		op.Report, _ = json.Marshal(api.CacheNodeReport{
			CacheFigures: api.CacheFigures{Removed: entry.Amount()}, Source: api.CacheSource{Node: request.Node},
		})
		assert.NoError(f, ledger.Items[api.CacheEntry](f.ledger, id).Put(ctx, ledger.Record[api.CacheEntry]{Name: "0", Value: entry}))
	}
	_, err = f.ledger.Add(ctx, op)
	for _, step := range []func() (*ledger.Operation, error){
		func() (*ledger.Operation, error) { return f.ledger.Revoke(ctx, id, why) },
		func() (*ledger.Operation, error) { return f.ledger.BeginRestore(ctx, id) },
		func() (*ledger.Operation, error) { return f.ledger.EndRestore(ctx, id) },
		func() (*ledger.Operation, error) {
			end := cmp.Or(why, &api.Error{})
			return f.ledger.Finish(ctx, id, api.Status{Outcome: end.Cause.Outcome(), Cause: end.Cause, Message: end.Message},
				ledger.Record[ledger.Event]{Name: id})
		},
	} {
		_, failure := step()
		err = cmp.Or(err, failure)
	}
	return why, err
}

func TestCacheFansOutOverAThousandNodes(t *testing.T) {
	t.Parallel()
	f := &fleet{T: t, end: func(node int) error {
		return map[int]error{3: api.Refused("a writer stayed"), 7: api.Failed("the executor died")}[node%20]
	}}
	result := f.clean(1000, 25)

	require.Equal(t, []int{1000, 25}, []int{f.started, f.peak})
	require.Equal(t, api.CacheNodeCounts{Total: 1000, Succeeded: 900, Refused: 50, Failed: 50}, result.Report.Nodes)
	require.EqualValues(t, 900, result.Report.Removed.Entries)
	require.Equal(t, api.OutcomeFailed, result.Outcome)
	require.Equal(t, "100 of 1000 nodes did not succeed; node node-0007: the executor died", result.Message)
	require.Len(t, result.Report.Problems, 50)
	page, err := ledger.Items[api.CacheEntry](f.ledger, "op").Page(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, []string{"node-0999", "node-0998"}, []string{page.Items[0].Source.Node, page.Items[1].Source.Node})
}

func TestCacheNodesThatNeedAttentionGiveUpTheirPlaces(t *testing.T) {
	t.Parallel()
	f := &fleet{T: t, end: func(node int) error {
		return map[bool]error{true: api.NeedsAttention("the node is silent")}[node < 2]
	}}
	result := f.clean(6, 2)
	require.Equal(t, api.CacheNodeCounts{Total: 6, Succeeded: 4, NeedsAttention: 2}, result.Report.Nodes)
	require.Equal(t, api.CauseNeedsAttention, result.Cause)
	require.Contains(t, result.Message, "resolve op/node-0000")
}

func TestCacheIsRefusedOnlyIfNothingChangedAnywhere(t *testing.T) {
	t.Parallel()
	f := &fleet{T: t, end: func(node int) error { return map[bool]error{true: api.Refused("no")}[node < 2] }}
	require.Equal(t, api.OutcomeRefused, f.clean(2, 1).Outcome)
	require.Equal(t, api.OutcomeFailed, f.clean(3, 1).Outcome)
}

func TestCacheCancelStartsNoMoreNodesAndReportsTheOthers(t *testing.T) {
	t.Parallel()
	f := &fleet{T: t}
	f.end = func(node int) error {
		if node == 2 {
			f.env.SignalWorkflow(api.SignalCancel, nil)
		}
		return nil
	}
	result := f.clean(10, 1)
	require.Equal(t, api.OutcomeCanceled, result.Outcome)
	require.Equal(t, api.CacheNodeCounts{Total: 10, Succeeded: 3, Canceled: 7}, result.Report.Nodes)
}
