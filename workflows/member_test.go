package workflows_test

import (
	"encoding/json"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync"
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
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/member"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/member/arangodb/arangotest"
	kubemember "github.com/drydock-ops/drydock/kube/member"
	"github.com/drydock-ops/drydock/workflows"
)

// kindWorld runs one operation in Temporal's test environment, with a real ledger and a simulated cluster.
type kindWorld struct {
	*cluster
	t        *testing.T
	env      activities.Env
	temporal *testsuite.TestWorkflowEnvironment
}

func newKindWorld(t *testing.T, objects ...runtime.Object) *kindWorld {
	t.Parallel()
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	w := &kindWorld{cluster: newCluster(), t: t, temporal: suite.NewTestWorkflowEnvironment()}
	w.env = activities.Env{Cluster: w.connection(), Ledger: l}
	w.temporal.SetTestTimeout(2 * time.Minute)
	w.temporal.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: "op"})
	w.temporal.SetWorkerOptions(worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{&activities.Interceptor{Log: zerolog.Nop()}}, DeadlockDetectionTimeout: time.Minute,
	})
	for _, object := range objects {
		require.NoError(t, w.Tracker().Add(object))
	}
	return w
}

func (w *kindWorld) register(name string, kind activities.Kind) {
	w.temporal.RegisterActivity(&activities.Activities{
		Env: w.env, Kinds: map[string]activities.Kind{name: kind}, SearchAttributes: new(atomic.Bool),
	})
}

// finishedResult runs a workflow, checks that it finished and left no lock behind, and returns its stored result.
func finishedResult[Report any](
	w *kindWorld, run func(workflow.Context, json.RawMessage) (api.RawResult, error), request string,
) api.Result[Report] {
	w.t.Helper()
	w.temporal.ExecuteWorkflow(run, json.RawMessage(request))
	op, err := w.env.Ledger.Get(w.t.Context(), "op")
	require.NoError(w.t, err, "%v", w.temporal.GetWorkflowError())
	require.Equal(w.t, ledger.Finished, op.Phase, "%v", w.temporal.GetWorkflowError())
	owners, err := w.env.Ledger.Owners(w.t.Context())
	require.NoError(w.t, err)
	require.Empty(w.t, owners)
	result, err := api.As[Report](op.Result())
	require.NoError(w.t, err)
	return result
}

// memberWorld is a simulated ArangoDB cluster of three DB-Servers. The one to retire runs in the guarded pod db-0.
type memberWorld struct {
	*kindWorld
	arango *arangotest.Cluster
}

const (
	retireByRequest = `{"target": "db", "pod": "db-0"}`
	retireByGuard   = `{"target": "db", "pod": "db-0", "uid": "db-0", "guard": "pod"}`
)

func newMemberWorld(t *testing.T, copies int) *memberWorld {
	pod := loopbackPod("db-0", "db")
	pod.Finalizers = []string{kubemember.Finalizer("db")}
	pod.Spec.Volumes = mountingTheClaim(false).Volumes
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	w := &memberWorld{kindWorld: newKindWorld(t, pod, loopbackPod("coordinator", "coordinator"),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}},
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "data", UID: "data"}},
		&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "jwt"}, Data: map[string][]byte{"token": []byte(arangotest.Secret)},
		},
	)}
	w.arango = arangotest.Start(t, "127.0.0.1", 3, copies)
	w.arango.With(func(s *arangotest.State) {
		s.Running, s.Stopped = true, func(*arangotest.Server) bool { return !w.exists("pods", "db-0") }
	})
	w.register("members", &member.Kind{Env: w.env, Targets: map[string]member.Config{"db": {
		Namespace: namespace, Selector: "app=db", Coordinators: "app=coordinator", Backend: "arangodb", Secret: "jwt",
		Port: int(netip.MustParseAddrPort(w.arango.Coordinator).Port()),
	}}})
	w.temporal.RegisterActivity(&member.Activities{Env: w.env})
	return w
}

func loopbackPod(name, app string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1", ContainerStatuses: []corev1.ContainerStatus{
			{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
}

func (w *memberWorld) exists(resource, name string) bool {
	_, err := w.Tracker().Get(corev1.SchemeGroupVersion.WithResource(resource), namespace, name)
	return err == nil
}

// beginDeletion marks db-0 as deleted and leaves it running, as its preStop hook would.
func (w *memberWorld) beginDeletion() {
	w.eachPod(func(pod *corev1.Pod) {
		if pod.Name == "db-0" {
			pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(time.Hour)))
		}
	})
}

