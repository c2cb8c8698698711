//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func liveRegistry(b *bed.Bed, reg *bed.Registry) *appsv1.Deployment {
	b.T.Helper()
	live, err := b.Kube.AppsV1().Deployments(b.Namespace).Get(b.Ctx, reg.Name, metav1.GetOptions{})
	require.NoError(b.T, err)
	return live
}

func TestRegistryAttachIsRepeatableAndDetachUndoesIt(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.Kubectl("label", "namespace", b.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Version: "2"})
	b.StartWorker(reg.Config(), "registry")
	garbage, original := reg.Garbage("app:v1"), liveRegistry(b, reg)

	pod := b.Pods("app=registry")[0].Name
	b.Drydock("registry", "gc", "demo").Expect(3, "pod "+b.Namespace+"/"+pod, "without a gate", "drydock registry attach "+reg.String())
	require.EqualValues(t, 1, collect(b, "--dry-run").Report.Removed.Manifests, "a dry run needs no gate")
	b.Drydock("registry", "attach", reg.String(), "--image", reg.Address+"/drydock:1").Expect(3, "this same registry (by Service registry)")
	b.Drydock("registry", "attach", reg.String(), "--print").Expect(0, "kind: RoleBinding")
	require.Equal(t, original.Generation, liveRegistry(b, reg).Generation)

	b.Drydock("registry", "attach", reg.String()).Expect(0, "Restarting the registry "+reg.String()+" once")
	attached := liveRegistry(b, reg).Generation
	require.NotContains(t, b.Drydock("registry", "attach", reg.String()).Expect(0, "already attached").Stderr, "Restarting")
	require.Equal(t, attached, liveRegistry(b, reg).Generation)
	collect(b)
	require.False(t, reg.Stores(garbage))
	requireServing(b, reg)

	b.Drydock("registry", "detach", reg.String()).Expect(0, "Restarting")
	require.Equal(t, original.Spec.Template, liveRegistry(b, reg).Spec.Template)
	require.NotContains(t, b.Kubectl("get", "roles,rolebindings,configmaps,leases", "--output", "name"), "drydock-registry")
	b.Drydock("registry", "detach", reg.String()).Expect(0, "has no gate")
	requireServing(b, reg)
}

func TestRegistryAttachFitsTheNamespaceOrIsRefused(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Edit: func(_ *bed.Registry, d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
		}
	}})
	generation := liveRegistry(b, reg).Generation
	b.Apply("apiVersion: v1\nkind: LimitRange\nmetadata: {name: least}\nspec: {limits: [{type: Container, min: {memory: 64Mi}}]}")
	b.Kubectl("create", "quota", "cpu", "--hard", "limits.cpu=1500m,pods=1")
	b.Kubectl("wait", "quota/cpu", "--for=jsonpath={.status.used.pods}=1", "--timeout=4m")

	b.Drydock("registry", "attach", reg.String()).Expect(3, "minimum memory usage per Container is 64Mi", "--requests")
	b.Drydock("registry", "attach", reg.String(), "--requests", "memory=64Mi").Expect(3, "quota cpu allows 1500m of limits.cpu, and 2 would be needed")
	require.Equal(t, generation, liveRegistry(b, reg).Generation)
	require.NotContains(t, b.Kubectl("get", "roles", "--output", "name"), "drydock-registry")

	// The new pod fits the quota only once the old one is gone, and the rollout stops the old one first.
	b.Drydock("registry", "attach", reg.String(), "--requests", "memory=64Mi", "--limits", "cpu=500m").Expect(0, "is attached")
	b.Drydock("registry", "attach", reg.String()).Expect(0, "already attached")
	reg.Await()
}

// writerPod returns the spec of a pod that mounts the registry's PVC and has no gate.
func writerPod(b *bed.Bed, readOnly bool) string {
	return fmt.Sprintf(`{restartPolicy: Never, terminationGracePeriodSeconds: 1, volumes: [{name: data, persistentVolumeClaim: {claimName: registry}}],
    containers: [{name: main, image: %q, command: [sleep, 1d], volumeMounts: [{name: data, mountPath: /data, readOnly: %t}]}]}`, bed.Image(b.T, "busybox"), readOnly)
}

func startWriter(b *bed.Bed, name string, readOnly bool) {
	b.T.Helper()
	b.Apply(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec: %s", name, writerPod(b, readOnly)))
}
