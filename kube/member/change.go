package member

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Change is a plan to attach or to detach the hook.
type Change struct {
	Workload
	// Warnings are things that the user should know about the change. Apply may add more.
	Warnings []api.Warning
	// SkipTrial makes Apply skip the dry run in which the API server checks the new pod.
	SkipTrial bool

	plan rollout.Plan
	// bare is the pod template without the hook. It is nil in a plan to detach.
	bare *corev1.PodTemplateSpec
	// service is nil if the plan leaves the StatefulSet's Service alone.
	service *serviceChange
}

// serviceChange holds the Service's publishNotReadyAddresses before and after the change.
type serviceChange struct{ before, after bool }

// newChange returns a plan that changes nothing yet.
func (w Workload) newChange(ctx context.Context) (*Change, error) {
	live, err := w.workload().Get(ctx)
	if err != nil {
		return nil, err
	}
	c := &Change{Workload: w, Warnings: []api.Warning{}}
	c.plan = rollout.Plan{Workload: w.workload(), Live: live, Want: live.Template, Merge: true}
	if n := rollout.Kept(live.Set); n > 0 {
		c.warn(fmt.Sprintf("its update strategy does not replace %d of its pods, so they get this change only when you delete them", n))
	}
	return c, nil
}

func (c *Change) warn(message string) {
	c.Warnings = append(c.Warnings, api.Warning{Path: c.plan.String(), Message: message})
}

// wasAttached reports whether the StatefulSet had the hook when the plan was made.
func (c *Change) wasAttached() bool {
	_, attached := readReplaced(c.plan.Live.Template)
	return attached
}

// Print returns the change as YAML documents, for users who apply it themselves.
func (c *Change) Print() (text []byte, err error) {
	var documents []rollout.Document
	last := rollout.Document{Comment: "Apply this as a strategic merge patch. It restarts the members once, one at a time."}
	switch {
	case c.bare != nil:
		documents = c.plan.Access.Documents()
		last.Content, err = c.plan.AttachPatch(c.bare, hookName)
	case c.wasAttached():
		last.Comment += fmt.Sprintf(" After the rollout, delete the Role and the RoleBinding named %s.", c.access().Meta.Name)
		last.Content, err = c.plan.DetachPatch()
	default:
		err = api.Refused("StatefulSet %s has no hook, so there is no patch to print", c)
	}
	if err != nil {
		return nil, err
	}
	if c.service != nil {
		patch, err := servicePatch(c.plan.Live.Set, c.service.after)
		if err != nil {
			return nil, err
		}
		documents = append(documents, rollout.Document{Comment: "Apply this as a strategic merge patch.", Content: patch})
	}
	return rollout.YAML(append(documents, last)...)
}

// Apply makes the change, and reports whether it restarts the members. Before a restart it has the API server check
// the new pod in a dry run. Call Confirm next.
func (c *Change) Apply(ctx context.Context) (restarted bool, err error) {
	restart, err := c.plan.Prepare(ctx)
	if err != nil {
		return false, err
	}
	if restart != nil {
		if err := c.checkRestart(restart); err != nil {
			return false, err
		}
		restart.Check, restart.Undo = rollout.Steady(), c.undo
	}
	if c.service != nil {
		c.plan.Alongside = func(ctx context.Context) error { return c.publish(ctx, c.service.after) }
	}
	restarted, err = c.plan.Apply(ctx, c.SkipTrial, func() {})
	for _, warning := range c.plan.Trial.Warnings {
		c.warn(warning)
	}
	return restarted, err
}

// checkRestart refuses a restart that could lose data or the database's quorum.
func (c *Change) checkRestart(restart *rollout.Change) error {
	set := c.plan.Live.Set
	persistent := len(set.Spec.VolumeClaimTemplates) + len(DataVolumes(&corev1.Pod{Spec: set.Spec.Template.Spec}, ""))
	if persistent == 0 && rollout.Kept(set) < *set.Spec.Replicas {
		return api.Refused("StatefulSet %s has no PVCs, so restarting its pods could lose their data; "+
			"set its updateStrategy to OnDelete first, and then retire the members one by one", c)
	}
	// If the hook is already attached, it may be what broke the member, and this change may be the repair.
	if attached := c.wasAttached(); !attached && restart.Ailing() != "" {
		return api.Refused("StatefulSet %s has a member that is down (%s), so restarting another could lose the quorum; "+
			"repair that member first",
			c, restart.Ailing())
	}
	return nil
}

// Confirm waits until the members are ready again. If they do not become ready, or if ctx ends, it restores the old
// pod template, waits until the old pods serve, and returns an error. It calls waiting whenever the reason for the
// wait changes.
func (c *Change) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	return c.plan.Confirm(ctx, timeout, waiting)
}

// undo reverts the changes that Apply made to the Service and the RBAC.
func (c *Change) undo(ctx context.Context) error {
	if c.service != nil {
		if err := c.publish(ctx, c.service.before); err != nil {
			return err
		}
	}
	if c.wasAttached() {
		return nil
	}
	_, err := c.Tidy(ctx)
	return err
}

// publish sets publishNotReadyAddresses on the StatefulSet's Service.
func (c *Change) publish(ctx context.Context, publish bool) error {
	set := c.plan.Live.Set
	patch, err := servicePatch(set, publish)
	if err == nil {
		_, err = rollout.Send(ctx, c.Cluster.CoreV1().Services(c.Namespace), set.Spec.ServiceName, patch, metav1.PatchOptions{})
	}
	return err
}

// Tidy deletes the hook's Role and RoleBinding, and reports whether it did. It leaves them in place while any pod
// still has the hook.
func (c *Change) Tidy(ctx context.Context) (bool, error) {
	pods, err := c.plan.Selected(ctx, c.plan.Live)
	if err != nil || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return Hooked(&pod) }) {
		return false, err
	}
	err = c.access().Revoke(ctx)
	return err == nil, err
}
