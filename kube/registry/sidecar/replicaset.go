package sidecar

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// OrReplicaSet takes the name for a ReplicaSet's if there is one that nothing controls, and provably no Deployment.
// Kubespray installs its registry in that way. Any error is left to the next read of the workload.
func (d Deployment) OrReplicaSet(ctx context.Context) Deployment {
	d.ReplicaSet = d.bareReplicaSet(ctx) != nil
	return d
}

func (d Deployment) bareReplicaSet(ctx context.Context) *appsv1.ReplicaSet {
	d.ReplicaSet = false
	if exists, err := d.Exists(ctx); exists || err != nil || d.StatefulSet {
		return nil
	}
	// A worker may list ReplicaSets, but not get one.
	sets, err := d.Cluster.AppsV1().ReplicaSets(d.Namespace).List(ctx, kube.Named(d.Name))
	if err != nil {
		return nil
	}
	i := slices.IndexFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return set.Name == d.Name && metav1.GetControllerOf(&set) == nil })
	if i < 0 {
		return nil
	}
	return &sets.Items[i]
}

// checkReplicaSet refuses with the remedy if the name is a bare ReplicaSet's. A reason that a Deployment would not remove
// comes first.
func (d Deployment) checkReplicaSet(ctx context.Context) error {
	set := d.bareReplicaSet(ctx)
	if set == nil {
		return nil
	}
	d.ReplicaSet, d.Gateless = true, true
	if _, err := d.Registry(ctx, &set.Spec.Template); err != nil {
		return err
	}
	return api.Refused("%s is a bare ReplicaSet, which cannot roll out a change to its pods, or roll one back; "+
		"put a Deployment over it, which restarts nothing:\n  %s", d, adoption(set))
}

// adoption returns the command that creates a Deployment with a ReplicaSet's selector and template. The Deployment adopts
// the ReplicaSet only if the selector matches the set's own labels. Otherwise it would start a second registry.
func adoption(set *appsv1.ReplicaSet) string {
	object := fmt.Sprintf("replicaset -n %s %s", set.Namespace, set.Name)
	create := "kubectl get " + object + " -o yaml | sed 's/^kind: ReplicaSet$/kind: Deployment/' | kubectl create --validate=false -f -"
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err == nil && selector.Matches(labels.Set(set.Labels)) {
		return create
	}
	pairs := strings.ReplaceAll(labels.Set(set.Spec.Template.Labels).String(), ",", " ")
	return fmt.Sprintf("kubectl label --overwrite %s %s && %s", object, pairs, create)
}
