package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/workflows"
)

var protocolSteps = []string{"Drain", "Submit", "Verify", "Grant", "Await", "Restore"}

// protocolFaults are each injected at twelve moments: before and after each of the six steps. The letters give the
// expected outcome at each moment, in order: Succeeded, Refused, Failed or Canceled, in lower case if a person had to
// resolve the operation first.
var protocolFaults = []struct {
	name, ends string
	strike     func(*run) error
}{
	{"the worker dies, or loses the ledger", "SSSSSSSSSSSS", func(*run) error { return errors.New("gone") }},
	{"the API server is unreachable", "SSSSSSSSSSSS", func(r *run) error { return r.damage(func() { r.down = 2 }) }},
	{"the cancel signal", "CCCCCCCCCSSS", func(r *run) error { return r.cancel(func() { r.env.SignalWorkflow(api.SignalCancel, nil) }) }},
	{"the cancel signal with a payload", "CCCCCCCCCSSS", func(r *run) error {
		return r.cancel(func() { r.env.SignalWorkflow(api.SignalCancel, []float64{1.5}) })
	}},
	{"Temporal's cancel", "CCCCCCCCCSSS", func(r *run) error { return r.cancel(r.env.CancelWorkflow) }},
	{"a direct recovery", "SCCCCCCCCSSS", func(r *run) error {
		scope := (&activities.Operation{
			Operation: &ledger.Operation{ID: "op", Target: "demo"}, Plan: activities.Snapshot{Namespace: namespace},
		}).Scope()
		return activities.EndDirectly(context.Background(), activities.Env{Cluster: r.connection()}, r.shared.Kinds, scope, nil)
	}},
	{"the Job is deleted", "SSSRRRRFFSSS", func(r *run) error {
		return r.damage(func() {
			r.eachJob(func(job *batchv1.Job) { job.DeletionTimestamp = new(metav1.Now()) })
			r.eachPod(r.deletePod)
		})
	}},
	{"the Job is edited", "SSSRRRRSSSSS", func(r *run) error {
		return r.damage(func() { r.eachJob(func(job *batchv1.Job) { job.Spec.Template.Spec.Containers[0].Image = "other" }) })
	}},
	{"the pod is edited", "SSSSSRRSSSSS", func(r *run) error {
		return r.damage(func() { r.eachPod(func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "other" }) })
	}},
	{"the pod is deleted", "SSSSSRRFFSSS", func(r *run) error { return r.damage(func() { r.eachPod(r.deletePod) }) }},
	{"the pod is replaced", "SSSRRRRFFSSS", func(r *run) error {
		return r.damage(func() {
			r.eachPod(r.deletePod)
			r.eachJob(r.addPod)
			r.eachJob(r.addPod)
		})
	}},
	{"the pod vanishes", "SSSSSRRffSSS", func(r *run) error {
		return r.damage(func() {
			r.eachPod(func(pod *corev1.Pod) { pod.Finalizers, pod.DeletionTimestamp = nil, new(metav1.Now()) })
		})
	}},
	{"the executor is killed", "SSSSSSSFFSSS", func(r *run) error {
		return r.damage(func() { r.eachPod(func(pod *corev1.Pod) { r.exit(pod, 137, "") }) })
	}},
	{"a writer appears", "RRRRRRRFFSSS", func(r *run) error { return r.damage(func() { r.intruder = true }) }},
	{"the claim is swapped", "SRRRRRRssssS", func(r *run) error { return r.damage(func() { r.claimUID = "second" }) }},
	{"the node stops reporting", "fffffffffSSS", func(r *run) error { return r.damage(r.silence) }},
	{"the Job's conditions contradict each other", "SSSSSSSSSSSS", func(r *run) error {
		return r.damage(func() {
			r.eachJob(func(job *batchv1.Job) {
				job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: "True"}, {Type: batchv1.JobFailed, Status: "True"}}
			})
			r.eachPod(func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
			r.looks = 0
		})
	}},
}

