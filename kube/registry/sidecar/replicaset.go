package sidecar

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// OrReplicaSet takes the name for a ReplicaSet's if there is one that nothing controls, and provably no Deployment.
// Kubespray installs its registry in that way. Any error is left to the next read of the workload.
func (d Deployment) OrReplicaSet(ctx context.Context) Deployment {
	if exists, err := d.Exists(ctx); exists || err != nil || d.StatefulSet {
		return d
	}
	// A worker may list ReplicaSets, but not get one.
	sets, err := d.Cluster.AppsV1().ReplicaSets(d.Namespace).List(ctx, kube.Named(d.Name))
	d.ReplicaSet = err == nil && slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
		return set.Name == d.Name && metav1.GetControllerOf(&set) == nil
	})
	return d
}

// checkReplicaSet refuses with the remedy if the workload was not found because it is a ReplicaSet.
func (d Deployment) checkReplicaSet(ctx context.Context) error {
	if d.OrReplicaSet(ctx).ReplicaSet {
		return d.needsDeployment()
	}
	return nil
}

// needsDeployment relies on a Deployment's adopting a ReplicaSet that has its selector and its template.
func (d Deployment) needsDeployment() error {
	return api.Refused("%s is a bare ReplicaSet, which cannot roll out a change to its pods, or roll one back; "+
		"put a Deployment over it, which restarts nothing:\n  kubectl get replicaset -n %s %s -o yaml | "+
		"sed 's/^kind: ReplicaSet$/kind: Deployment/' | kubectl create --validate=false -f -", d, d.Namespace, d.Name)
}
