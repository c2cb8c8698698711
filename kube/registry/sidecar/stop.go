package sidecar

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// CheckStop refuses to scale a registry to zero if it serves the executor's image, or is known not to start again.
// Hosts are those of its target. A registry with no ready pod has nothing to lose, and a collection may be what it needs.
func (d Deployment) CheckStop(ctx context.Context, live *Live, executorImage string, hosts []string) error {
	pods, err := d.Pods(ctx, live)
	if err != nil {
		return err
	}
	known, err := d.knownAddresses(ctx, live.state.Template, live.Registry, pods)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		known = append(known, parseAddress(host, "the target's hosts"))
	}
	if via := servesImage(known, executorImage); via != "" {
		return api.Refused("the executor's image %s comes from registry %s (by %s), so it cannot be pulled while that is stopped; "+
			"set image in the worker's configuration to a copy in another registry", executorImage, d, via)
	}
	serving := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return rollout.Ready(&pod) })
	if serving < 0 {
		return nil
	}
	// A node's copy of an image is no help, because the kubelet may delete it as soon as no container uses it. The pod is
	// read as well as the template, because a webhook may have rewritten its images.
	for _, c := range slices.Concat(kube.Containers(live.Pod), kube.Containers(&pods[serving].Spec)) {
		if via := servesImage(known, c.Image); via != "" && c.ImagePullPolicy != corev1.PullNever {
			return d.ownImage(c, via)
		}
	}
	if err := d.checkSettings(live); err != nil {
		return err
	}
	if err := d.reader().CheckReferences(ctx, live.Pod); err != nil {
		return fmt.Errorf("%s could not start again: %w", d.workload(), err)
	}
	if err := d.checkNodes(ctx, live); err != nil {
		return err
	}
	return d.workload().CheckReturn(ctx)
}

// checkSettings refuses to restart a registry whose configuration was broken after its pods had read it.
func (d Deployment) checkSettings(live *Live) error {
	if defect := live.Defect(); defect != "" {
		return api.Refused("%s could not start again, because its configuration %s %s; fix that first", d.workload(), live.File, defect)
	}
	return nil
}

// checkNodes refuses if every node that suits the registry and its volume is cordoned or tainted against it.
func (d Deployment) checkNodes(ctx context.Context, live *Live) error {
	if live.Pod.NodeName != "" {
		return nil // Such a pod does not go through the scheduler.
	}
	nodes, err := d.Cluster.CoreV1().Nodes().List(ctx, everything)
	if err != nil {
		return rollout.RefuseRejected(fmt.Errorf("listing the nodes on which %s can run: %w", d.workload(), err))
	}
	reach, err := d.volumeNodes(ctx, live.Store.Claim)
	if err != nil {
		return err
	}
	wanted := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *live.Pod})
	var closed error
	for _, node := range nodes.Items {
		// The API server has validated both selectors.
		suits, _ := wanted.Match(&node)
		if suits && reach != nil {
			suits, _ = scheduling.MatchNodeSelectorTerms(&node, reach)
		}
		if !suits {
			continue
		}
		taint, barred := barring(&node, live.Pod.Tolerations)
		if !barred {
			return nil
		}
		closed = api.Refused("%s could not start again, because every node that it can run on is cordoned or tainted, such as %s (%s); "+
			"uncordon it, or remove the taint", d.workload(), node.Name, taint.Key)
	}
	return closed
}

// barring returns a taint that keeps a new pod off a node.
func barring(node *corev1.Node, tolerations []corev1.Toleration) (corev1.Taint, bool) {
	taints := slices.Clone(node.Spec.Taints)
	if node.Spec.Unschedulable {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return scheduling.FindMatchingUntoleratedTaint(klog.Background(), taints, tolerations, func(t *corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule
	}, true)
}

// volumeNodes returns the nodes that can mount a PVC, or nil if all can or there is no PVC.
func (d Deployment) volumeNodes(ctx context.Context, name string) (*corev1.NodeSelector, error) {
	if name == "" {
		return nil, nil
	}
	claim, _, err := d.Cluster.ClaimFacts(ctx, d.Namespace, name)
	if err != nil {
		return nil, err
	}
	volume, err := d.Cluster.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil || volume.Spec.NodeAffinity == nil {
		return nil, kube.Found(err, "PersistentVolume", claim.Spec.VolumeName)
	}
	return volume.Spec.NodeAffinity.Required, nil
}
