package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

const gateImage = "elsewhere.example/drydock:1"

var location = store.Location{Claim: "data", Dir: "/images"}

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

// bare returns a registry without a gate. It has most of the settings that attaching must preserve.
func bare(t *testing.T) *appsv1.Deployment {
	t.Helper()
	return parse[appsv1.Deployment](t, `
metadata: {namespace: ns, name: registry}
spec:
  selector: {matchLabels: {app: registry}}
  template:
    metadata: {labels: {app: registry}, annotations: {team: platform}}
    spec:
      initContainers: [{name: own, image: busybox, volumeMounts: [{name: data, mountPath: /data}]}]
      containers:
      - name: registry
        image: registry:2
        ports: [{name: https, containerPort: 5000, hostPort: 5443}, {containerPort: 5080}]
        securityContext: {runAsUser: 1000}
        env:
        - {name: REGISTRY_HTTP_ADDR, valueFrom: {configMapKeyRef: {name: settings, key: addr}}}
        - {name: REGISTRY_HTTP_TLS_CERTIFICATE, value: /tls/tls.crt}
        - {name: REGISTRY_HTTP_TLS_KEY, value: /tls/tls.key}
        volumeMounts: [{name: data, mountPath: /var/lib/registry, subPath: images}, {name: tls, mountPath: /tls}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: tls, secret: {secretName: tls}}]`)
}

// cluster returns a fake cluster with the given objects, plus the PVC and the ConfigMap that the bare registry uses.
func cluster(objects ...runtime.Object) Deployment {
	objects = append(objects,
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "data"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "settings"}, Data: map[string]string{"addr": ":5000"}},
	)
	return Deployment{Cluster: &kube.Cluster{Interface: fake.NewClientset(objects...)}, Namespace: "ns", Name: "registry"}
}

func plan(t *testing.T, live *appsv1.Deployment) *Attachment {
	t.Helper()
	a, err := cluster(live).PlanGate(t.Context(), Gate{Image: gateImage})
	require.NoError(t, err)
	return a
}

func gated(t *testing.T) *appsv1.Deployment {
	t.Helper()
	live := bare(t)
	a := plan(t, live)
	live.Spec.Template = *a.change.applied(a.bare)
	return live
}
