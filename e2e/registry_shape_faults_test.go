//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

var stopping = api.RegistryGCRequest{Target: "demo", Stop: true}

// requireDown requires that no pod of the registry can run. One that has terminated may stay in the API for a moment.
func requireDown(b *bed.Bed) {
	b.T.Helper()
	for _, pod := range b.Pods("app=registry") {
		require.NotNil(b.T, kube.Terminated(&pod), "pod %s has not terminated", pod.Name)
	}
}

func TestRegistryStopSurvivesFaults(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Version: "2"})
	reg.Scale(2)
	reg.PermitStop()
	b.StartWorker(reg.Config()+reg.HeldImage(), "registry")
	first, err := random.Image(1024, 1)
	require.NoError(t, err)
	require.NoError(t, reg.PushImage("app:v1", first))
	garbage := reg.Digest("app:v1")
	reg.Garbage("app:v1")
	b.Drydock("registry", "gc", "demo").Expect(3, "without a gate", "--stop")
	interrupt := func(want api.Outcome, strike func(id string)) {
		t.Helper()
		hold := b.Hold(bed.Before("Grant"))
		id := b.Begin(stopping)
		hold.Reached()
		requireDown(b)
		strike(id)
		hold.Release()
		result := b.AwaitEnd(id)
		require.Equal(t, want, result.Outcome, result.String())
		requireBack(b, reg, 2)
		require.Equal(t, want != api.OutcomeSucceeded, reg.Stores(garbage))
	}

	// The cancellation comes while the executor runs, and the registry must stay down until that has ended.
	release := reg.HoldExecutors()
	id := b.Begin(stopping)
	b.AwaitStatus(id, func(s api.Status) bool { return s.Executor == api.ExecutorRunning })
	require.NoError(t, b.Client.Cancel(b.Ctx, id))
	reg.AwaitStopRequest()
	requireDown(b)
	release()
	require.Equal(t, api.OutcomeCanceled, b.AwaitEnd(id).Outcome)
	requireBack(b, reg, 2)

	interrupt(api.OutcomeCanceled, func(string) {
		b.Drydock("recover", "--direct", "demo", "--namespace", b.Namespace).Expect(0, "writers may write again")
		requireBack(b, reg, 2)
	})
	interrupt(api.OutcomeSucceeded, func(string) {
		b.KillWorkers()
		b.Kubectl("scale", "deployment", reg.Name, "--replicas=1") // A GitOps controller would do this.
		b.Eventually(func() error {
			return holds(strings.Contains(b.Kubectl("get", "events", "--field-selector", "reason=FailedCreate"), "stopped for maintenance"), "the new pod was rejected")
		})
		b.AddWorker()
	})
	// A registry that remembered the removed blobs would take this push and store nothing.
	require.NoError(t, reg.PushImage("app:again", first))
	reg.PullAll(t)
	b.NothingLeft()
}

func TestRegistryStopSaysThatTheRegistryDoesNotComeBack(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Version: "2"})
	reg.PermitStop()
	b.StartWorker(reg.Config(), "registry")
	require.NoError(t, reg.Push("app:v1"))
	pod := b.Pods("app=registry")[0].UID
	sound := b.Kubectl("get", "configmap", reg.Name, "--output", `jsonpath={.data.config\.yml}`)
	configure := func(text string) {
		b.Kubectl("patch", "configmap", reg.Name, "--patch", fmt.Sprintf(`{"data": {"config.yml": %q}}`, text))
	}

	configure(strings.Replace(sound, "level: warn", "level: loud", 1))
	b.Drydock("registry", "gc", "demo", "--stop", "--yes").Expect(3, "could not start again", "log.level")
	configure(sound)
	image := b.Pods("app=registry")[0].Spec.Containers[0].Image
	b.Kubectl("rollout", "pause", "deployment", reg.Name)
	b.Kubectl("patch", "deployment", reg.Name, "--patch", fmt.Sprintf(
		`{"spec": {"template": {"spec": {"containers": [{"name": "registry", "image": %q, "imagePullPolicy": "IfNotPresent"}]}}}}`,
		reg.Address+"/registry:2"))
	b.Drydock("registry", "gc", "demo", "--stop", "--yes").Expect(3, "comes from this same registry")
	b.Kubectl("set", "image", "deployment", reg.Name, "registry="+image)
	require.Equal(t, pod, b.ReadyPods("app=registry", 1)[0].UID, "a refusal stopped the registry")

	// Only the registry itself knows that it has no such kind of login.
	configure(sound + "\nauth: {unheard: {}}")
	b.Drydock("registry", "gc", "demo", "--stop", "--yes").Expect(1, "the work was done", "does not serve", "keeps exiting")
	b.NothingLeft()
}