func (w *memberWorld) retire(request string, want api.Outcome) api.Result[api.MemberReport] {
	w.t.Helper()
	result := finishedResult[api.MemberReport](w.kindWorld, workflows.MemberRetire, request)
	require.Equal(w.t, want, result.Outcome, result.Message)
	return result
}

func (w *memberWorld) requireNothingDeleted() {
	w.t.Helper()
	for _, action := range w.Actions() {
		require.NotEqual(w.t, "delete", action.GetVerb(), "%v", action)
	}
}

func TestMemberIsEmptiedBeforeItsPVCIsDeleted(t *testing.T) {
	w := newMemberWorld(t, 2)
	var deleted []string
	w.reject = func(action clienttesting.Action) error {
		if action.GetVerb() == "delete" {
			deleted = append(deleted, action.GetResource().Resource)
			w.arango.With(func(s *arangotest.State) {
				assert.False(t, s.Holds(arangotest.DBServer(0)), "the member still has shards")
			})
		}
		return nil
	}
	report := w.retire(retireByRequest, api.OutcomeSucceeded).Report

	require.Equal(t, []string{"persistentvolumeclaims", "pods"}, deleted)
	require.True(t, report.CleanedOut && report.ClaimDeleted && report.Released, "%+v", report)
	require.Empty(t, report.Warnings)
	require.Len(t, w.arango.Jobs(), 1)
	w.arango.With(func(s *arangotest.State) {
		require.Nil(t, s.Server(arangotest.DBServer(0)), "the database still lists it")
	})
}

func TestMemberDryRunOnlyGivesTheVerdict(t *testing.T) {
	w := newMemberWorld(t, 2)
	report := w.retire(`{"target": "db", "pod": "db-0", "dryRun": true}`, api.OutcomeSucceeded).Report

	require.Equal(t, api.MemberMove, report.Action)
	require.Equal(t, "data", report.Claim)
	require.Empty(t, w.arango.Jobs())
	w.requireNothingDeleted()
}

func TestMemberMisspeltDryRunIsNotARealRun(t *testing.T) {
	w := newMemberWorld(t, 2)
	w.temporal.ExecuteWorkflow(workflows.MemberRetire, json.RawMessage(`{"target": "db", "pod": "db-0", "dry_run": true}`))

	require.ErrorContains(t, w.temporal.GetWorkflowError(), "dry_run")
	require.Empty(t, w.Actions())
}

func TestMemberIsRefusedIfTooFewWouldRemain(t *testing.T) {
	w := newMemberWorld(t, 3)

	require.Contains(t, w.retire(retireByRequest, api.OutcomeRefused).Message, "too few members would remain")
	require.Empty(t, w.arango.Jobs())
	w.requireNothingDeleted()
}

func TestMemberKeepsItsPVCIfTheMoveFails(t *testing.T) {
	w := newMemberWorld(t, 2)
	w.arango.With(func(s *arangotest.State) { s.Broken = true })

	require.Contains(t, w.retire(retireByRequest, api.OutcomeFailed).Message, "child job failed")
	w.requireNothingDeleted()
}

func TestMemberCancellationStopsTheMove(t *testing.T) {
	w := newMemberWorld(t, 2)
	w.arango.With(func(s *arangotest.State) { s.Slow = true })
	cancel := sync.OnceFunc(func() { w.temporal.SignalWorkflow(api.SignalCancel, nil) })
	w.reject = func(clienttesting.Action) error {
		if len(w.arango.Jobs()) > 0 {
			cancel()
		}
		return nil
	}
	w.retire(retireByRequest, api.OutcomeCanceled)

	require.Len(t, w.arango.Jobs(), 1)
	require.Equal(t, "job aborted", w.arango.Jobs()[0].Reason)
	w.requireNothingDeleted()
}

func TestMemberPlainRestartIsReleasedWithItsData(t *testing.T) {
	w := newMemberWorld(t, 2)
	w.beginDeletion()
	report := w.retire(retireByGuard, api.OutcomeSucceeded).Report

	require.Equal(t, api.MemberRelease, report.Action)
	require.False(t, w.exists("pods", "db-0"), "the finalizer still holds the pod")
	require.Empty(t, w.arango.Jobs())
	w.requireNothingDeleted()
}

func TestMemberWhosePVCIsGoneIsEmptiedUnderTheGuard(t *testing.T) {
	w := newMemberWorld(t, 2)
	w.beginDeletion()
	require.NoError(t, w.Tracker().Delete(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), namespace, "data"))
	report := w.retire(retireByGuard, api.OutcomeSucceeded).Report

	require.True(t, report.CleanedOut && report.Released, "%+v", report)
	w.arango.With(func(s *arangotest.State) { require.False(t, s.Holds(arangotest.DBServer(0))) })
}
