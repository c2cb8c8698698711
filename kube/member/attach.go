package member

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Workload names a database's StatefulSet.
type Workload struct {
	Cluster         *kube.Cluster
	Namespace, Name string
}

func (w Workload) String() string { return w.Namespace + "/" + w.Name }

// service returns the Service that gives the StatefulSet's pods their DNS names, or nil if there is none.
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

// Hook holds the options for attaching the preStop hook. Image is Drydock's container image. Container names the
// database's container, and may be empty if the pod has only one.
type Hook struct {
	Image, Container string
	// GracePeriod is the longest that the hook may keep a deleted member running.
	GracePeriod time.Duration
	// Resources, if not nil, are for the init container that installs the hook. They override both the amounts that it
	// copies from the database's container and those from an earlier attach. An amount of zero removes that request or
	// limit.
	Resources *corev1.ResourceRequirements
}

// PlanAttach works out how to attach the hook, and changes nothing.
func (w Workload) PlanAttach(ctx context.Context, hook Hook) (*Change, error) {
	change, err := w.newChange(ctx)
	if err != nil {
		return nil, err
	}
	plan, set := &change.plan, change.plan.Live.Set
	c, was, err := w.member(plan.Live.Template, hook.Container)
	if err != nil {
		return nil, err
	}
	was.Resources = was.Resources.With(hook.Resources)
	if plan.Want, err = withHook(plan.Live.Template, was, hook); err != nil {
		return nil, err
	}
	change.bare = withoutHook(plan.Want, was)
	// The printed patch must set the grace period even if the wanted one equals the original.
	change.bare.Spec.TerminationGracePeriodSeconds = nil
	plan.Access = change.access()
	plan.Remedy = "if the resources of the hook's init container are the cause, set them with --requests and --limits"
	service, err := w.service(ctx, set)
	switch {
	case err != nil:
		return nil, err
	case service == nil:
		change.warn("it has no Service of its own; set publishNotReadyAddresses on any Service through which the members find each other")
	case !service.Spec.PublishNotReadyAddresses || service.Annotations[annotationPublished] == set.Name:
		change.service = &serviceChange{before: service.Spec.PublishNotReadyAddresses, after: true}
	}
	if len(set.Spec.Template.Spec.Containers) > 1 {
		change.warn("the hook keeps only container " + c.Name + " running; the other containers stop as soon as a pod is deleted")
	}
	return change, nil
}

// member finds the database's container, and the settings that it had before Drydock's hook replaced them.
func (w Workload) member(template *corev1.PodTemplateSpec, name string) (c corev1.Container, was replaced, err error) {
	spec := template.Spec
	was, attached := readReplaced(template)
	if attached && name != "" && name != was.Container {
		return c, was, api.Refused("the hook is already attached to container %s of StatefulSet %s; "+
			"run \"drydock member detach %[2]s\" first", was.Container, w)
	}
	name = cmp.Or(name, was.Container)
	i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool {
		return c.Name == name || (name == "" && len(spec.Containers) == 1)
	})
	switch {
	case i < 0 && name == "":
		return c, was, api.BadInput("StatefulSet %s has several containers; name the database's container with --container", w)
	case i < 0:
		return c, was, api.BadInput("StatefulSet %s has no container %q", w, name)
	}
	c = spec.Containers[i]
	if attached && hooked(c) {
		return c, was, nil
	}
	was = replaced{Container: c.Name, GracePeriod: spec.TerminationGracePeriodSeconds, Resources: was.Resources}
	own := preStop(c)
	if own != nil && (own.Exec == nil || hooked(c)) {
		return c, was, api.Refused("container %s of StatefulSet %s has a preStop hook that Drydock cannot run after its own; "+
			"change it to an exec command, or remove it", c.Name, w)
	} else if own != nil {
		was.PreStop = own.Exec.Command
	}
	return c, was, nil
}

// PlanDetach works out how to remove the hook and restore the settings that it replaced, and changes nothing.
func (w Workload) PlanDetach(ctx context.Context) (*Change, error) {
	change, err := w.newChange(ctx)
	if err != nil {
		return nil, err
	}
	live := change.plan.Live
	if was, attached := readReplaced(live.Template); attached {
		change.plan.Want = withoutHook(live.Template, was)
	}
	service, err := w.service(ctx, live.Set)
	if service != nil && err == nil && service.Annotations[annotationPublished] == w.Name {
		change.service = &serviceChange{before: service.Spec.PublishNotReadyAddresses, after: false}
	}
	return change, err
}

// access lets the hook read its own pod. The Role names no pods, because the StatefulSet may be scaled up.
func (c *Change) access() *rollout.Access {
	return &rollout.Access{
		Cluster: c.Cluster, Account: c.plan.Live.Template.Spec.ServiceAccountName,
		Meta: metav1.ObjectMeta{
			Namespace: c.Namespace, Name: c.Name + "-" + hookName, Labels: map[string]string{labelComponent: component},
		},
		Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "watch"}}},
	}
}

// Hooked reports whether a pod has Drydock's preStop hook.
func Hooked(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Spec.Containers, hooked) }

func (w Workload) workload() rollout.Workload {
	return rollout.Workload{Cluster: w.Cluster, Kind: rollout.StatefulSet, Namespace: w.Namespace, Name: w.Name}
}
