//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
)

// jobWorld is a PVC with one log file, to which the writers and the Job all append.
type jobWorld struct {
	*bed.Bed
	dir, image string
}

// jobWriter is a script that keeps writing for a while after SIGTERM.
const jobWriter = `trap 'sleep 1; echo "stopped $HOSTNAME" >>/data/log; exit' TERM; while :; do echo write >>/data/log; sleep 0.5; done`

// jobScript is the Job's script, which waits for a signal from the test. Like many programs, it exits 0 on SIGTERM.
const jobScript = `trap 'echo end >>/data/log; exit 0' TERM; echo begin >>/data/log; until [ -e /data/proceed ]; do sleep 0.2; done; ` +
	`printf %s "$NOTE" >/dev/termination-log; echo end >>/data/log; exit "$STATUS"`

var jobRun = api.JobRunRequest{Target: "careful"}

func newJobWorld(b *bed.Bed) *jobWorld {
	w := &jobWorld{Bed: b, dir: b.Claim("data"), image: bed.Image(b.T, "busybox")}
	b.T.Cleanup(func() { jobDeletePolicies(b) })
	return w
}

// jobDeletePolicies deletes the test's admission policies, which are cluster-scoped and would outlive a failed test.
func jobDeletePolicies(b *bed.Bed) {
	b.KillWorkers()
	if names := jobPolicies(b); len(names) > 0 {
		b.Kubectl(append([]string{"delete", "--ignore-not-found"}, names...)...)
	}
}

func jobPolicies(b *bed.Bed) []string {
	all := b.Kubectl("get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--selector", stop.Label+","+kube.LabelOperation, "--output", "name")
	return regexp.MustCompile(`(?m)^.*\.`+b.Namespace+`$`).FindAllString(all, -1)
}

// pod returns a pod spec, in YAML, that mounts the PVC and runs a script.
func (w *jobWorld) pod(script string, more ...string) string {
	return fmt.Sprintf(`{%s terminationGracePeriodSeconds: 20, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], `+
		`containers: [{name: main, image: %q, command: [sh, -c, %q], env: [{name: SECRET, value: hunter2}], volumeMounts: [{name: data, mountPath: /data}]}]}`,
		strings.Join(append(more, ""), ", "), w.image, script)
}

func (w *jobWorld) workload(kind, name string, replicas int, pod string) {
	w.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %s}
spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: %[4]s}}`, kind, name, replicas, pod))
}

func (w *jobWorld) cron(name, schedule, script string) {
	w.Apply(fmt.Sprintf(`
apiVersion: batch/v1
kind: CronJob
metadata: {name: %s}
spec: {schedule: %q, concurrencyPolicy: Forbid, jobTemplate: {spec: {template: {metadata: {labels: {app: %[1]s}}, spec: %[3]s}}}}`,
		name, schedule, w.pod(script, "restartPolicy: Never")))
}

// start starts a worker with the targets "careful" and "safe", which differ in failureIsSafe.
func (w *jobWorld) start(workloads string) { w.startWith(workloads, "{}", w.pod(jobScript)) }

func (w *jobWorld) startWith(workloads, timeouts, pod string) {
	config := "targets:"
	for name, safe := range map[string]bool{"careful": false, "safe": true} {
		config += fmt.Sprintf(`
  %s:
    job:
      namespace: %s
      workloads: [%s]
      claims: [data]
      failureIsSafe: %t
      parameters: {STATUS: {pattern: '[0-9]', default: '0'}, NOTE: {pattern: '(?s).*', default: ''}}
      timeouts: %s
      template: {spec: %s}`, name, w.Namespace, workloads, safe, timeouts, pod)
	}
	w.StartWorker(config, "job")
}

// jobApp returns a jobWorld with a worker, and with a Deployment that runs one writer.
func jobApp(b *bed.Bed) *jobWorld {
	w := newJobWorld(b)
	w.workload("Deployment", "app", 1, w.pod(jobWriter))
	w.start("{kind: Deployment, name: app}")
	w.writing()
	return w
}

func (w *jobWorld) touch(name string) {
	require.NoError(w.T, os.WriteFile(filepath.Join(w.dir, name), nil, 0o644))
}

func (w *jobWorld) proceed() { w.touch("proceed") }

func (w *jobWorld) log() string {
	text, _ := os.ReadFile(filepath.Join(w.dir, "log")) // A missing log reads as empty.
	return string(text)
}

func (w *jobWorld) runs() int { return strings.Count(w.log(), "begin\n") }

func (w *jobWorld) awaitRuns(count int) {
	w.T.Helper()
	w.Eventually(func() error { return jobUnless(w.runs() == count, "the Job has not begun") })
}

// writing waits until a new write appears in the log.
func (w *jobWorld) writing() {
	w.T.Helper()
	before := len(w.log())
	w.Eventually(func() error { return jobUnless(strings.Contains(w.log()[before:], "write\n"), "nothing writes") })
}

func jobUnless(holds bool, otherwise string) error {
	if holds {
		return nil
	}
	return errors.New(otherwise)
}

func (w *jobWorld) replicas(workload string) string {
	return w.Kubectl("get", workload, "--output", "jsonpath={.spec.replicas}")
}

func (w *jobWorld) requireAlone() {
	w.T.Helper()
	require.NotRegexp(w.T, `begin\n[^e]`, w.log(), "something else wrote while the Job ran")
}

// requireBack checks that the Deployment writes again, and that the operation left nothing behind.
func (w *jobWorld) requireBack() {
	w.T.Helper()
	require.Equal(w.T, "1", w.replicas("deployment/app"))
	w.ReadyPods("app=app", 1)
	w.writing()
	w.requireClear()
}

func (w *jobWorld) requireClear() {
	w.T.Helper()
	w.NothingLeft()
	require.Empty(w.T, jobPolicies(w.Bed))
	require.NotContains(w.T, w.Kubectl("get", "pods", "--output", "jsonpath={..finalizers}"), stop.FinalizerPrefix)
}

// admit creates, as a dry run, an unrelated pod that mounts the PVC, and returns the API server's error.
func (w *jobWorld) admit(namespace string) error {
	_, err := w.Kube.CoreV1().Pods(namespace).Create(w.Ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "intruder"},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "main", Image: w.image}},
			Volumes:    []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}},
		},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func (w *jobWorld) requireDown(id string) {
	w.T.Helper()
	require.Equal(w.T, "0", w.replicas("deployment/app"))
	require.ErrorContains(w.T, w.admit(w.Namespace), "drydock status "+id)
}

func (w *jobWorld) requireOutcome(id string, outcome api.Outcome, message string) {
	w.T.Helper()
	result := w.AwaitEnd(id)
	require.Equal(w.T, outcome, result.Outcome, result.String())
	require.Contains(w.T, result.Message, message)
}

func (w *jobWorld) awaitWaiting(id, text string) {
	w.T.Helper()
	result := w.AwaitStatus(id, func(s api.Status) bool {
		return strings.Contains(s.Waiting, text) || s.Outcome != "" || s.Step == api.StepAwait
	})
	require.Contains(w.T, result.Waiting, text, result.String())
}
