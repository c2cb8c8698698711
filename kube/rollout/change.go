package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

const (
	// leastPatience is the shortest time for which a new pod may be stuck before the change is rolled back. It is long
	// enough for a quota to release the old pod's share, and for the kubelet to retry an image pull.
	leastPatience = 20 * time.Second
	// leastRestoreTimeout ensures that a short timeout for the change does not cut its rollback short too.
	leastRestoreTimeout = 10 * time.Minute
)

var errEdited = errors.New("someone else has changed its pod template in the meantime")

// Change is one change of a workload's pod template, together with the old state that is needed to roll it back.
type Change struct {
	Workload
	// Check, if set, returns an error if a ready pod does not answer as the workload did before. It returns a
	// kube.Waiting error if it cannot tell yet.
	Check func(context.Context, *corev1.Pod) error
	// Undo, if set, reverts the changes to other objects. It is called after a rollback, once the old pods are back.
	Undo func(context.Context) error

	before *State
	after  *corev1.PodTemplateSpec
	// checked holds the UIDs of the pods that have passed Check.
	checked map[types.UID]bool
}

// Begin records the workload's current state, before the caller gives it the new template. The template must include
// the API server's defaults, which the caller can get from a dry run.
func (w Workload) Begin(ctx context.Context, template *corev1.PodTemplateSpec) (*Change, error) {
	before, err := w.look(ctx)
	if err != nil {
		return nil, err
	}
	return &Change{Workload: w, before: before, after: template, checked: map[types.UID]bool{}}, nil
}

// Ailing explains why a pod was already unable to start before the change, while other pods were serving. It returns ""
// if there was no such pod.
func (c *Change) Ailing() string {
	if c.before.ready == 0 || c.before.kept >= c.before.want {
		return ""
	}
	return firstStuck(c.before.pods)
}

// Confirm waits until the new pods serve as the old ones did. If they do not, or if ctx ends first, it restores the old
// template, waits until the old pods serve, and returns an error that says so.
func (c *Change) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	cause := c.await(ctx, timeout, waiting)
	outcome := api.CauseFailed
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, errEdited):
		return api.Failed("%s: %v, so Drydock leaves it alone; "+
			"if a controller applies it from git, get the patch with --print and commit it there", c, cause)
	case ctx.Err() != nil:
		outcome, cause = api.CauseCanceled, errors.New("the command was interrupted")
	case kube.IsWaiting(cause):
		cause = fmt.Errorf("no new pod became ready within --timeout %s: %w", api.Duration(timeout), cause)
	}
	waiting(fmt.Sprintf("rolling back to the old pod template: %v", cause))
	ctx = context.WithoutCancel(ctx)
	if err := c.restore(ctx, max(timeout, leastRestoreTimeout), waiting); err != nil {
		return api.NeedsAttention("the change to %s failed (%v), and the rollback has not finished: %v; for details, run %s",
			c, cause, err, c.kubectl("describe"))
	}
	now := "has its old pod template back, and serves as before"
	if c.before.ready == 0 {
		now = "has its old pod template back, though with that template it had no ready pod either"
	}
	if c.Undo != nil {
		if err := c.Undo(ctx); err != nil {
			now += fmt.Sprintf(", but reverting the changes to its RBAC or Service failed (%v)", err)
		}
	}
	return api.Errorf(outcome, "%s %s; the change was rolled back because: %v", c, now, cause)
}

// stuckError ends a wait whose reason has lasted too long. It does not wrap that reason, which would mean "keep waiting".
type stuckError struct{ reason string }

func (e *stuckError) Error() string { return e.reason }

// await waits for the new pods. It gives up before the timeout if a new pod answers differently than the old ones did,
// or if a pod stays stuck for a tenth of the timeout.
func (c *Change) await(ctx context.Context, timeout time.Duration, waiting func(string)) error {
	patience := max(timeout/10, leastPatience)
	untroubled := time.Now()
	return c.until(ctx, timeout, waiting, func(ctx context.Context, s *State) error {
		if !c.holds(s, c.after) {
			return errEdited
		}
		// A pending pod that an earlier change left unable to start has never served, so deleting it loses nothing.
		blocked := c.unblock(ctx, s, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending && stuck(pod) != "" })
		fresh, passed := c.fresh(s), len(c.checked)
		trouble := c.check(ctx, fresh)
		if len(c.checked) > passed {
			untroubled = time.Now()
		}
		if trouble == nil && s.observed {
			trouble = waitFor(s.trouble(fresh))
		}
		switch {
		case trouble == nil:
			untroubled = time.Now()
		case kube.IsWaiting(trouble) && time.Since(untroubled) > patience:
			return &stuckError{trouble.Error()}
		default:
			return trouble
		}
		return cmp.Or(blocked, waitFor(s.pending(s.want)))
	})
}

// restore puts the old template back, and waits until as many pods serve as did before the change.
func (c *Change) restore(ctx context.Context, timeout time.Duration, waiting func(string)) error {
	return c.until(ctx, timeout, waiting, func(ctx context.Context, s *State) error {
		if c.holds(s, c.after) && !equality.Semantic.DeepEqual(s.Template, c.before.Template) {
			return c.revert(ctx, s)
		}
		if !c.holds(s, c.before.Template) {
			return errEdited
		}
		if err := c.unblock(ctx, s, c.isFresh); err != nil {
			return err
		}
		if reason := s.pending(min(c.before.ready, s.want)); reason != "" {
			return waitFor(reason)
		}
		return c.check(ctx, c.fresh(s))
	})
}

func (c *Change) revert(ctx context.Context, s *State) error {
	*s.Template = *c.before.Template.DeepCopy()
	switch _, err := s.update(ctx, metav1.UpdateOptions{}); {
	case kube.Rejected(err):
		return fmt.Errorf("the API server rejected the old pod template (%w); to restore it, run %s", err, c.kubectl("rollout undo"))
	case err != nil:
		return kube.Waiting("restoring the old pod template failed, and will be retried: %v", err)
	}
	return kube.Waiting("the old pods are not back yet")
}

// holds reports whether the workload has this template. It ignores the template's annotations, so that "kubectl rollout
// restart" does not count as someone else's change.
func (c *Change) holds(s *State, template *corev1.PodTemplateSpec) bool {
	return s.meta.UID == c.before.meta.UID && equality.Semantic.DeepEqual(s.Template.Spec, template.Spec)
}

// isFresh reports whether a pod was created after the change began.
func (c *Change) isFresh(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(c.before.pods, func(old corev1.Pod) bool { return old.UID == pod.UID })
}

func (c *Change) fresh(s *State) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod corev1.Pod) bool { return !c.isFresh(&pod) })
}

// check runs Check on each pod as soon as it is ready, so that a bad rolling update is rolled back while old pods are
// still serving.
func (c *Change) check(ctx context.Context, pods []corev1.Pod) error {
	for _, pod := range pods {
		if c.Check == nil || c.checked[pod.UID] || !Ready(&pod) {
			continue
		}
		if err := c.Check(ctx, &pod); err != nil {
			return err
		}
		c.checked[pod.UID] = true
	}
	return nil
}
