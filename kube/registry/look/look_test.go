package look

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	objects "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

// here runs the pod's commands on this machine, and passes their input through change.
func here(change func([]byte) []byte) execute {
	return func(ctx context.Context, in io.Reader, out io.Writer, command ...string) error {
		c := exec.CommandContext(ctx, command[0], command[1:]...)
		c.Stdout = out
		if in != nil {
			all, err := io.ReadAll(in)
			if err != nil {
				return err
			}
			c.Stdin = bytes.NewReader(change(all))
		}
		return c.Run()
	}
}

func TestProgramIsAcceptedOnlyIfItArrivesUnchanged(t *testing.T) {
	content := bytes.Repeat([]byte("program"), 1000)
	programFor := func(arch string) ([]byte, error) {
		assert.Equal(t, runtime.GOARCH, arch)
		return content, nil
	}
	file := filepath.Join(t.TempDir(), "packed")
	require.NoError(t, send(t.Context(), here(bytes.Clone), file, programFor))
	arrived, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, content, arrived)

	// Without gunzip, only the hash shows that a stream was cut short.
	tools := t.TempDir()
	for _, name := range []string{"uname", "cat", "chmod", "sha256sum"} {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(tools, name)))
	}
	t.Setenv("PATH", tools)
	require.NoError(t, send(t.Context(), here(bytes.Clone), file+".plain", programFor))
	cut := here(func(all []byte) []byte { return all[:len(all)-1] })
	require.ErrorContains(t, send(t.Context(), cut, file+".cut", programFor), "the program was not run")

	require.NoError(t, os.Remove(filepath.Join(tools, "sha256sum")))
	var exit *exec.ExitError
	require.ErrorAs(t, send(t.Context(), cut, file+".none", programFor), &exit)
	require.Equal(t, notFound, exit.ExitCode())
}

func TestReportAndErrorCrossFromThePodUnlessTheOutputIsCutShort(t *testing.T) {
	work := Work[int, []string]{Do: func(_ context.Context, root string, input int, show func(api.Progress)) ([]string, error) {
		show(api.Progress{Phase: "reading"})
		return []string{root}, api.Refused("input %d", input)
	}}
	losing := func(lost int) execute {
		return func(ctx context.Context, in io.Reader, out io.Writer, _ ...string) error {
			var all bytes.Buffer
			assert.NoError(t, work.Serve(ctx, "/store", in, &all))
			_, err := out.Write(all.Bytes()[:all.Len()-lost])
			return err
		}
	}
	var phase string
	show := func(p api.Progress) { phase = p.Phase }

	report, err := work.call(t.Context(), losing(0), nil, 7, show)
	require.Equal(t, []string{"/store"}, report)
	require.Equal(t, api.Refused("input 7"), err)
	require.Equal(t, "reading", phase)

	_, err = work.call(t.Context(), losing(5), nil, 7, show)
	require.ErrorContains(t, err, "ended before its report was complete")
}

func TestPodThatCannotStartSaysWhy(t *testing.T) {
	for state, want := range map[string]string{
		`terminated: {reason: StartError, message: 'exec: "/bin/sh": stat /bin/sh: no such file'}`: errNoCommand.Error(),
		"waiting: {reason: CreateContainerError, message: 'executable file `/bin/sh` not found'}":  errNoCommand.Error(),
		`terminated: {reason: StartError, message: mounting failed}`:                               "store: mounting failed",
		`waiting: {reason: ImagePullBackOff, message: denied}`:                                     "denied; name another with --image",
	} {
		err := whyNotRunning(parse[corev1.Pod](t, "status: {containerStatuses: [{name: drydock, state: {"+state+"}}]}"), "/bin/sh")
		assert.ErrorContains(t, err, want)
		assert.False(t, kube.IsWaiting(err), state)
	}
	rejected := parse[corev1.Pod](t, "status: {phase: Failed, message: 'The node had condition: [DiskPressure].'}")
	assert.ErrorContains(t, whyNotRunning(rejected, "/bin/sh"), "DiskPressure")
	assert.True(t, kube.IsWaiting(whyNotRunning(&corev1.Pod{}, "/bin/sh")))
}

