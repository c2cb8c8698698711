package members

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/internal/rollout"
)

// Change is a plan to attach or to detach the hook.
type Change struct {
	Workload
	// Apply may add to the Warnings.
	Warnings []api.Warning
	// SkipTrial keeps Apply from trying the new pod against the API server first.
	SkipTrial bool

	set                 *appsv1.StatefulSet
	role                *rbacv1.Role
	binding             *rbacv1.RoleBinding
	patch, servicePatch tree
	// published is the Service's publishNotReadyAddresses before its patch.
	published bool
	// restart is nil until the pod template has been changed.
	restart *rollout.Change
}

func (w Workload) change(set *appsv1.StatefulSet) *Change {
	c := &Change{Workload: w, set: set, Warnings: []api.Warning{}}
	if n := rollout.Kept(set); n > 0 {
		c.warn(fmt.Sprintf("its update strategy leaves %d pods as they are until you delete them", n))
	}
	return c
}

func (c *Change) warn(message string) {
	c.Warnings = append(c.Warnings, api.Warning{Path: "StatefulSet " + c.String(), Message: message})
}

// Print returns the change as YAML documents, for those who apply it themselves.
func (c *Change) Print() ([]byte, error) {
	if c.patch == nil {
		return nil, api.Refused("StatefulSet %s has no hook", c)
	}
	var texts [][]byte
	for _, d := range []struct {
		wanted  bool
		comment string
		content any
	}{
		{c.role != nil, "Apply this Role.", c.role},
		{c.role != nil, "Apply this RoleBinding.", c.binding},
		{c.servicePatch != nil, "Apply this as a strategic merge patch.", c.servicePatch},
		{true, "Apply this as a strategic merge patch. It restarts the members once, one at a time.", c.patch},
	} {
		text, err := yaml.Marshal(d.content)
		if err != nil {
			return nil, err
		}
		if d.wanted {
			texts = append(texts, append([]byte("# "+d.comment+"\n"), text...))
		}
	}
	text := bytes.Join(texts, []byte("---\n"))
	if c.role == nil {
		text = fmt.Appendf(text, "# After the rollout, delete the Role and the RoleBinding %s.\n", roleName(c.Name))
	}
	return text, nil
}

// Apply makes the change, and reports whether that restarts the members. If so, it tries the new pod first.
// Call Confirm next.
func (c *Change) Apply(ctx context.Context) (restarted bool, err error) {
	restart, err := c.prepare(ctx)
	if err != nil {
		return false, err
	}
	if c.role != nil {
		if err := put(ctx, c.Cluster.RbacV1().Roles(c.Namespace), c.role); err != nil {
			return false, err
		}
		if err := put(ctx, c.Cluster.RbacV1().RoleBindings(c.Namespace), c.binding); err != nil {
			return false, err
		}
	}
	if c.servicePatch != nil {
		if err := c.patchService(ctx, c.servicePatch); err != nil {
			return false, err
		}
	}
	if restart == nil {
		return false, nil
	}
	err = rollout.Write(ctx, func(ctx context.Context) error {
		_, err := c.patchSet(ctx)
		return err
	})
	if err != nil {
		return false, err
	}
	c.restart = restart
	return true, nil
}

// prepare refuses a restart that would do harm. It returns nil if the template stays as it is.
func (c *Change) prepare(ctx context.Context) (*rollout.Change, error) {
	if c.patch == nil {
		return nil, nil
	}
	admitted, err := c.patchSet(ctx, metav1.DryRunAll)
	if err != nil || admitted.Generation == c.set.Generation {
		return nil, err
	}
	if c.losesData() {
		return nil, api.Refused("StatefulSet %s has no claims, so restarting its pods could lose their data; "+
			"set its updateStrategy to OnDelete first, and then retire them one by one", c)
	}
	restart, err := c.workload().Begin(ctx, &admitted.Spec.Template)
	if err != nil {
		return nil, err
	}
	// With the hook already there, this change may be what mends the member.
	if _, attached := readReplaced(c.set); !attached && restart.Ailing() != "" {
		return nil, api.Refused("StatefulSet %s has a member that is down (%s), so restarting another could cost the quorum; mend that member first",
			c, restart.Ailing())
	}
	restart.Check, restart.Undo = rollout.Steady(), c.undo
	if c.SkipTrial {
		return restart, nil
	}
	remedy := "change that rule first"
	if c.role != nil {
		remedy = "if the resources of the hook's init container are the cause, set them with --requests and --limits"
	}
	trial, err := restart.Try(ctx, remedy)
	for _, warning := range trial.Warnings {
		c.warn(warning)
	}
	return restart, err
}

