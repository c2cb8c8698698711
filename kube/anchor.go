package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
)

const (
	labelAnchor = "drydock.io/anchor"
	anchorKey   = "operation.json"
)

// Anchor is an operation's record in the cluster: a ConfigMap that owns its Job. It holds enough to end the operation
// without Temporal and without the ledger. The grant, which permits one pod of the Job to start,
// counts only once that pod's UID is written here.
type Anchor struct {
	ID        string          `json:"id"`
	Workflow  string          `json:"workflow"`
	Kind      string          `json:"kind"`
	Target    string          `json:"target"`
	TaskQueue string          `json:"taskQueue"`
	Epoch     int64           `json:"epoch"`
	Snapshot  json.RawMessage `json:"snapshot"`
	Source    json.RawMessage `json:"source"`
	Admission json.RawMessage `json:"admission,omitempty"`

	PodUID      string                `json:"podUID,omitempty"`
	Revoked     bool                  `json:"revoked,omitempty"`
	Termination *executor.Termination `json:"termination,omitempty"`
	Resolution  *api.Resolution       `json:"resolution,omitempty"`
	Reopened    bool                  `json:"reopened,omitempty"`
	// Asked names the objections to letting writers back in that a person was last shown, as in an api.Attention.
	Asked string `json:"asked,omitempty"`

	config *corev1.ConfigMap
}

// Scope identifies the Kubernetes objects of the anchor's operation.
func (a *Anchor) Scope() Scope {
	return Scope{ID: a.ID, Target: a.Target, Namespace: a.config.Namespace}
}

// Owner returns the owner reference that has an object garbage-collected with the anchor.
func (a *Anchor) Owner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: a.config.Name, UID: a.config.UID, Controller: new(true)}
}

func readAnchor(config *corev1.ConfigMap) (*Anchor, error) {
	anchor := &Anchor{config: config}
	if err := json.Unmarshal([]byte(config.Data[anchorKey]), anchor); err != nil || Name(anchor.ID) != config.Name {
		return nil, api.Failed(
			"ConfigMap %[1]s/%[2]s does not hold its operation's record; delete it with \"kubectl delete configmap -n %[1]s %[2]s\"",
			config.Namespace, config.Name)
	}
	return anchor, nil
}

func (a *Anchor) encode() error {
	text, err := json.Marshal(a)
	a.config.Data = map[string]string{anchorKey: string(text)}
	return err
}

// CreateAnchor creates an operation's anchor, or returns the existing one.
func (c *Cluster) CreateAnchor(ctx context.Context, scope Scope, anchor Anchor) (*Anchor, error) {
	anchor.config = &corev1.ConfigMap{ObjectMeta: scope.Meta(scope.Name())}
	anchor.config.Labels[labelAnchor] = "true"
	if err := anchor.encode(); err != nil {
		return nil, err
	}
	configs := c.CoreV1().ConfigMaps(scope.Namespace)
	config, err := configs.Create(ctx, anchor.config, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		config, err = configs.Get(ctx, scope.Name(), metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("creating ConfigMap %s/%s: %w", scope.Namespace, scope.Name(), err)
	}
	return readAnchor(config)
}

// Anchor returns an operation's anchor, or nil if it has none.
func (c *Cluster) Anchor(ctx context.Context, scope Scope) (*Anchor, error) {
	config, err := c.CoreV1().ConfigMaps(scope.Namespace).Get(ctx, scope.Name(), metav1.GetOptions{})
	if err != nil {
		return nil, IgnoreNotFound(fmt.Errorf("reading ConfigMap %s/%s: %w", scope.Namespace, scope.Name(), err))
	}
	return readAnchor(config)
}

// UpdateAnchor applies change to the anchor as a compare-and-swap, and calls it again after a conflict. It returns the
// updated anchor, or nil if there is none.
func (c *Cluster) UpdateAnchor(ctx context.Context, scope Scope, change func(*Anchor)) (anchor *Anchor, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		anchor, err = c.Anchor(ctx, scope)
		if anchor == nil {
			return err
		}
		change(anchor)
		if err := anchor.encode(); err != nil {
			return err
		}
		anchor.config, err = c.CoreV1().ConfigMaps(scope.Namespace).Update(ctx, anchor.config, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	return anchor, nil
}

// DeleteAnchor deletes an operation's anchor and the ConfigMap with its Job's input, if they exist.
func (c *Cluster) DeleteAnchor(ctx context.Context, scope Scope) error {
	for _, name := range []string{scope.inputName(), scope.Name()} {
		if err := c.CoreV1().ConfigMaps(scope.Namespace).Delete(ctx, name, metav1.DeleteOptions{}); IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting ConfigMap %s/%s: %w", scope.Namespace, name, err)
		}
	}
	return nil
}

// Anchors returns a target's anchors in a namespace, or in all namespaces if it is "". It skips those that cannot be
// decoded.
func (c *Cluster) Anchors(ctx context.Context, namespace, target string) ([]*Anchor, error) {
	selector := metav1.ListOptions{LabelSelector: labelAnchor + "," + LabelTarget + "=" + target}
	configs, err := c.CoreV1().ConfigMaps(namespace).List(ctx, selector)
	if err != nil {
		return nil, fmt.Errorf("looking for the operations of target %s: %w", target, err)
	}
	var anchors []*Anchor
	for i := range configs.Items {
		if anchor, err := readAnchor(&configs.Items[i]); err == nil {
			anchors = append(anchors, anchor)
		}
	}
	return anchors, nil
}
