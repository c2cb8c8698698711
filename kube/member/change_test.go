package member

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// ailingSet returns a StatefulSet with three members, one of which keeps crashing.
func ailingSet(t *testing.T) Workload {
	t.Helper()
	var set appsv1.StatefulSet
	require.NoError(t, yaml.UnmarshalStrict([]byte(`{metadata: {namespace: ns, name: db}, status: {replicas: 3, readyReplicas: 2},
		spec: {replicas: 3, selector: {matchLabels: {app: db}}, volumeClaimTemplates: [{}], template: {spec: {containers: [{name: db}]}}}}`), &set))
	var pod corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict([]byte(`{
		metadata: {namespace: ns, name: db-0, labels: {app: db}, ownerReferences: [{kind: StatefulSet, name: db, controller: true}]},
		status: {containerStatuses: [{name: db, restartCount: 9, lastState: {terminated: {exitCode: 1}}}]}}`), &pod))
	client := fake.NewClientset(&set, &pod)
	client.PrependReactor("patch", "statefulsets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		assert.NotEmpty(t, action.(clienttesting.PatchActionImpl).PatchOptions.DryRun)
		changed := set.DeepCopy()
		changed.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: hookName}}
		return true, changed, nil
	})
	return Workload{Cluster: &kube.Cluster{Interface: client}, Namespace: "ns", Name: "db"}
}

func TestNoMemberIsRestartedWhileAnotherIsDown(t *testing.T) {
	w := ailingSet(t)
	change, err := w.PlanAttach(t.Context(), Hook{Image: "drydock", GracePeriod: time.Hour})
	require.NoError(t, err)
	_, err = change.Apply(t.Context())
	require.ErrorContains(t, err, "container db of pod db-0 keeps exiting")
	assert.Equal(t, api.CauseRefused, api.CauseOf(err))
}

func TestRejectsAMemoryLimitTooLowToInstallTheHook(t *testing.T) {
	w := ailingSet(t)
	resources := &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256m")}}
	_, err := w.PlanAttach(t.Context(), Hook{Image: "drydock", GracePeriod: time.Hour, Resources: resources})
	require.ErrorContains(t, err, "--limits memory=32Mi")
	assert.Equal(t, api.CauseBadInput, api.CauseOf(err))
}
