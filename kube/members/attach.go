package members

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/internal/rollout"
)

// Workload is a database's StatefulSet.
type Workload struct {
	Cluster         *kube.Cluster
	Namespace, Name string
}

func (w Workload) String() string { return w.Namespace + "/" + w.Name }

func (w Workload) get(ctx context.Context) (*appsv1.StatefulSet, error) {
	set, err := w.Cluster.AppsV1().StatefulSets(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	return set, kube.Found(err, "StatefulSet", w.String())
}

// service returns the Service that names the set's pods, or nil.
func (w Workload) service(ctx context.Context, set *appsv1.StatefulSet) (*corev1.Service, error) {
	if set.Spec.ServiceName == "" {
		return nil, nil
	}
	service, err := w.Cluster.CoreV1().Services(w.Namespace).Get(ctx, set.Spec.ServiceName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return service, kube.Found(err, "Service", set.Spec.ServiceName)
}

// Hook is how to attach.
type Hook struct {
	Image, Container string
	// GracePeriod is how long a deleted member may be held.
	GracePeriod time.Duration
	// Resources, if not nil, are set for the init container on top of the member's own, and of those that an
	// earlier attach set. An amount of zero means none.
	Resources *corev1.ResourceRequirements
}

// PlanAttach works out how to set the hook. It changes nothing.
func (w Workload) PlanAttach(ctx context.Context, hook Hook) (*Change, error) {
	set, err := w.get(ctx)
	if err != nil {
		return nil, err
	}
	c, was, err := w.member(set, hook.Container)
	if err != nil {
		return nil, err
	}
	was.Resources = was.Resources.With(hook.Resources)
	change := w.change(set)
	change.role, change.binding = permissions(set)
	if change.patch, err = attachPatch(set, c, was, hook.Image, hook.GracePeriod); err != nil {
		return nil, err
	}
	service, err := w.service(ctx, set)
	switch {
	case err != nil:
		return nil, err
	case service == nil:
		change.warn("it has no Service of its own; any that the members find each other by needs publishNotReadyAddresses")
	case !service.Spec.PublishNotReadyAddresses || service.Annotations[annotationPublished] == set.Name:
		change.servicePatch, change.published = servicePatch(set, true), service.Spec.PublishNotReadyAddresses
	}
	if len(set.Spec.Template.Spec.Containers) > 1 {
		change.warn("only container " + c.Name + " is kept running; the others stop as soon as a pod is deleted")
	}
	return change, nil
}

// member finds the database's container, and what it had before any hook of ours.
func (w Workload) member(set *appsv1.StatefulSet, name string) (c corev1.Container, was replaced, err error) {
	spec := set.Spec.Template.Spec
	was, attached := readReplaced(set)
	if attached && name != "" && name != was.Container {
		return c, was, api.Refused("the hook is in container %s of StatefulSet %s; detach it first", was.Container, w)
	}
	name = cmp.Or(name, was.Container)
	i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == name || (name == "" && len(spec.Containers) == 1) })
	switch {
	case i < 0 && name == "":
		return c, was, api.BadInput("StatefulSet %s has several containers; name the database's with --container", w)
	case i < 0:
		return c, was, api.BadInput("StatefulSet %s has no container %q", w, name)
	}
	if c = spec.Containers[i]; attached && hooked(c) {
		return c, was, nil
	}
	was = replaced{Container: c.Name, GracePeriod: spec.TerminationGracePeriodSeconds, Resources: was.Resources}
	if own := preStop(c); own != nil && (own.Exec == nil || hooked(c)) {
		return c, was, api.Refused("container %s of StatefulSet %s has a preStop hook that cannot follow Drydock's; make it a command, or remove it", c.Name, w)
	} else if own != nil {
		was.PreStop = own.Exec.Command
	}
	return c, was, nil
}

// PlanDetach works out how to put back what attach replaced. It changes nothing.
func (w Workload) PlanDetach(ctx context.Context) (*Change, error) {
	set, err := w.get(ctx)
	if err != nil {
		return nil, err
	}
	change := w.change(set)
	if was, attached := readReplaced(set); attached {
		change.patch = detachPatch(set, was)
	}
	service, err := w.service(ctx, set)
	if service != nil && err == nil && service.Annotations[annotationPublished] == set.Name {
		change.servicePatch, change.published = servicePatch(set, false), service.Spec.PublishNotReadyAddresses
	}
	return change, err
}

// Hooked reports whether a pod has the hook.
func Hooked(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Spec.Containers, hooked) }

func (w Workload) workload() rollout.Workload {
	return rollout.Workload{Cluster: w.Cluster, Kind: rollout.StatefulSet, Namespace: w.Namespace, Name: w.Name}
}

// AwaitRollout waits until the pods that the set replaces by itself are replaced and ready. It calls
// waiting whenever the reason for the wait changes. Unlike a Change's Confirm, it takes nothing back.
func (w Workload) AwaitRollout(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	return w.workload().Await(ctx, timeout, waiting)
}
