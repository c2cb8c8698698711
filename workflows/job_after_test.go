package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/job"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// chainWorld runs several operations on one job target. It calls their activities itself, so that it can interleave them.
type chainWorld struct {
	*jobWorld
	shared  *activities.Activities
	targets map[string]job.Config
	// halfDone is set while the Deployment must not run. Every request to the cluster checks that.
	halfDone bool
	// writes counts the requests that change the cluster. If that would pass lastWrite, the worker counts as killed.
	writes, lastWrite int
	killed            bool
}

func newChainWorld(t *testing.T) *chainWorld {
	w := &chainWorld{jobWorld: newJobWorld(t, 0), lastWrite: -1}
	w.targets = map[string]job.Config{"compact": w.config}
	w.shared = &activities.Activities{
		Env: w.env, Kinds: map[string]activities.Kind{"job": &job.Kind{Env: w.env, Targets: w.targets}}, SearchAttributes: new(atomic.Bool),
	}
	w.onStart = func(pod *corev1.Pod) {
		assert.Equal(t, []string{pod.Labels[kube.LabelOperation] + "." + namespace}, w.policies(), "the policies when a Job started")
		assert.Equal(t, 1, w.living, "two Jobs ran at once")
	}
	w.PrependReactor("*", "*", w.intercept)
	return w
}

// failedChain returns a world in which the Job of the operation "first" has failed.
func failedChain(t *testing.T) *chainWorld {
	w := newChainWorld(t)
	require.NoError(t, w.take("first", ""))
	w.runToExit("first", 7)
	w.halfDone = true
	w.requireAsked("first", nil)
	return w
}

func (w *chainWorld) intercept(action clienttesting.Action) (bool, runtime.Object, error) {
	if w.halfDone {
		assert.True(w.t, w.replicas() == 0 && len(w.policies()) > 0, "the workload was let in before %v", action)
	}
	create, creates := action.(clienttesting.CreateActionImpl)
	dry := creates && len(create.CreateOptions.DryRun) > 0
	if verb := action.GetVerb(); !dry && verb != "get" && verb != "list" {
		w.killed = w.killed || w.writes == w.lastWrite
		w.writes++
	}
	if w.killed {
		return true, nil, errors.New("the worker was killed")
	}
	if pod, ok := create.Object.(*corev1.Pod); ok {
		// Like the API server, this reports only the first rejection. The predecessor's name sorts first.
		for _, policy := range w.policies() {
			if policy != pod.Labels[kube.LabelOperation]+"."+namespace {
				return true, nil, apierrors.NewForbidden(pods.GroupResource(), "", fmt.Errorf("ValidatingAdmissionPolicy '%s' denied", policy))
			}
		}
	}
	return false, nil, nil
}

func (w *chainWorld) policies() (names []string) {
	version := admissionv1.SchemeGroupVersion
	list, err := w.Tracker().List(
		version.WithResource("validatingadmissionpolicybindings"), version.WithKind("ValidatingAdmissionPolicyBinding"), "")
	must(err)
	for _, binding := range list.(*admissionv1.ValidatingAdmissionPolicyBindingList).Items {
		names = append(names, binding.Name)
	}
	slices.Sort(names)
	return names
}

func (w *chainWorld) take(id, after string) error { return w.takeOn("compact", id, after) }

func (w *chainWorld) takeOn(target, id, after string) error {
	request, err := json.Marshal(api.JobRunRequest{Target: target, After: after, Parameters: map[string]string{"DAYS": "7"}})
	must(err)
	_, err = w.shared.Open(w.t.Context(), activities.OpenInput{
		ID: id, Kind: "job", Workflow: api.WorkflowJobRun, Request: request, StartedAt: time.Now(),
	})
	require.NoError(w.t, err)
	return w.shared.Take(w.t.Context(), id)
}

func (w *chainWorld) steps(id string, steps ...func(context.Context, string) error) {
	w.t.Helper()
	for _, step := range steps {
		require.NoError(w.t, step(w.t.Context(), id))
	}
}

