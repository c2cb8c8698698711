package kube

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// Fact is something about a target that must not change during an operation, such as the UID of its PVC. Facts are
// stored and later compared by name, so their names must stay the same between releases.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Identity returns a fact that changes if the object is replaced by another with the same name.
func Identity(kind string, object metav1.Object) Fact {
	return Fact{Name: kind, Value: fmt.Sprintf("%s (UID %s)", object.GetName(), object.GetUID())}
}

// Changed describes the differences between recorded and live facts, or returns "".
func Changed(recorded, live []Fact) string {
	var changes []string
	for i, was := range recorded {
		if i >= len(live) || live[i].Name != was.Name {
			changes = append(changes, fmt.Sprintf("the %s was %s and is gone", was.Name, was.Value))
		} else if live[i].Value != was.Value {
			changes = append(changes, fmt.Sprintf("the %s was %s and is now %s", was.Name, was.Value, live[i].Value))
		}
	}
	for _, added := range live[min(len(recorded), len(live)):] {
		changes = append(changes, fmt.Sprintf("the %s %s is new", added.Name, added.Value))
	}
	return strings.Join(changes, ", ")
}

// Found explains the error from reading an object. NotFound becomes a refusal that names the object, any other error is
// wrapped with its name, and nil stays nil.
func Found(err error, kind, name string) error {
	switch {
	case apierrors.IsNotFound(err):
		return api.Refused("%s %s does not exist", kind, name)
	case err != nil:
		return fmt.Errorf("reading %s %s: %w", kind, name, err)
	}
	return nil
}

// ClaimFacts returns a PVC, with the facts that identify it and its PersistentVolume. It refuses a PVC that is unbound
// or being deleted.
func (c *Cluster) ClaimFacts(ctx context.Context, namespace, name string) (*corev1.PersistentVolumeClaim, []Fact, error) {
	pvc, err := c.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, Found(err, "PVC", namespace+"/"+name)
	}
	if pvc.DeletionTimestamp != nil {
		return nil, nil, api.Refused("PVC %s/%s is being deleted", namespace, name)
	}
	if pvc.Spec.VolumeName == "" {
		return nil, nil, api.Refused("PVC %s/%s is not bound to a volume", namespace, name)
	}
	volume, err := c.CoreV1().PersistentVolumes().Get(ctx, pvc.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return nil, nil, Found(err, "PersistentVolume", pvc.Spec.VolumeName)
	}
	return pvc, []Fact{Identity("claim", pvc), Identity("volume", volume)}, nil
}

// ClaimLock returns the name of the lock that an operation holds on a PVC. Two targets that share a PVC get the same
// name, so their operations exclude each other.
func ClaimLock(namespace, pvc string) string { return store.Location{Claim: pvc}.Lock(namespace, "") }

// NodeFact returns the fact that identifies a node.
func (c *Cluster) NodeFact(ctx context.Context, name string) (Fact, error) {
	node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Fact{}, Found(err, "node", name)
	}
	return Identity("node", node), nil
}

// SilentSince returns when a node's kubelet stopped reporting, or the zero time if it still reports. For a node that
// was deleted it returns the start of 1970, so that every time-out has passed.
func (c *Cluster) SilentSince(ctx context.Context, name string) (time.Time, error) {
	node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return time.Unix(0, 0), nil
	}
	if err != nil {
		return time.Time{}, Found(err, "node", name)
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionUnknown {
			return condition.LastTransitionTime.Time, nil
		}
	}
	return time.Time{}, nil
}

// OnNode returns the affinity that puts a pod on one node. Setting nodeName instead would bypass the scheduler, and
// with it the scheduling gate that holds the pod back.
func OnNode(name string) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{
				Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{name},
			}}}},
		},
	}}
}