// Confirm waits until the members are ready again. If they do not get there, or if ctx ends, it puts the old
// template back, waits until that serves, and returns an error. It calls waiting whenever the reason for a wait changes.
func (c *Change) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	if c.restart == nil {
		return c.AwaitRollout(ctx, timeout, waiting)
	}
	return c.restart.Confirm(ctx, timeout, waiting)
}

// undo takes back what Apply changed beside the template.
func (c *Change) undo(ctx context.Context) error {
	if c.servicePatch != nil {
		if err := c.patchService(ctx, servicePatch(c.set, c.published)); err != nil {
			return err
		}
	}
	if _, attached := readReplaced(c.set); attached {
		return nil
	}
	_, err := c.Tidy(ctx)
	return err
}

func (c *Change) patchService(ctx context.Context, content tree) error {
	_, err := patch(ctx, c.Cluster.CoreV1().Services(c.Namespace), c.set.Spec.ServiceName, content)
	return err
}

func (c *Change) losesData() bool {
	inTemplate := DataVolumes(&corev1.Pod{Spec: c.set.Spec.Template.Spec}, "")
	return len(c.set.Spec.VolumeClaimTemplates)+len(inTemplate) == 0 && rollout.Kept(c.set) < *c.set.Spec.Replicas
}

func (c *Change) patchSet(ctx context.Context, dryRun ...string) (*appsv1.StatefulSet, error) {
	return patch(ctx, c.Cluster.AppsV1().StatefulSets(c.Namespace), c.Name, c.patch, dryRun...)
}

// Tidy deletes the hook's permissions, and reports whether it did: it leaves them while a pod has the hook.
func (c *Change) Tidy(ctx context.Context) (bool, error) {
	pods, err := c.Cluster.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(c.set.Spec.Selector)})
	if err != nil {
		return false, fmt.Errorf("listing the pods of StatefulSet %s: %w", c, err)
	}
	for _, pod := range pods.Items {
		if Hooked(&pod) {
			return false, nil
		}
	}
	if err := remove(ctx, c.Cluster.RbacV1().RoleBindings(c.Namespace), roleName(c.Name)); err != nil {
		return false, err
	}
	return true, remove(ctx, c.Cluster.RbacV1().Roles(c.Namespace), roleName(c.Name))
}

type objects[T metav1.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

func patch[T metav1.Object](ctx context.Context, client objects[T], name string, content tree, dryRun ...string) (object T, err error) {
	data, err := json.Marshal(content)
	if err == nil {
		object, err = client.Patch(ctx, name, types.StrategicMergePatchType, data, metav1.PatchOptions{DryRun: dryRun})
	}
	if kube.Rejected(err) && dryRun != nil {
		err = api.Refused("%v", err)
	}
	return object, err
}

// put creates an object, or replaces the one of its name if that is the hook's.
func put[T metav1.Object](ctx context.Context, client objects[T], object T) error {
	live, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, object, metav1.CreateOptions{})
	case err == nil && live.GetLabels()[labelComponent] != component:
		return api.Refused("a Role or RoleBinding %s exists and is not the hook's; rename it", object.GetName())
	case err == nil:
		_, err = client.Update(ctx, object, metav1.UpdateOptions{})
	}
	return err
}

// remove deletes the object of this name if it is the hook's.
func remove[T metav1.Object](ctx context.Context, client objects[T], name string) error {
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if err == nil && live.GetLabels()[labelComponent] == component {
		err = client.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(live.GetUID())))
	}
	return kube.IgnoreNotFound(err)
}