func (w *chainWorld) runToExit(id string, code int32) {
	w.t.Helper()
	w.running = func(pod *corev1.Pod) { w.exit(pod, code, "") }
	w.steps(id, w.shared.Drain, w.shared.Submit, w.shared.Verify, w.shared.Grant)
}

var (
	canceled = &api.Error{Cause: api.CauseCanceled, Message: "canceled"}
	accepted = &api.Resolution{By: "ana", Reason: "the data is whole", Objections: "half-done"}
)

// question runs the restore step, which must ask a person.
func (w *chainWorld) question(id string, why *api.Error) (asked api.Attention) {
	w.t.Helper()
	_, err := w.shared.Restore(w.t.Context(), activities.EndInput{ID: id, Why: why})
	stuck, ok := errors.AsType[*temporal.ApplicationError](err)
	require.True(w.t, ok, "operation %s asked nobody: %v", id, err)
	require.NoError(w.t, stuck.Details(&asked))
	return asked
}

func (w *chainWorld) requireAsked(id string, why *api.Error) {
	w.t.Helper()
	asked := w.question(id, why)
	require.Equal(w.t, "half-done", asked.Objections, asked.Reason)
	require.True(w.t, strings.HasSuffix(asked.Remedy, " --after "+id+" --param DAYS=7"), asked.Remedy)
	require.Zero(w.t, w.replicas())
}

func (w *chainWorld) end(in activities.EndInput) activities.Verdict {
	w.t.Helper()
	verdict, err := w.shared.Restore(w.t.Context(), in)
	require.NoError(w.t, err)
	_, err = w.shared.Finish(w.t.Context(), api.Status{ID: in.ID})
	require.NoError(w.t, err)
	return verdict
}

// succeed runs a follow-up's Job to its success, and ends the operation.
func (w *chainWorld) succeed(id string) {
	w.t.Helper()
	w.runToExit(id, 0)
	require.Zero(w.t, w.replicas())
	w.halfDone = false
	require.Nil(w.t, w.end(activities.EndInput{ID: id}).Error)
}

// requireBack ends the workflows of operations that have been answered, and checks that everything is as it was at first.
func (w *chainWorld) requireBack(answered ...string) {
	w.t.Helper()
	for _, id := range answered {
		require.NotNil(w.t, w.end(activities.EndInput{ID: id}).Resolution, id)
	}
	require.EqualValues(w.t, 3, w.replicas())
	require.Empty(w.t, w.policies())
	configs, err := w.CoreV1().ConfigMaps(namespace).List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	require.Empty(w.t, configs.Items)
	require.Empty(w.t, w.holders())
}

func (w *chainWorld) holders() (ids []string) {
	owners, err := w.env.Ledger.Owners(w.t.Context())
	must(err)
	for _, owner := range owners {
		ids = append(ids, owner.Operation)
	}
	return ids
}

// recoverDirectly does what "drydock recover --direct" does, and returns how many operations still have an objection.
func (w *chainWorld) recoverDirectly(resolution *api.Resolution) (objecting int) {
	anchors, err := w.env.Cluster.Anchors(w.t.Context(), namespace, "compact")
	require.NoError(w.t, err)
	for _, anchor := range anchors {
		err := activities.EndDirectly(w.t.Context(), activities.Env{Cluster: w.env.Cluster}, w.shared.Kinds, anchor.Scope(), resolution)
		if err != nil {
			require.Equal(w.t, api.CauseNeedsAttention, api.CauseOf(err), err)
			objecting++
		}
	}
	return objecting
}

