//go:build e2e && faults

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/e2e/bed"
)

// bareReplicaSet has the shape of Kubespray's add-on: no Deployment, version 2.8, and its root and port in variables.
const bareReplicaSet = `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {config.yml: "{version: 0.1, storage: {cache: {blobdescriptor: inmemory}}, health: {storagedriver: {enabled: true}}}"}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: registry}
spec:
  selector: {matchLabels: {app: registry}}
  template:
    metadata: {labels: {app: registry}}
    spec:
      terminationGracePeriodSeconds: 2
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: registry
          image: IMAGE
          command: [/bin/registry, serve, /etc/docker/registry/config.yml]
          env: [{name: REGISTRY_HTTP_ADDR, value: ":5000"}, {name: REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY, value: /var/lib/registry}]
          ports: [{name: registry, containerPort: 5000}]
          readinessProbe: {httpGet: {path: /, port: 5000}, periodSeconds: 1, failureThreshold: 30}
          volumeMounts: [{name: images, mountPath: /var/lib/registry}, {name: settings, mountPath: /etc/docker/registry}]
      volumes: [{name: images, persistentVolumeClaim: {claimName: registry}}, {name: settings, configMap: {name: settings}}]`

func TestRegistryAsABareReplicaSetIsReadAndIsToldItsOneChange(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	// Only the Service and the PVC of this registry are used.
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Edit: func(_ *bed.Registry, d *appsv1.Deployment) {
		d.Spec.Replicas = new(int32(0))
	}})
	b.Kubectl("delete", "deployment", "registry", "--cascade=foreground")
	image := bed.Image(t, "registry", "--entrypoint", `["/bin/registry"]`, os.Getenv("REGISTRY2")+"=/bin/registry")
	b.Apply(strings.Replace(bareReplicaSet, "IMAGE", image, 1))
	pod := b.ReadyPods("app=registry", 1)[0]
	reg.Await()
	garbage := reg.Garbage("app:v1")
	b.StartWorker(reg.Config(), "registry")

	const advice = "is a bare ReplicaSet"
	b.Drydock("registry", "usage", kubeconfigWithRole(b, "edit")).Expect(0, advice, "The store holds")
	b.Drydock("registry", "check", reg.String()).Expect(0, "Checked 1 tag")
	b.Drydock("registry", "gc", "demo", "--yes").Expect(3, advice)
	refusal := b.Drydock("registry", "attach", reg.String()).Expect(3, advice).Stderr

	b.Start("sh", "-c", refusal[strings.Index(refusal, "kubectl "):]).Wait().Expect(0)
	b.Kubectl("rollout", "status", "deployment/registry")
	require.Equal(t, pod.UID, b.ReadyPods("app=registry", 1)[0].UID)
	b.Drydock("registry", "attach", reg.String()).Expect(0)
	b.Drydock("registry", "gc", "demo", "--yes").Expect(0)
	require.False(t, reg.Stores(garbage))
	reg.Await()
	reg.PullAll(t)
}

const autoscaler = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: registry}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: registry}
  minReplicas: 1
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]`

// The registry has the shape of Zarf's: an autoscaler, rolling updates on one PVC, limits, and a label for Zarf's webhook.
func TestRegistryWithAnAutoscalerIsCollectedWhileItScalesUp(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Edit: func(_ *bed.Registry, d *appsv1.Deployment) {
		d.Spec.Strategy, d.Spec.Template.Labels["zarf.dev/agent"] = appsv1.DeploymentStrategy{}, "ignore"
		d.Spec.Template.Spec.SecurityContext.FSGroup = new(int64(2000))
		resources := "{requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 3, memory: 2Gi}}"
		require.NoError(t, yaml.UnmarshalStrict([]byte(resources), &d.Spec.Template.Spec.Containers[0].Resources))
	}})
	b.Apply(autoscaler)
	garbage := reg.Garbage("app:v1")

	b.Drydock("registry", "usage", reg.String()).Expect(0, "The store holds")
	b.Drydock("registry", "attach", reg.String()).Expect(0, "HorizontalPodAutoscaler registry will count the gate's cpu")
	b.StartWorker(reg.HeldImage()+reg.Config(), "registry")
	release := reg.HoldExecutors()
	collection := b.Start("drydock", "registry", "gc", "demo", "--yes", "--id", "scaling")
	require.Equal(t, "ignore", b.Executor("scaling").Labels["zarf.dev/agent"])
	b.ReadyPods("drydock.io/operation", 1)

	b.Kubectl("patch", "horizontalpodautoscaler", "registry", "--patch", `{"spec":{"minReplicas":2}}`)
	b.ReadyPods("app=registry", 2)
	require.NoError(t, reg.Push("app:during"))
	release()
	collection.Wait().Expect(0)
	require.False(t, reg.Stores(garbage))
	reg.PullAll(t)
}
