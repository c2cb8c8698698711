//go:build e2e && nodes

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// spreadRegistry returns the options of a registry whose replicas spread evenly over the nodes that take pods.
func spreadRegistry(replicas int32) bed.RegistryOptions {
	return bed.RegistryOptions{Edit: func(r *bed.Registry, d *appsv1.Deployment) {
		d.Spec.Replicas = &replicas
		d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, LabelSelector: d.Spec.Selector,
			WhenUnsatisfiable: corev1.DoNotSchedule, NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
		}}
		// With a new connection for each request, one push passes through several replicas. A dead node never answers.
		r.Transport.DisableKeepAlives, r.Transport.ResponseHeaderTimeout = true, 40*time.Second
		r.Transport.DialContext = (&net.Dialer{Timeout: 5 * time.Second}).DialContext
	}}
}

// gateOn returns the address of the registry's pod on a node.
func gateOn(b *bed.Bed, node string) string {
	b.T.Helper()
	pods := b.Pods("app=registry")
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })
	require.GreaterOrEqual(b.T, i, 0, "the registry has no pod on %s", node)
	return pods[i].Status.PodIP + ":5000"
}

// awaitWriteAdmitted waits until a gate lets an upload begin.
func awaitWriteAdmitted(b *bed.Bed, address string) {
	b.T.Helper()
	client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	b.Eventually(func() error {
		response, err := client.Post("http://"+address+"/v2/probe/blobs/uploads/", "", nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return holds(response.StatusCode == http.StatusAccepted, "the gate admits a write")
	})
}

// pushThroughout pushes new tags until the returned function is called, which first waits for a few more to succeed.
func pushThroughout(b *bed.Bed, reg *bed.Registry) (finish func()) {
	pushing, stop := context.WithCancel(b.Ctx)
	var pusher sync.WaitGroup
	var pushed atomic.Int64
	pusher.Go(func() {
		for n := 0; pushing.Err() == nil; n++ {
			// A long pause refuses a push, and only the acknowledged ones are pulled afterwards.
			if reg.Push(fmt.Sprintf("busy:%d", n)) == nil {
				pushed.Add(1)
			}
			kube.Sleep(pushing, 500*time.Millisecond)
		}
	})
	b.T.Cleanup(stop)
	return func() {
		goal := pushed.Load() + 3
		b.Eventually(func() error { return holds(pushed.Load() >= goal, "pushes succeed") })
		stop()
		pusher.Wait()
	}
}

func TestRegistryOnThreeNodesIsCollectedUnderPushesWhileReplicasStart(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	machines := b.Machines()
	reg := b.Registry(spreadRegistry(1))
	b.StartWorker(reg.HeldImage()+reg.Config(), "registry")
	home := b.Pods("app=registry")[0].Spec.NodeName

	// collect runs a collection under pushes. Midway, a client begins to push an image whose blobs are garbage.
	collect := func(name string, mode sidecar.Mode, midway func()) {
		revived, err := random.Image(16<<10, 2)
		require.NoError(t, err)
		require.NoError(t, reg.PushImage(name+":latest", revived))
		garbage := reg.Garbage(name + ":latest")
		finishPushes, release := pushThroughout(b, reg), reg.HoldExecutors()
		id := b.Begin(api.RegistryGCRequest{Target: "demo", AllowMostlyUntagged: true})
		awaitRunning(b, id)
		require.Equal(t, mode, reg.Admission().Mode)
		midway()
		release()
		b.Eventually(func() error { return reg.PushImage(name+":revived", revived) })
		requireOutcome(b, reg, id, api.OutcomeSucceeded, "")
		finishPushes()
		require.False(t, reg.Stores(garbage))
		reg.PullAll(t)
	}

	collect("online", sidecar.Online, func() {
		reg.Scale(3)
		require.Len(t, bed.NodesOf(b.Pods("app=registry")), 3)
		for _, m := range machines {
			if m.Name == home {
				awaitWriteAdmitted(b, gateOn(b, m.Name))
			} else {
				requireWriteWaits(b, gateOn(b, m.Name))
			}
		}
	})

	// All nodes have as many replicas, so the executor would go to the first if that took pods.
	machines[0].Cordon()
	collect("exclusive", sidecar.Exclusive, func() {
		reg.Scale(4)
		for _, pod := range b.Pods("app=registry") {
			requireWriteWaits(b, pod.Status.PodIP+":5000")
		}
	})
}

func TestRegistryGateOnANodeThatIsCutOff(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	first, last := b.Machine("node-1"), b.Machine("node-3")
	reg := b.Registry(spreadRegistry(3))
	b.StartWorker(reg.HeldImage()+reg.Config(), "registry")
	garbage := reg.Garbage("app:latest")
	collect := api.RegistryGCRequest{Target: "demo"}

	t.Log("Before a collection: the gate cannot hear of it and goes on admitting writes, so nothing may be removed.")
	deaf := gateOn(b, first.Name)
	first.Cut()
	id := b.Begin(collect)
	requireOutcome(b, reg, id, api.OutcomeRefused, "its node node-1 has stopped reporting")
	awaitWriteAdmitted(b, deaf)
	require.True(t, reg.Stores(garbage))

	// Once Kubernetes knows of the cut, the other gates are not even paused. A dry run needs no gate, and finds a node.
	unpaused := reg.Admission()
	requireOutcome(b, reg, b.Begin(collect), api.OutcomeRefused, "its node node-1 has stopped reporting")
	require.Equal(t, unpaused, reg.Admission())
	b.Drydock("doctor").Expect(1, "its node node-1 has stopped reporting")
	requireOutcome(b, reg, b.Begin(api.RegistryGCRequest{Target: "demo", DryRun: true}), api.OutcomeSucceeded, "")
	first.Mend()
	reg.Scale(0)
	reg.Scale(3)

	t.Log("During a collection: the gate has acknowledged it, and holds writes back until it hears otherwise.")
	finishPushes, release := pushThroughout(b, reg), reg.HoldExecutors()
	id = b.Begin(collect)
	awaitRunning(b, id)
	require.NotEqual(t, last.Name, b.Executor(id).Spec.NodeName)
	deaf = gateOn(b, last.Name)
	last.Cut()
	last.AwaitSilent()
	requireWriteWaits(b, deaf)
	release()
	requireOutcome(b, reg, id, api.OutcomeSucceeded, "")
	require.False(t, reg.Stores(garbage))
	requireWriteWaits(b, deaf)
	finishPushes()
	reg.PullAll(t)

	t.Log("If the node never returns, the command in the refusal lets collections run again.")
	garbage = reg.Garbage("app:next")
	last.Kill()
	lost := b.Kubectl("get", "pods", "--field-selector", "spec.nodeName="+last.Name, "--output", "jsonpath={.items[0].metadata.name}")
	requireOutcome(b, reg, b.Begin(collect), api.OutcomeRefused, fmt.Sprintf("kubectl delete pod --namespace %s %s --force", b.Namespace, lost))
	b.Kubectl("delete", "pod", lost, "--force")
	b.ReadyPods("app=registry", 3)
	requireOutcome(b, reg, b.Begin(collect), api.OutcomeSucceeded, "")
	require.False(t, reg.Stores(garbage))
	requireServing(b, reg)
}