func TestJobAfterAChainOfFailuresPutsBackTheFirstReplicas(t *testing.T) {
	w := failedChain(t)
	require.ErrorContains(t, w.take("plain", ""), "add --after first")
	safe := w.config
	safe.FailureIsSafe = true
	w.targets["safe"] = safe

	require.NoError(t, w.takeOn("safe", "second", "first"))
	w.runToExit("second", 7)
	w.requireAsked("second", nil)
	require.Equal(t, "operation second", w.end(activities.EndInput{ID: "first"}).Resolution.By)
	require.ErrorContains(t, w.take("stale", "first"), "operation second has resolved it")

	// This one is granted its pod in the ledger, and is canceled before that pod can start.
	require.NoError(t, w.take("third", "second"))
	w.steps("third", w.shared.Drain, w.shared.Submit, w.shared.Verify)
	gated, err := w.env.Cluster.Pods(t.Context(), kube.Scope{ID: "third", Namespace: namespace})
	require.NoError(t, err)
	_, err = w.env.Ledger.Grant(t.Context(), "third", string(gated[0].UID))
	require.NoError(t, err)
	w.requireAsked("third", canceled)

	require.NoError(t, w.take("ultimate", "third"))
	w.succeed("ultimate")
	w.requireBack("second", "third")
	require.Equal(t, 3, w.started)
}

func TestJobAfterKeepsTheWorkloadStoppedWhereverItsWorkerIsKilled(t *testing.T) {
	whole := failedChain(t)
	require.NoError(t, whole.take("second", "first"))
	whole.writes = 0
	whole.steps("second", whole.shared.Drain)
	require.Greater(t, whole.writes, 8)

	endings := map[string]func(*chainWorld){
		"retried": func(w *chainWorld) {
			w.succeed("second")
			w.requireBack("first")
		},
		"canceled": func(w *chainWorld) {
			w.requireAsked("second", canceled)
			w.end(activities.EndInput{ID: "first"})
			require.NoError(w.t, w.take("third", "second"))
			w.succeed("third")
			w.requireBack("second")
		},
		"recovered directly": func(w *chainWorld) {
			require.NotZero(w.t, w.recoverDirectly(nil))
			require.Zero(w.t, w.replicas())
			w.halfDone = false
			require.Zero(w.t, w.recoverDirectly(accepted))
			require.EqualValues(w.t, 3, w.replicas())
			require.Empty(w.t, w.policies())
			require.Error(w.t, w.shared.Drain(w.t.Context(), "second"))
			require.EqualValues(w.t, 3, w.replicas())
			w.requireBack("second", "first")
		},
	}
	for name, ending := range endings {
		for writes := range whole.writes {
			t.Run(fmt.Sprintf("%s after %d writes", name, writes), func(t *testing.T) {
				w := failedChain(t)
				require.NoError(t, w.take("second", "first"))
				w.writes, w.lastWrite = 0, writes
				require.ErrorContains(t, w.shared.Drain(t.Context(), "second"), "killed")
				w.killed, w.lastWrite = false, -1
				// The predecessor's workflow keeps trying to restore meanwhile.
				_, _ = w.shared.Restore(t.Context(), activities.EndInput{ID: "first"})
				ending(w)
			})
		}
	}
}

func TestJobAfterThatEndsBeforeItsDrainLeavesTheQuestionAndTheLocks(t *testing.T) {
	w := failedChain(t)
	require.NoError(t, w.take("second", "first"))
	require.ErrorContains(t, w.take("rival", "first"), "held by operation second")

	w.end(activities.EndInput{ID: "second", Why: canceled})

	require.Equal(t, []string{"first", "first", "first"}, w.holders())
	w.requireAsked("first", nil)
	w.halfDone = false
	w.end(activities.EndInput{ID: "first", Resolution: accepted})
	w.requireBack()
}

func TestJobAfterYieldsToAPersonWhoResolvesFirst(t *testing.T) {
	// The person answers before the drain step, or in its middle, once the follow-up has checked that nobody has.
	for name, early := range map[string]bool{"before": true, "meanwhile": false} {
		t.Run(name, func(t *testing.T) {
			w := failedChain(t)
			require.NoError(t, w.take("second", "first"))
			w.halfDone = false
			if early {
				w.end(activities.EndInput{ID: "first", Resolution: accepted})
			}
			w.PrependReactor("patch", "deployments", func(clienttesting.Action) (bool, runtime.Object, error) {
				_, err := w.env.Ledger.Resolve(t.Context(), "first", *accepted)
				return err != nil, nil, err
			})

			err := w.shared.Drain(t.Context(), "second")

			require.ErrorContains(t, err, "ana has resolved it")
			require.Equal(t, api.CauseRefused, w.end(activities.EndInput{ID: "second", Why: api.AsError(err)}).Error.Cause)
			w.requireBack("first")
			require.Equal(t, 1, w.started)
		})
	}
}

