package workflows_test

import (
	"context"
	"crypto/sha256"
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
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/postgres"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/workflows"
)

// database runs the real PostgreSQL workflows, activities and ledger against a simulated cluster with a primary and a
// standby. The test decides how each executor ends, and no workload is really stopped.
type database struct {
	*cluster
	t    *testing.T
	env  *testsuite.TestWorkflowEnvironment
	kind *postgres.Kind
	// failures maps an executor's command to the error that it ends with.
	failures map[string]error
	// restoring, if set, is called instead of ending the restore's own executor, which then runs until its pod is
	// deleted.
	restoring func(pod *corev1.Pod)
	// left is what the restore's executor leaves in the data directory.
	left api.PostgresData
	// log, if set, is the report line that the executors of checks and discards print. They all print the same one,
	// because the fake client does not say whose log is being read. They also report 999 bytes of free space.
	log string

	ran    []string
	timers []api.PostgresExpiry
}

var oldDataUntil = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newDatabase(t *testing.T) *database {
	t.Parallel()
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	d := &database{cluster: newCluster(), t: t, left: api.PostgresRestored}
	d.stuck, d.onStart = true, func(pod *corev1.Pod) { d.ran = append(d.ran, executorOf(pod)) }
	d.PrependReactor("*", "pods", d.runExecutors)
	d.PrependReactor("get", "pods", d.serveLog)
	d.PrependReactor("create", "*", acceptPostgresDryRun)
	d.addMembers()
	env := activities.Env{Cluster: d.connection(), Ledger: l, Image: "drydock"}
	d.kind = &postgres.Kind{Env: env, Targets: map[string]postgres.Config{"db": {
		Namespace: namespace, StatefulSet: "db", Volume: "data", Stanza: "db", Repository: postgres.Repository{Secret: "pgbackrest"},
		KeepOld: api.Duration(time.Hour), ReadyTimeout: api.Duration(time.Millisecond),
	}}}
	return d
}

func (d *database) addMembers() {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db", UID: "db"}, Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(2)), VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
	}}
	set.Spec.Template.Spec.Containers = []corev1.Container{{
		Name: "postgres", Image: "postgres", Env: []corev1.EnvVar{{Name: "PGDATA", Value: "/data/pgdata"}},
		VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
	}}
	objects := []runtime.Object{set, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pgbackrest"}}}
	for i := range 2 {
		claim := fmt.Sprint("data-db-", i)
		objects = append(objects,
			&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim}},
			&corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: claim, UID: "claim"},
				Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: claim},
			},
			&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("db-", i), OwnerReferences: []metav1.OwnerReference{
					*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet")),
				}},
				Spec: corev1.PodSpec{NodeName: "node", Containers: set.Spec.Template.Spec.Containers, Volumes: []corev1.Volume{{
					Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
				}}},
				Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
			})
	}
	for _, object := range objects {
		must(d.Tracker().Add(object))
	}
}

func executorOf(pod *corev1.Pod) string { return pod.Spec.Containers[0].Args[1] }

func swaps(pod *corev1.Pod) bool {
	return executorOf(pod) == postgres.ExecutorRestore || executorOf(pod) == postgres.ExecutorUndo
}

// runExecutors ends each running executor as soon as anything looks at the pods.
func (d *database) runExecutors(action clienttesting.Action) (bool, runtime.Object, error) {
	d.change(func() {
		d.eachPod(func(pod *corev1.Pod) {
			switch {
			case !running(pod):
			case swaps(pod) && d.restoring != nil && action.GetVerb() != "delete":
				d.restoring(pod)
			default:
				d.end(pod)
			}
		})
	})
	return false, nil, nil
}

func (d *database) serveLog(action clienttesting.Action) (bool, runtime.Object, error) {
	return action.GetSubresource() == "log" && d.log != "", &runtime.Unknown{Raw: []byte(d.log + "\n")}, nil
}

// acceptPostgresDryRun answers a dry-run create without storing the object, which the fake client would do.
func acceptPostgresDryRun(action clienttesting.Action) (bool, runtime.Object, error) {
	create := action.(clienttesting.CreateActionImpl)
	return len(create.CreateOptions.DryRun) > 0, create.Object, nil
}