func TestRegistryOnAHostPathIsCollectedStoppedAndOnline(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, HostPath: true})
	reg.PermitStop()
	b.StartWorker(reg.Config(), "registry")
	garbage := reg.Garbage("app:v1")

	other := b.Namespace + "-other"
	b.CreateNamespace(other)
	b.Kubectl("run", "backup", "--namespace", other, "--image", "unused", "--overrides", fmt.Sprintf(`{"spec": {"terminationGracePeriodSeconds": 1,
		"volumes": [{"name": "data", "hostPath": {"path": %q}}],
		"containers": [{"name": "main", "image": %q, "command": ["sleep", "1d"], "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]}}`,
		reg.Dir+"/docker", bed.Image(t, "busybox")))
	b.Drydock("registry", "gc", "demo", "--stop", "--yes").Expect(3, "pod "+other+"/backup mounts host path "+reg.Dir+" read-write")
	b.Kubectl("delete", "pod", "backup", "--namespace", other)

	collect(b, "--stop", "--yes")
	require.False(t, reg.Stores(garbage))
	requireBack(b, reg, 1)

	b.Drydock("registry", "attach", reg.String()).Expect(0, "is attached")
	reg.Await()
	garbage = reg.Garbage("app:v2")
	collect(b)
	require.False(t, reg.Stores(garbage))
	b.Drydock("registry", "check", "demo").Expect(0)
	reg.PullAll(t)
	b.NothingLeft()
}

func TestRegistryStatefulSetIsAttachedCollectedAndDetached(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, StatefulSet: true})
	b.StartWorker(fmt.Sprintf("targets: {demo: %s, wrong: {registry: {namespace: %s, deployment: registry}}}", reg.Target(), b.Namespace), "registry")
	garbage := reg.Garbage("app:v1")
	template := func() string {
		return b.Kubectl("get", "statefulset", reg.Name, "--output", "jsonpath={.spec.template}")
	}
	original := template()

	b.Drydock("registry", "gc", "wrong").Expect(3, reg.String()+" is a StatefulSet; set statefulSet instead of deployment")
	attached := b.Drydock("registry", "attach", reg.String(), "--output", "json").Expect(0, `"statefulSet"`)
	require.NotContains(t, attached.Stderr, "will refuse")
	reg.Await()
	stop := busyClients(reg, 2)
	collect(b)
	require.NoError(t, stop())
	require.False(t, reg.Stores(garbage))
	b.Drydock("registry", "check", "demo").Expect(0)

	b.Drydock("registry", "detach", b.Namespace+"/statefulset/"+reg.Name).Expect(0, "is detached")
	require.Equal(t, original, template())
	require.NotContains(t, b.Kubectl("get", "roles,rolebindings,configmaps,leases", "--output", "name"), "drydock-registry")
	requireBack(b, reg, 1)
}

func TestRegistryOnAReadWriteOncePodVolumeExpiresTagsOnlyWithConsent(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, AccessMode: corev1.ReadWriteOncePod})
	reg.PermitStop()
	b.StartWorker(reg.Config(), "registry")
	require.NoError(t, reg.Push("app:v1"))
	require.NoError(t, reg.Push("app:v2"))
	old := reg.Digest("app:v1")
	reg.Forget("app:v1")
	pod := b.Pods("app=registry")[0].UID

	rule := []string{"--stop", "--keep-last", "1", "--min-age", "0s"}
	b.Drydock(append([]string{"registry", "gc", "demo", "--dry-run"}, rule...)...).Expect(3, "ReadWriteOncePod", "--stop --yes")
	b.Drydock(append([]string{"registry", "gc", "demo"}, rule...)...).Expect(3, "--yes")
	require.Equal(t, pod, b.Pods("app=registry")[0].UID, "the registry was stopped without consent")

	require.EqualValues(t, 1, collect(b, append(rule, "--yes")...).Report.Removed.Tags)
	require.False(t, reg.Stores(old))
	requireBack(b, reg, 1)
}
