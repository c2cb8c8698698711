package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Live is a registry's workload, as it was just read.
type Live struct {
	*kuberegistry.Registry
	Subject corev1.ObjectReference
	// Pod is the spec of the workload's pods. For a StatefulSet it has the PVCs of the first pod.
	Pod *corev1.PodSpec

	state *rollout.State
}

// Gated reports whether the workload's pod template has a gate.
func (l *Live) Gated() bool { return gateOf(l.Pod) != nil }

// Exists reports whether there is a workload of this kind and name.
func (d Deployment) Exists(ctx context.Context) (bool, error) { return d.workload().Exists(ctx) }

// Read reads the workload and the registry's settings.
func (d Deployment) Read(ctx context.Context) (*Live, error) {
	state, err := d.workload().Get(ctx)
	if err != nil {
		return nil, cmp.Or(d.checkKind(ctx, err), rollout.RefuseRejected(err))
	}
	return d.live(ctx, state, state.Template)
}

func (d Deployment) live(ctx context.Context, state *rollout.State, template *corev1.PodTemplateSpec) (*Live, error) {
	template = state.WithClaims(template)
	registry, err := d.Registry(ctx, template)
	if err != nil {
		return nil, err
	}
	return &Live{Registry: registry, Subject: d.workload().Reference(state), Pod: &template.Spec, state: state}, nil
}

// checkKind refuses with the right setting if the workload was not found because it is of the other kind.
func (d Deployment) checkKind(ctx context.Context, unread error) error {
	if api.CauseOf(unread) != api.CauseRefused {
		return nil
	}
	other := d
	other.StatefulSet = !d.StatefulSet
	// If the other kind cannot be read either, the first error stands.
	switch exists, _ := other.Exists(ctx); {
	case !exists:
		return d.checkReplicaSet(ctx)
	case other.StatefulSet:
		return api.Refused("%s is a StatefulSet; set statefulSet instead of deployment", d)
	}
	return api.Refused("%s is a Deployment; set deployment instead of statefulSet", d)
}

// Pods returns the workload's own pods, except those that have terminated. It refuses if they do not all share one
// store, because a collection of one would leave the others as they are.
func (d Deployment) Pods(ctx context.Context, live *Live) ([]corev1.Pod, error) {
	if count := live.state.Copies(live.Mount.Name); count > 1 {
		return nil, api.Refused("%s has %d replicas with a PVC each, so they are %[2]d separate registries, and a target is one; "+
			"scale it to one replica, or let all replicas mount one ReadWriteMany PVC", d.workload(), count)
	}
	pods, err := d.workload().Selected(ctx, live.state)
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !d.workload().Owns(&pod) || kube.Terminated(&pod) != nil })
	if nodes := nodesOf(pods); live.Store.HostPath != "" && len(nodes) > 1 {
		return nil, api.Refused("%s keeps its images in %s and runs on nodes %s, so each node has a separate store, "+
			"and a target is one; %s",
			d.workload(), live.Store, strings.Join(nodes, " and "), pinIt)
	}
	return pods, nil
}

const pinIt = "tie it to the node that has its images, with a nodeSelector for " + corev1.LabelHostname

func nodesOf(pods []corev1.Pod) (nodes []string) {
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// HostNode returns the node whose directory is meant by a store on a host path, or "" for any other store. The pods are
// the result of Pods.
func (d Deployment) HostNode(live *Live, pods []corev1.Pod) (string, error) {
	if live.Store.HostPath == "" {
		return "", nil
	}
	if node := cmp.Or(append(nodesOf(pods), namedNode(live.Pod))...); node != "" {
		return node, nil
	}
	return "", api.Refused("%s keeps its images in %s and has no pod on any node, so it is unknown which node has them; start it, or %s",
		d.workload(), live.Store, pinIt)
}

// CheckRestart refuses to restart a registry on a host path if its new pod could land on another node. It would find no
// images there, and would take pushes into a second store.
func (d Deployment) CheckRestart(ctx context.Context, live *Live) error {
	if live.Store.HostPath == "" || namedNode(live.Pod) != "" {
		return nil
	}
	nodes, err := d.Cluster.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: labels.Set(live.Pod.NodeSelector).String()})
	if err != nil && !kube.Rejected(err) {
		return fmt.Errorf("listing the nodes on which %s can run: %w", d.workload(), err)
	}
	if err == nil && len(nodes.Items) == 1 {
		return nil
	}
	return api.Refused("%s keeps its images in %s, and after a restart it could run on another node, without them; %s",
		d.workload(), live.Store, pinIt)
}

// namedNode returns the one node that a pod's spec allows by name, or "".
func namedNode(spec *corev1.PodSpec) string {
	node := cmp.Or(spec.NodeName, spec.NodeSelector[corev1.LabelHostname])
	if node != "" || spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return node
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) != 1 {
		return ""
	}
	term := required.NodeSelectorTerms[0]
	for _, r := range slices.Concat(term.MatchFields, term.MatchExpressions) {
		if (r.Key == corev1.LabelHostname || r.Key == metav1.ObjectNameField) &&
			r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
			return r.Values[0]
		}
	}
	return ""
}