func (d *database) end(pod *corev1.Pod) {
	var summary api.PostgresRestoreReport
	if swaps(pod) {
		summary.Data, summary.Backup = d.left, "20260301-020000F"
		summary.Reached = &api.PostgresReached{NewTimeline: 2}
		summary.Kept = []api.PostgresCopy{{Claim: "data-db-0", Until: oldDataUntil}}
	}
	receipt := executor.Receipt{Version: 1, Error: api.AsError(d.failures[executorOf(pod)])}
	receipt.Summary, _ = json.Marshal(summary)
	command := executorOf(pod)
	if d.log != "" && (command == postgres.ExecutorCheck || command == postgres.ExecutorDiscard || command == postgres.ExecutorUndoCheck) {
		receipt.Lines, receipt.SHA256 = 1, fmt.Sprintf("%x", sha256.Sum256([]byte(d.log)))
		receipt.FreeBytesBefore = new(int64(999))
	}
	message, _ := json.Marshal(receipt)
	d.exit(pod, 0, string(message))
}

// unstopped is the real postgres.Kind, except that its targets never stop or start the database's pods.
type unstopped struct{ *postgres.Kind }

func (k unstopped) Operations() activities.Operations { return unstopping{k.Kind.Operations()} }

type unstopping struct{ activities.Operations }

func (o unstopping) Bind(op *activities.Operation) (activities.Target, error) {
	bound, err := o.Operations.Bind(op)
	return alwaysOpen{bound}, err
}

type alwaysOpen struct{ activities.Target }

func (alwaysOpen) Admission(context.Context) (json.RawMessage, error) { return nil, nil }
func (alwaysOpen) Close(context.Context) error                        { return nil }
func (alwaysOpen) Certify(context.Context, bool) error                { return nil }
func (alwaysOpen) Reopen(context.Context) error                       { return nil }

// start makes a new Temporal test environment for the workflow of this ID.
func (d *database) start(id string) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	d.env = suite.NewTestWorkflowEnvironment()
	d.env.SetTestTimeout(2 * time.Minute)
	d.env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: id})
	d.env.SetWorkerOptions(worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{&activities.Interceptor{Log: zerolog.Nop()}}, DeadlockDetectionTimeout: time.Minute,
	})
	kinds := map[string]activities.Kind{postgres.KindName: unstopped{d.kind}}
	d.env.RegisterActivity(&activities.Activities{Env: d.kind.Env, Kinds: kinds, SearchAttributes: new(atomic.Bool)})
	d.env.RegisterActivity(&postgres.Activities{Kind: d.kind})
	d.env.RegisterWorkflow(workflows.PostgresPart)
	d.env.RegisterWorkflow(workflows.PostgresDiscard)
}

// restore restores the target in place as operation "op".
func (d *database) restore() api.Result[api.PostgresRestoreReport] {
	return d.restoreWith(`{"target": "db"}`)
}

// restoreWith runs a restore as operation "op". A timer for the old data is recorded in d.timers, and not run.
func (d *database) restoreWith(request string) api.Result[api.PostgresRestoreReport] {
	return d.replace("op", workflows.PostgresRestore, request)
}

func (d *database) replace(
	id string, run func(workflow.Context, json.RawMessage) (api.RawResult, error), request string,
) api.Result[api.PostgresRestoreReport] {
	d.start(id)
	d.env.RegisterWorkflowWithOptions(func(_ workflow.Context, expiry api.PostgresExpiry) error {
		d.timers = append(d.timers, expiry)
		return nil
	}, workflow.RegisterOptions{Name: api.WorkflowPostgresExpire})
	d.env.ExecuteWorkflow(run, json.RawMessage(request))
	return storedPostgresResult[api.PostgresRestoreReport](d, id)
}

// storedPostgresResult returns a finished operation's result from the ledger.
func storedPostgresResult[Report any](d *database, id string) api.Result[Report] {
	op, err := d.kind.Env.Ledger.Get(d.t.Context(), id)
	require.NoError(d.t, err)
	require.Equal(d.t, ledger.Finished, op.Phase, "%v", d.env.GetWorkflowError())
	result, err := api.As[Report](op.Result())
	require.NoError(d.t, err)
	return result
}

// cancelOnce returns a function for restoring that cancels the operation the first time that it is called.
func (d *database) cancelOnce(cancel func()) func(*corev1.Pod) {
	var sent atomic.Bool
	return func(*corev1.Pod) {
		if !sent.Swap(true) {
			cancel()
		}
	}
}

