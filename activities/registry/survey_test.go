package registry

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

const (
	onHost = "volumes: [{name: data, hostPath: {path: /srv}}]"
	onNFS  = "volumes: [{name: data, nfs: {server: nas, path: /srv}}]"
	pinned = ", nodeSelector: {kubernetes.io/hostname: a}"
)

// shape is a registry's StatefulSet in a fake cluster of two nodes. pod, env and set are more YAML for those objects.
type shape struct {
	pod, env, set string
	// nodes has the node of each of its pods. stranger adds a pod of another namespace with the same volume.
	nodes    []string
	stranger bool
	edit     func(*Config)
}

func (s shape) kind(t *testing.T) *Kind {
	t.Helper()
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "registry"}}
	require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil, `{replicas: %d, selector: {matchLabels: {app: r}},
		template: {spec: {containers: [
		{name: registry, image: "registry:3", env: [%s],
		volumeMounts: [{name: data, mountPath: /var/lib/registry, subPath: images}]}], %s}}, %s}`,
		len(s.nodes), s.env, s.pod, s.set), &set.Spec))
	objects := []runtime.Object{
		set, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "b"}},
	}
	addPod := func(namespace, node string) {
		pod := &corev1.Pod{Spec: set.Spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: "registry-" + node, Labels: set.Spec.Selector.MatchLabels,
			OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet", Name: set.Name, UID: "set", Controller: new(true)}},
		}}
		pod.Spec.NodeName = node
		objects = append(objects, pod)
	}
	for _, node := range s.nodes {
		addPod("ns", node)
	}
	if s.stranger {
		addPod("staging", "b")
	}
	client := fake.NewSimpleClientset(objects...)
	client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		created := action.(clienttesting.CreateAction).GetObject()
		if review, ok := created.(*authorizationv1.SelfSubjectAccessReview); ok {
			review.Status.Allowed = true
		}
		return true, created, nil
	})
	config := Config{Namespace: "ns", StatefulSet: "registry"}
	if s.edit != nil {
		s.edit(&config)
	}
	env := activities.Env{Cluster: &kube.Cluster{Interface: client}, Image: "hub.example/drydock:1"}
	return &Kind{Env: env, Targets: map[string]Config{"demo": config}}
}

func TestAShapeThatCannotBeStoppedSafelyIsRefused(t *testing.T) {
	one, two := []string{"a"}, []string{"a", "b"}
	for want, s := range map[string]shape{
		"2 replicas with a PVC each":            {set: "volumeClaimTemplates: [{metadata: {name: data}}]", nodes: two},
		"runs on nodes a and b":                 {pod: onHost, nodes: two},
		"unknown which node has them":           {pod: onHost},
		"it could run on another node":          {pod: onHost, nodes: one},
		"descriptor cache in Redis":             {pod: onNFS, env: "{name: REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR, value: redis}"},
		"in Redis":                              {pod: onNFS, env: "{name: REGISTRY_STORAGE_CACHE_LAYERINFO, value: redis}"},
		"staging/registry-b mounts NFS":         {pod: onNFS, nodes: one, stranger: true},
		"allowStop: false":                      {pod: onNFS, edit: func(c *Config) { c.AllowStop = new(false) }},
		"cannot be pulled while":                {pod: onNFS, edit: func(c *Config) { c.Hosts = []string{"hub.example"} }},
		"set statefulSet instead of deployment": {pod: onNFS, edit: func(c *Config) { c.Deployment, c.StatefulSet = c.StatefulSet, "" }},
	} {
		t.Run(want, func(t *testing.T) {
			k := s.kind(t)
			for _, dryRun := range []bool{false, true} {
				_, err := k.Operations().Plan(t.Context(), api.RegistryGCRequest{Target: "demo", Stop: true, DryRun: dryRun})
				require.ErrorContains(t, err, want)
				require.Equal(t, api.CauseRefused, api.CauseOf(err))
			}
			require.ErrorContains(t, k.Diagnose(t.Context(), "demo"), want)
		})
	}
}

func TestTheExecutorMountsADirectoryOfAnyShape(t *testing.T) {
	for lock, c := range map[string]struct {
		shape
		source corev1.VolumeSource
	}{
		"hostPath a:/srv/images": {
			shape{pod: onHost + pinned, nodes: []string{"a"}, stranger: true},
			corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/srv", Type: new(corev1.HostPathDirectory)}},
		},
		"nfs nas:/srv/images": {
			shape{pod: onNFS, nodes: []string{"a", "b"}, env: "{name: REGISTRY_HTTP_TLS_LETSENCRYPT_CACHEFILE, value: /le}"},
			corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nas", Path: "/srv"}},
		},
	} {
		t.Run(lock, func(t *testing.T) {
			k := c.kind(t)
			require.NoError(t, k.Diagnose(t.Context(), "demo"))
			plan, err := k.Operations().Plan(t.Context(), api.RegistryGCRequest{Target: "demo", Stop: true})
			require.NoError(t, err)
			require.Equal(t, []string{"target demo", lock, "StatefulSet ns/registry"}, plan.Locks)

			op := &activities.Operation{Operation: &ledger.Operation{Workflow: api.WorkflowRegistryGC}, Plan: plan}
			bound, err := k.Operations().Bind(op)
			require.NoError(t, err)
			pod, _, err := bound.Executor(t.Context())
			require.NoError(t, err)
			require.Equal(t, c.source, pod.Spec.Volumes[0].VolumeSource)
			require.Equal(t, "images", pod.Spec.Containers[0].VolumeMounts[0].SubPath)
			require.Equal(t, kube.OnNode("a"), pod.Spec.Affinity)
		})
	}
}