// running returns a registry with one pod, whose limit of memory came from a LimitRange.
func running(t *testing.T, accessMode string) sidecar.Deployment {
	d := parse[appsv1.Deployment](t, `
metadata: {namespace: ns, name: registry}
spec:
  selector: {matchLabels: {app: registry}}
  template:
    metadata: {labels: {app: registry, zarf.dev/agent: ignore}}
    spec:
      priorityClassName: system-node-critical
      securityContext: {runAsUser: 1000, fsGroup: 2000}
      containers: [{name: registry, image: "registry:2", volumeMounts: [{name: data, mountPath: /var/lib/registry}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`)
	pod := parse[corev1.Pod](t, `
metadata: {namespace: ns, name: a, labels: {app: registry}, ownerReferences: [{kind: ReplicaSet, name: registry, controller: true}]}
spec: {nodeName: node-2, containers: [{name: registry, resources: {limits: {memory: 64Mi}}}]}`)
	claim := parse[corev1.PersistentVolumeClaim](t, "{metadata: {namespace: ns, name: data}, spec: {accessModes: ["+accessMode+"]}}")
	client := fake.NewClientset(d, pod, claim)
	client.PrependReactor("create", "selfsubjectaccessreviews", func(clienttesting.Action) (bool, objects.Object, error) {
		return true, &authorizationv1.SelfSubjectAccessReview{Status: authorizationv1.SubjectAccessReviewStatus{Allowed: true}}, nil
	})
	return sidecar.Deployment{Cluster: &kube.Cluster{Interface: client}, Namespace: "ns", Name: "registry"}
}

func TestPodOnlyReadsAndTakesNothingFromTheRegistry(t *testing.T) {
	plan, err := NewPlan(t.Context(), running(t, "ReadWriteOnce"), Options{})
	require.NoError(t, err)
	job := plan.job(kuberegistry.LookCommand, nil)
	pod := job.Spec.Template

	assert.True(t, pod.Spec.Volumes[0].PersistentVolumeClaim.ReadOnly)
	assert.True(t, pod.Spec.Containers[0].VolumeMounts[0].ReadOnly)
	assert.Equal(t, corev1.StorageMediumMemory, pod.Spec.Volumes[1].EmptyDir.Medium)
	assert.NotContains(t, pod.Labels, "app", "the registry's Service would select the pod")
	assert.Empty(t, pod.Spec.PriorityClassName, "the pod could preempt others")
	assert.Equal(t, "ignore", pod.Labels["zarf.dev/agent"])
	assert.Equal(t, kube.OnNode("node-2"), pod.Spec.Affinity)
	assert.Equal(t, "512Mi", pod.Spec.Containers[0].Resources.Limits.Memory().String())
	assert.NotNil(t, job.Spec.ActiveDeadlineSeconds)
	assert.NotNil(t, job.Spec.TTLSecondsAfterFinished)

	_, err = NewPlan(t.Context(), running(t, "ReadWriteOncePod"), Options{})
	require.ErrorContains(t, err, "scale the registry to zero first")
}

func TestDeadlineMovesOnlyWhileTheCommandRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := &Plan{workload: running(t, "ReadWriteOnce")}
		jobs := plan.workload.Cluster.BatchV1().Jobs("ns")
		job, err := jobs.Create(t.Context(), parse[batchv1.Job](t, "metadata: {namespace: ns, name: look}"), metav1.CreateOptions{})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour+time.Second) // The clock is the bubble's, so no time passes.
		defer cancel()

		plan.renew(ctx, job, time.Now())

		job, err = jobs.Get(t.Context(), "look", metav1.GetOptions{})
		require.NoError(t, err)
		require.EqualValues(t, (time.Hour + lease).Seconds(), *job.Spec.ActiveDeadlineSeconds)
	})
}
