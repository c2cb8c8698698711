package member

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/kube"
)

const original = `
metadata: {namespace: ns, name: db}
spec:
  replicas: 1
  serviceName: db
  selector: {matchLabels: {app: db}}
  volumeClaimTemplates: [{metadata: {name: data}}]
  template:
    spec:
      terminationGracePeriodSeconds: 30
      initContainers: [{name: own}]
      containers:
      - name: db
        env: [{name: TWICE, value: a}, {name: TWICE, value: b}]
        lifecycle: {preStop: {exec: {command: [flush]}}}
        volumeMounts: [{name: data, mountPath: /data}]`

// releasedPatch is the patch with which the first release attached the hook. Such StatefulSets still exist.
const releasedPatch = `
spec:
  template:
    metadata: {annotations: {drydock.io/member-replaced: '{"container":"db","gracePeriod":30,"preStop":["flush"]}'}}
    spec:
      terminationGracePeriodSeconds: 3600
      initContainers:
      - {name: drydock-hook, image: drydock, command: [` + kube.Program +
	`, member, install], volumeMounts: [{name: drydock-hook, mountPath: /.drydock/bin}]}
      containers:
      - name: db
        lifecycle: {preStop: {exec: {command: [/.drydock/bin/drydock, member, hold, --, flush]}}}
        volumeMounts:
        - {name: drydock-hook, mountPath: /.drydock/bin, readOnly: true}
        - {name: drydock-hook-access, mountPath: /.drydock/access, readOnly: true}
      volumes:
      - {name: drydock-hook, emptyDir: {}}
      - name: drydock-hook-access
        projected:
          sources:
          - serviceAccountToken: {path: token, expirationSeconds: 93600}
          - configMap: {name: kube-root-ca.crt}
          - downwardAPI:
              items:
              - {path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}
              - {path: name, fieldRef: {apiVersion: v1, fieldPath: metadata.name}}`

var usualHook = Hook{Image: "drydock", GracePeriod: time.Hour}

func originalSet(t *testing.T) (Workload, *corev1.PodTemplateSpec) {
	t.Helper()
	var set appsv1.StatefulSet
	require.NoError(t, yaml.UnmarshalStrict([]byte(original), &set))
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "db", Annotations: map[string]string{"team": "data"}}}
	return Workload{Cluster: &kube.Cluster{Interface: fake.NewClientset(&set, service)}, Namespace: "ns", Name: "db"}, &set.Spec.Template
}

// patched applies the last YAML document of a text to the StatefulSet, and returns the resulting pod template.
func patched(t *testing.T, w Workload, text []byte) *corev1.PodTemplateSpec {
	t.Helper()
	documents := bytes.Split(text, []byte("---\n"))
	patch, err := yaml.YAMLToJSON(documents[len(documents)-1])
	require.NoError(t, err)
	set, err := w.Cluster.AppsV1().StatefulSets("ns").Patch(t.Context(), "db", types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
	return &set.Spec.Template
}

func TestAHookFromTheFirstReleaseIsRecognisedAndDetachedExactly(t *testing.T) {
	w, before := originalSet(t)
	attached := patched(t, w, []byte(releasedPatch))
	again, err := w.PlanAttach(t.Context(), usualHook)
	require.NoError(t, err)
	assert.Equal(t, attached, again.plan.Want, "attaching again restarts nothing")

	detach, err := w.PlanDetach(t.Context())
	require.NoError(t, err)
	text, err := detach.Print()
	require.NoError(t, err)
	assert.Equal(t, before, patched(t, w, text))
}

func TestThePrintedPatchMakesTheSameChangeAsAttach(t *testing.T) {
	w, _ := originalSet(t)
	// The second hook asks for the grace period that the StatefulSet had originally.
	for _, hook := range []Hook{usualHook, {Image: "drydock:2", GracePeriod: 30 * time.Second}} {
		change, err := w.PlanAttach(t.Context(), hook)
		require.NoError(t, err)
		text, err := change.Print()
		require.NoError(t, err)
		assert.Equal(t, change.plan.Want, patched(t, w, text))
	}
}

func TestTheServiceKeepsItsOtherAnnotations(t *testing.T) {
	w, _ := originalSet(t)
	change, err := w.PlanAttach(t.Context(), usualHook)
	require.NoError(t, err)
	for _, step := range []struct {
		publish     bool
		annotations map[string]string
	}{
		{true, map[string]string{"team": "data", annotationPublished: "db"}},
		{false, map[string]string{"team": "data"}},
	} {
		require.NoError(t, change.publish(t.Context(), step.publish))
		service, err := w.Cluster.CoreV1().Services("ns").Get(t.Context(), "db", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, step.publish, service.Spec.PublishNotReadyAddresses)
		assert.Equal(t, step.annotations, service.Annotations)
	}
}
