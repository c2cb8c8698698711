package workflows_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/activities/job"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
	"github.com/drydock-ops/drydock/workflows"
)

// jobWorld is a job target with one Deployment of three replicas.
type jobWorld struct {
	*kindWorld
	config job.Config
	// running is called with the Job's running pod whenever anything reads or changes pods.
	running func(pod *corev1.Pod)
	// questions are what the operation asked a person. Each is answered with the resolve signal.
	questions []string
}

var jobPolicy = stop.PolicyName(kube.Scope{ID: "op", Namespace: namespace})

func newJobWorld(t *testing.T, exitCode int32) *jobWorld {
	w := &jobWorld{kindWorld: newKindWorld(t,
		&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", UID: "web"}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(3))},
		},
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "data", UID: "data"}},
	)}
	w.config = job.Config{
		Namespace: namespace, Workloads: []stop.Workload{{Kind: stop.Deployment, Name: "web"}}, Claims: []string{"data"},
		Template: corev1.PodTemplateSpec{Spec: mountingTheClaim(false)}, Parameters: map[string]job.Parameter{"DAYS": {Pattern: "[0-9]+"}},
	}
	w.stuck = true
	w.running = func(pod *corev1.Pod) { w.exit(pod, exitCode, "Removed 5 rows.\n") }
	w.onStart = func(pod *corev1.Pod) {
		assert.True(t, w.replicas() == 0 && w.hasPolicy(), "the Job started while writers were admitted")
		assert.Contains(t, pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "DAYS", Value: "7"})
	}
	w.PrependReactor("create", "*", w.dryRunCreate)
	w.PrependReactor("*", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		w.change(func() {
			w.eachPod(func(pod *corev1.Pod) {
				if running(pod) {
					w.running(pod)
				}
			})
		})
		return false, nil, nil
	})
	return w
}

// dryRunCreate answers server-side dry runs, and enforces the admission policy on the pod that probes for it.
func (w *jobWorld) dryRunCreate(action clienttesting.Action) (bool, runtime.Object, error) {
	create := action.(clienttesting.CreateActionImpl)
	pod, ok := create.Object.(*corev1.Pod)
	if ok && strings.HasPrefix(pod.GenerateName, "drydock-probe-") && w.hasPolicy() {
		return true, nil, apierrors.NewForbidden(corev1.Resource("pods"), "",
			errors.New("ValidatingAdmissionPolicy '"+jobPolicy+"' denied request"))
	}
	return len(create.CreateOptions.DryRun) > 0, create.Object, nil
}

func (w *jobWorld) hasPolicy() bool {
	_, err := w.Tracker().Get(admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"), "", jobPolicy)
	return err == nil
}

func (w *jobWorld) replicas() int32 {
	web, err := w.Tracker().Get(appsv1.SchemeGroupVersion.WithResource("deployments"), namespace, "web")
	must(err)
	return *web.(*appsv1.Deployment).Spec.Replicas
}

// answerQuestions plays a person who looks at the operation once a minute.
func (w *jobWorld) answerQuestions() {
	var status api.Status
	answer, err := w.temporal.QueryWorkflow(api.QueryStatus)
	must(err)
	must(answer.Get(&status))
	if status.Attention != nil {
		w.questions = append(w.questions, status.Attention.Reason)
		assert.True(w.t, w.replicas() == 0 && w.hasPolicy(), "writers were admitted before a person had answered")
		w.temporal.SignalWorkflow(api.SignalResolve, api.Resolution{By: "tester", Reason: "the data is whole"})
	}
	w.temporal.RegisterDelayedCallback(w.answerQuestions, time.Minute)
}

const jobRequest = `{"target": "compact", "parameters": {"DAYS": "7"}}`

// runJob runs the operation, and checks that the Deployment is as it was, however the operation ended.
func (w *jobWorld) runJob(request string, want api.Outcome) api.Result[api.JobRunReport] {
	w.t.Helper()
	w.register("job", &job.Kind{Env: w.env, Targets: map[string]job.Config{"compact": w.config}})
	w.temporal.RegisterActivity(&job.Activities{Ledger: w.env.Ledger})
	w.temporal.RegisterDelayedCallback(w.answerQuestions, time.Minute)
	result := finishedResult[api.JobRunReport](w.kindWorld, workflows.JobRun, request)
	require.Equal(w.t, want, result.Outcome, result.Message)
	require.EqualValues(w.t, 3, w.replicas())
	require.False(w.t, w.hasPolicy(), "the admission policy was left behind")
	return result
}

func TestJobRunsOnceWhileItsWorkloadsAreStopped(t *testing.T) {
	w := newJobWorld(t, 0)
	report := w.runJob(jobRequest, api.OutcomeSucceeded).Report

	require.Equal(t, 1, w.started)
	require.Equal(t, "Removed 5 rows.", report.Output)
	require.Equal(t, []api.JobWorkload{{Kind: "Deployment", Name: "web", Replicas: new(int32(3))}}, report.Workloads)
	require.Empty(t, w.questions)
}

func TestJobDryRunStopsNothing(t *testing.T) {
	w := newJobWorld(t, 0)
	report := w.runJob(`{"target": "compact", "dryRun": true, "parameters": {"DAYS": "7"}}`, api.OutcomeSucceeded).Report

	require.True(t, report.DryRun)
	require.Equal(t, map[string]string{"DAYS": "7"}, report.Parameters)
	for _, action := range w.Actions() {
		require.NotEqual(t, "patch", action.GetVerb(), "%v", action)
	}
}

func TestJobThatTheClusterWouldRejectIsRefused(t *testing.T) {
	w := newJobWorld(t, 0)
	w.PrependReactor("create", "jobs", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(jobs.GroupResource(), "", errors.New("violates PodSecurity"))
	})

	require.Contains(t, w.runJob(jobRequest, api.OutcomeRefused).Message, "would not admit the Job")
	require.Zero(t, w.started)
}

func TestJobFailureKeepsTheWorkloadsStoppedUntilAPersonAnswers(t *testing.T) {
	w := newJobWorld(t, 7)

	require.Contains(t, w.runJob(jobRequest, api.OutcomeFailed).Message, "exit status 7")
	require.Len(t, w.questions, 1)
	require.Contains(t, w.questions[0], "half done")
}

func TestJobFailureThatIsSafeAsksNobody(t *testing.T) {
	w := newJobWorld(t, 7)
	w.config.FailureIsSafe = true
	w.runJob(jobRequest, api.OutcomeFailed)

	require.Empty(t, w.questions)
}

func TestJobThatIsCanceledWhileItRunsMayBeHalfDone(t *testing.T) {
	w := newJobWorld(t, 0)
	cancel := sync.OnceFunc(func() { w.temporal.SignalWorkflow(api.SignalCancel, nil) })
	w.running = func(*corev1.Pod) { cancel() }
	w.runJob(jobRequest, api.OutcomeCanceled)

	require.Len(t, w.questions, 1)
	require.Contains(t, w.questions[0], "half done")
}
