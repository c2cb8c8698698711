package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// Fact is one thing about a source that must stay as it was, such as a claim's UID.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Identity is the fact that an object is this one, and not another of its name.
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

// Found turns NotFound into a refusal that names the object, and says what other errors were about.
func Found(err error, kind, name string) error {
	switch {
	case apierrors.IsNotFound(err):
		return api.Refused("%s %s does not exist", kind, name)
	case err != nil:
		return fmt.Errorf("reading %s %s: %w", kind, name, err)
	}
	return nil
}

// ClaimFacts identifies a bound claim and its volume.
func (c *Cluster) ClaimFacts(ctx context.Context, namespace, name string) (*corev1.PersistentVolumeClaim, []Fact, error) {
	claim, err := c.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, Found(err, "claim", namespace+"/"+name)
	}
	if claim.DeletionTimestamp != nil {
		return nil, nil, api.Refused("claim %s/%s is being deleted", namespace, name)
	}
	if claim.Spec.VolumeName == "" {
		return nil, nil, api.Refused("claim %s/%s is not bound to a volume", namespace, name)
	}
	volume, err := c.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return nil, nil, Found(err, "volume", claim.Spec.VolumeName)
	}
	return claim, []Fact{Identity("claim", claim), Identity("volume", volume)}, nil
}

// ClaimLock is the name under which an operation owns a claim, whichever target led to it.
func ClaimLock(namespace, claim string) string { return "claim " + namespace + "/" + claim }

// NodeFact identifies a node.
func (c *Cluster) NodeFact(ctx context.Context, name string) (Fact, error) {
	node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Fact{}, Found(err, "node", name)
	}
	return Identity("node", node), nil
}

// SilentSince returns when a node stopped reporting, or the zero time if it reports. A node that is
// gone has been silent for ever.
func (c *Cluster) SilentSince(ctx context.Context, name string) (time.Time, error) {
	node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return time.Unix(0, 0), nil
	}
	if err != nil {
		return time.Time{}, Found(err, "node", name)
	}
	silent := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
	if silent < 0 {
		return time.Time{}, nil
	}
	return node.Status.Conditions[silent].LastTransitionTime.Time, nil
}

// OnNode is the affinity that puts a pod on one node. Unlike nodeName it leaves the pod to the
// scheduler, which is what honours the scheduling gate.
func OnNode(name string) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{
				Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{name},
			}}}},
		},
	}}
}