func (d *database) signalCancel() { d.env.SignalWorkflow(api.SignalCancel, nil) }

func (d *database) requireStepsAfterTheSwap() {
	d.t.Helper()
	d.change(func() { require.Contains(d.t, d.ran, postgres.ExecutorStandby) })
	require.Equal(d.t, []api.PostgresExpiry{{Target: "db", Operation: "op", At: oldDataUntil}}, d.timers)
}

func TestPostgresRestoreSucceedsOnceEveryMemberServes(t *testing.T) {
	d := newDatabase(t)
	require.NoError(t, d.restore().Err())
	d.requireStepsAfterTheSwap()
	require.Equal(t, []string{postgres.ExecutorServing, postgres.ExecutorServing}, d.ran[len(d.ran)-2:])
	state, err := (&postgres.Activities{Kind: d.kind}).ReadPostgresState(t.Context(), "db")
	require.NoError(t, err)
	require.Equal(t, api.PostgresBootstrapped, state.State)
}

func TestPostgresCancelThatComesTooLateForTheSwapSkipsNothing(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*database){
		"the signal, while the executor swaps": func(d *database) { d.restoring = d.cancelOnce(d.signalCancel) },
		"Temporal's own, while the executor swaps": func(d *database) {
			d.restoring = d.cancelOnce(func() { d.env.CancelWorkflow() })
		},
		"as the executor ends": func(d *database) {
			d.restoring = func(pod *corev1.Pod) {
				d.signalCancel()
				d.end(pod)
			}
		},
		"while the standbys are emptied": func(d *database) {
			record := d.onStart
			d.onStart = func(pod *corev1.Pod) {
				record(pod)
				if executorOf(pod) == postgres.ExecutorStandby {
					d.signalCancel()
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t)
			arrange(d)
			require.NoError(t, d.restore().Err())
			d.requireStepsAfterTheSwap()
			require.Contains(t, d.ran, postgres.ExecutorServing)
		})
	}
}

func TestPostgresCancelBeforeTheSwapLeavesTheStandbysAlone(t *testing.T) {
	d := newDatabase(t)
	d.restoring, d.left = d.cancelOnce(d.signalCancel), api.PostgresUnchanged
	d.failures = map[string]error{postgres.ExecutorRestore: api.Failed("the executor was stopped before it finished")}
	require.Equal(t, api.OutcomeCanceled, d.restore().Outcome)
	require.NotContains(t, d.ran, postgres.ExecutorStandby)
	require.Empty(t, d.timers)
}

func TestPostgresFailureAfterTheSwapSkipsNothing(t *testing.T) {
	t.Parallel()
	for _, failing := range []string{postgres.ExecutorRestore, postgres.ExecutorStandby, postgres.ExecutorServing} {
		t.Run(failing, func(t *testing.T) {
			d := newDatabase(t)
			d.failures = map[string]error{failing: api.Failed("the disk broke")}
			result := d.restore()
			require.Equal(t, api.OutcomeFailed, result.Outcome)
			require.Contains(t, result.Message, "the disk broke")
			d.requireStepsAfterTheSwap()
		})
	}
}

func TestPostgresRestoreFailsIfAMemberDoesNotCome(t *testing.T) {
	d := newDatabase(t)
	d.eachPod(func(pod *corev1.Pod) {
		if pod.Name == "db-1" {
			pod.Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
				{Name: "postgres", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}},
			}}
		}
	})
	result := d.restore()
	require.Equal(t, api.OutcomeFailed, result.Outcome)
	require.Contains(t, result.Message, "within 1ms: container postgres of pod db-1 is not running (CrashLoopBackOff)")
	require.Contains(t, result.Message, "--workflow-id op.expire --name cancel")
}

func TestPostgresRestoreOfAStatefulSetAtZeroSaysThatNothingServes(t *testing.T) {
	d := newDatabase(t)
	sets := d.AppsV1().StatefulSets(namespace)
	set, err := sets.Get(t.Context(), "db", metav1.GetOptions{})
	require.NoError(t, err)
	set.Spec.Replicas = new(int32(0))
	_, err = sets.Update(t.Context(), set, metav1.UpdateOptions{})
	require.NoError(t, err)

	result := d.restore()
	require.NoError(t, result.Err())
	require.Contains(t, fmt.Sprint(result.Report.Warnings), "nothing serves the restored data yet")
}