func TestJobAfterNeedsProofThatTheEarlierJobHasStopped(t *testing.T) {
	w := newChainWorld(t)
	require.NoError(t, w.take("first", ""))
	w.running = func(*corev1.Pod) {}
	w.steps("first", w.shared.Drain, w.shared.Submit, w.shared.Verify, w.shared.Grant)
	require.ErrorContains(t, w.take("early", "first"), "still running")
	executors, err := w.env.Cluster.Pods(t.Context(), kube.Scope{ID: "first", Namespace: namespace})
	require.NoError(t, err)
	require.NoError(t, w.Tracker().Delete(pods, namespace, executors[0].Name))

	require.NotContains(t, w.question("first", canceled).Remedy, "--after")
	require.ErrorContains(t, w.take("second", "first"), "no proof")
}

func TestJobAfterRefusesWhatItCannotTakeOver(t *testing.T) {
	w := failedChain(t)
	_, err := w.env.Ledger.Add(t.Context(), ledger.Operation{ID: "gc", Workflow: api.WorkflowRegistryGC})
	require.NoError(t, err)
	narrow := w.config
	narrow.Workloads = nil
	w.targets["narrow"] = narrow

	require.ErrorContains(t, w.take("a", "unknown"), "there is no operation unknown")
	require.ErrorContains(t, w.take("b", "gc"), "only a JobRun")
	require.ErrorContains(t, w.takeOn("narrow", "c", "first"), "holds Deployment test/web")
	w.replaceClaim()
	require.ErrorContains(t, w.take("d", "first"), "the storage changed")
	require.ErrorContains(t, w.shared.Kinds["job"].Operations().CheckScheduled(api.JobRunRequest{After: "first"}), "cannot be scheduled")
	require.Equal(t, []string{"first", "first", "first"}, w.holders())
}

func (w *chainWorld) replaceClaim() {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "data", UID: "another"}}
	must(w.Tracker().Update(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), claim, namespace))
}

func TestJobAfterThatNeverRanStillNoticesAReplacedClaim(t *testing.T) {
	w := failedChain(t)
	require.NoError(t, w.take("second", "first"))
	w.steps("second", w.shared.Drain)
	w.replaceClaim()

	require.Contains(t, w.question("second", canceled).Reason, "the storage changed")
}

func TestJobAfterInheritsWhatOnlyRunningPodsShow(t *testing.T) {
	w := newChainWorld(t)
	ready := func(count int32) {
		status := fmt.Appendf(nil, `{"status": {"readyReplicas": %d}}`, count)
		_, err := w.AppsV1().Deployments(namespace).Patch(t.Context(), "web", types.MergePatchType, status, metav1.PatchOptions{})
		require.NoError(t, err)
	}
	writer := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "writer"}, Spec: mountingTheClaim(false)}
	writer.Spec.NodeName = "node"
	writer.Spec.SecurityContext = &corev1.PodSecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Level: "s0:c1,c2"}}
	must(w.Tracker().Add(writer))
	ready(2)
	require.NoError(t, w.take("first", ""))
	w.lastWrite = w.writes
	require.ErrorContains(t, w.shared.Drain(t.Context(), "first"), "killed")
	w.killed, w.lastWrite = false, -1
	must(w.Tracker().Delete(pods, namespace, "writer"))
	ready(0)
	w.runToExit("first", 7)
	w.requireAsked("first", nil)
	var level string
	w.onStart = func(pod *corev1.Pod) { level = kube.LevelOf(&pod.Spec, pod.Spec.Containers[0]) }

	require.NoError(t, w.take("second", "first"))
	w.succeed("second")

	require.Equal(t, "s0:c1,c2", level)
	second, err := activities.Load(t.Context(), w.env.Ledger, "second")
	require.NoError(t, err)
	require.Len(t, second.Plan.Stopped, 1)
	require.EqualValues(t, 2, second.Plan.Stopped[0].Ready)
}