func TestEveryFaultAtEveryStep(t *testing.T) {
	letters := map[api.Outcome]rune{api.OutcomeSucceeded: 'S', api.OutcomeRefused: 'R', api.OutcomeFailed: 'F', api.OutcomeCanceled: 'C'}
	for _, fault := range protocolFaults {
		for i, want := range fault.ends {
			step, after := protocolSteps[i/2], i%2 == 1
			t.Run(fmt.Sprintf("%s/%s %s", fault.name, map[bool]string{false: "before", true: "after"}[after], step), func(t *testing.T) {
				t.Parallel()
				r := &run{world: newWorld(t), step: step, after: after, strike: fault.strike}
				result := r.execute()
				got := letters[result.Outcome]
				if result.Resolution != nil {
					got += 'a' - 'A'
				}
				require.Equal(t, string(want), string(got), result.String())
				if result.Outcome == api.OutcomeRefused {
					require.Zero(t, r.started)
				}
				r.judge()
			})
		}
	}
}

// run is one operation in Temporal's test environment, with one fault.
type run struct {
	interceptor.WorkerInterceptorBase
	*world
	env    *testsuite.TestWorkflowEnvironment
	step   string
	after  bool
	strike func(*run) error
	once   sync.Once
	// asked, if set, is called each time that the operation needs attention, before the test resolves it.
	asked func(api.Attention)
}

func (r *run) execute() api.RawResult {
	r.env = r.environment(r)
	var attend func()
	attend = func() {
		status := r.status()
		if status.Attention != nil {
			r.change(func() { assert.True(r.t, r.closed, "admission is open while a person is asked") })
			if r.asked != nil {
				r.asked(*status.Attention)
			}
			r.env.SignalWorkflow(api.SignalResolve, api.Resolution{By: "tester", Reason: "checked"})
		}
		r.env.RegisterDelayedCallback(attend, time.Minute)
	}
	r.env.RegisterDelayedCallback(attend, time.Minute)
	r.env.ExecuteWorkflow(workflows.RegistryGC, json.RawMessage(`{"target": "demo"}`))

	op, err := r.shared.Ledger.Get(r.t.Context(), "op")
	require.NoError(r.t, err)
	require.Equal(r.t, ledger.Finished, op.Phase, "%v", r.env.GetWorkflowError())
	require.Equal(r.t, op.Status.Err() == nil, r.env.GetWorkflowError() == nil)
	require.Equal(r.t, op.Result().Status, r.status())
	return op.Result()
}

func (r *run) status() (status api.Status) {
	answer, err := r.env.QueryWorkflow(api.QueryStatus)
	if assert.NoError(r.t, err) {
		assert.NoError(r.t, answer.Get(&status))
	}
	return status
}

func (r *run) damage(do func()) error {
	r.change(do)
	return nil
}

// cancel returns once the cancellation has reached the ledger, so that only one outcome is possible at each moment.
func (r *run) cancel(send func()) error {
	r.change(func() { r.stuck = true })
	send()
	assert.Eventually(r.t, func() bool {
		op, err := r.shared.Ledger.Get(context.Background(), "op")
		return err != nil || op.Phase != ledger.Active
	}, time.Minute, time.Millisecond)
	return nil
}

func (r *run) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &striker{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, run: r}
}

type striker struct {
	interceptor.ActivityInboundInterceptorBase
	run *run
}

func (s *striker) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (result any, err error) {
	strike := func(after bool) {
		if err == nil && activity.GetInfo(ctx).ActivityType.Name == s.run.step && after == s.run.after {
			s.run.once.Do(func() { err = s.run.strike(s.run) })
		}
	}
	strike(false)
	if err == nil {
		result, err = s.Next.ExecuteActivity(ctx, in)
	}
	seen, awaited := result.(activities.Awaited)
	if !awaited || seen.Terminated {
		strike(true)
	}
	return result, err
}
