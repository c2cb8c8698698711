// Package look finds a cluster's registries, and reads a registry's store with no worker. For that it starts a short-lived
// pod of the registry's own image, and sends the program into it.
//
// This package is part of Drydock's implementation and is not meant for other programs.
package look

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// Found is a workload that seems to run Distribution.
type Found struct {
	sidecar.Deployment
	Kind string
}

// Argument returns the name by which commands take the workload.
func Argument(d sidecar.Deployment) string {
	if d.StatefulSet {
		return d.Namespace + "/statefulset/" + d.Name
	}
	return d.String()
}

// Find returns the registries of a namespace, or of all if it is empty, in the order of their names.
func Find(ctx context.Context, cluster *kube.Cluster, namespace string) (all []Found, err error) {
	apps := cluster.AppsV1()
	for _, source := range []struct {
		kind  string
		pages *pager.ListPager
	}{
		{"Deployment", paged(apps.Deployments(namespace).List)}, {"StatefulSet", paged(apps.StatefulSets(namespace).List)},
		{"ReplicaSet", paged(apps.ReplicaSets(namespace).List)}, {"DaemonSet", paged(apps.DaemonSets(namespace).List)},
	} {
		err := source.pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			if m, spec := podsOf(object); spec != nil && m.DeletionTimestamp == nil && kuberegistry.Recognize(spec) {
				all = append(all, Found{Kind: source.kind, Deployment: sidecar.Deployment{
					Cluster: cluster, Namespace: m.Namespace, Name: m.Name,
					StatefulSet: source.kind == "StatefulSet", ReplicaSet: source.kind == "ReplicaSet",
				}})
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("listing %ss: %w", source.kind, err)
		}
	}
	slices.SortStableFunc(all, func(a, b Found) int { return cmp.Compare(a.String(), b.String()) })
	return all, nil
}

func paged[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) *pager.ListPager {
	return pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
}

// podsOf returns nothing for a ReplicaSet that is only a revision of another workload.
func podsOf(object runtime.Object) (*metav1.ObjectMeta, *corev1.PodSpec) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return &o.ObjectMeta, &o.Spec.Template.Spec
	case *appsv1.StatefulSet:
		return &o.ObjectMeta, &o.Spec.Template.Spec
	case *appsv1.DaemonSet:
		return &o.ObjectMeta, &o.Spec.Template.Spec
	case *appsv1.ReplicaSet:
		if metav1.GetControllerOf(o) == nil {
			return &o.ObjectMeta, &o.Spec.Template.Spec
		}
	}
	return nil, nil
}

// Verdict says what Drydock can do with a registry.
type Verdict struct {
	// Readable is set if the Store is known, and is one that Drydock understands.
	Readable bool
	Store    store.Location
	Gated    bool
	// Refusal is why attaching the gate, or collecting behind it, would be refused.
	Refusal error
}

// Judge makes the checks that attaching the gate would make, and changes nothing.
func (f Found) Judge(ctx context.Context) Verdict {
	if f.Kind == "DaemonSet" {
		return Verdict{Refusal: api.Refused("%s is a DaemonSet, and Drydock maintains only a Deployment or a StatefulSet; "+
			"on each node, use --root DIR", f)}
	}
	reader := f.Deployment
	reader.Gateless = true
	live, err := reader.Read(ctx)
	if err != nil {
		return Verdict{Refusal: err}
	}
	// The image is only compared with the registry's own addresses.
	if _, err = f.PlanGate(ctx, sidecar.Gate{Image: "elsewhere.invalid/drydock"}); err == nil {
		err = f.CheckCronJobs(ctx, live.Store)
	}
	return Verdict{Readable: true, Store: live.Store, Gated: live.Gated(), Refusal: err}
}
