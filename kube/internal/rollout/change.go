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
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

const (
	// leastPatience lets a quota free the old pod's share, and the kubelet try a pull a second time.
	leastPatience = 20 * time.Second
	// leastRestoreTimeout keeps a short time-out for the change from cutting the way back short too.
	leastRestoreTimeout = 10 * time.Minute
)

var errEdited = errors.New("someone else has changed its pod template meanwhile")

// Change is one change of a workload's pod template, with what it takes to undo it.
type Change struct {
	Workload
	// Check, if set, says whether a ready pod answers as the workload did before. It returns kube.Waiting
	// if it cannot tell yet.
	Check func(context.Context, *corev1.Pod) error
	// Undo, if set, takes back what was changed beside the template, once the old pods are back.
	Undo func(context.Context) error

	before *state
	after  *corev1.PodTemplateSpec
	// checked has the pods that have passed Check.
	checked map[types.UID]bool
}

// Begin notes how the workload is now, before the caller gives it this template. The template must be
// as the API server stores it, which a dry run shows.
func (w Workload) Begin(ctx context.Context, template *corev1.PodTemplateSpec) (*Change, error) {
	before, err := w.look(ctx)
	if err != nil {
		return nil, err
	}
	return &Change{Workload: w, before: before, after: template, checked: map[types.UID]bool{}}, nil
}

// Ailing says why a pod could not start before the change while others served, or returns "".
func (c *Change) Ailing() string {
	if c.before.ready == 0 || c.before.kept >= c.before.want {
		return ""
	}
	return firstStuck(c.before.pods)
}

// Write runs the request that changes the template, unless ctx has ended. Nothing interrupts the request,
// because it would then be unknown whether there is a change to take back.
func Write(ctx context.Context, request func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookTimeout)
	defer cancel()
	return request(ctx)
}

// Confirm waits until the new pods serve as the old ones did. If they do not, or if ctx ends first, it puts
// the old template back, waits until that serves, and returns an error that says so.
func (c *Change) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	cause := c.await(ctx, timeout, waiting)
	outcome := api.CauseFailed
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, errEdited):
		return api.Failed("%s: %v, so it is left as it is; if a controller applies it from git, put the change there with --print", c, cause)
	case ctx.Err() != nil:
		outcome, cause = api.CauseCanceled, errors.New("interrupted")
	case kube.IsWaiting(cause):
		cause = fmt.Errorf("no new pod became ready within --timeout %s: %w", api.Duration(timeout), cause)
	}
	waiting(fmt.Sprintf("putting the old pod template back: %v", cause))
	ctx = context.WithoutCancel(ctx)
	if err := c.restore(ctx, max(timeout, leastRestoreTimeout), waiting); err != nil {
		return api.NeedsAttention("the change of %s went wrong (%v), and it does not serve as before yet: %v; see %s", c, cause, err, c.kubectl("describe"))
	}
	now := "has its old pod template back, and serves as before"
	if c.before.ready == 0 {
		now = "has its old pod template back, with which it had no ready pod either"
	}
	if c.Undo != nil {
		if err := c.Undo(ctx); err != nil {
			now += fmt.Sprintf(", but tidying up failed (%v)", err)
		}
	}
	return api.Errorf(outcome, "%s %s; the change was taken back because: %v", c, now, cause)
}

// await gives up before the time-out if a new pod answers differently, or if trouble lasts for a tenth of it.
func (c *Change) await(ctx context.Context, timeout time.Duration, waiting func(string)) error {
	patience := max(timeout/10, leastPatience)
	untroubled := time.Now()
	return c.until(ctx, timeout, waiting, func(ctx context.Context, s *state) error {
		if !c.holds(s, c.after) {
			return errEdited
		}
		// A pod that an earlier change left unable to start has never served, so nothing is lost with it.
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
			return errors.New(trouble.Error())
		default:
			return trouble
		}
		return cmp.Or(blocked, waitFor(s.pending(s.want)))
	})
}

// restore puts the old template back, and waits until as many pods serve as did before.
func (c *Change) restore(ctx context.Context, timeout time.Duration, waiting func(string)) error {
	return c.until(ctx, timeout, waiting, func(ctx context.Context, s *state) error {
		if c.holds(s, c.after) && !equality.Semantic.DeepEqual(s.template, c.before.template) {
			return c.revert(ctx, s)
		}
		if !c.holds(s, c.before.template) {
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

func (c *Change) revert(ctx context.Context, s *state) error {
	*s.template = *c.before.template.DeepCopy()
	switch err := s.save(ctx); {
	case kube.Rejected(err):
		return fmt.Errorf("the old template was rejected (%w); %s puts it back", err, c.kubectl("rollout undo"))
	case err != nil:
		return kube.Waiting("the old template is not back: %v", err)
	}
	return kube.Waiting("the old pods are not back yet")
}

// holds ignores the template's annotations, so that "kubectl rollout restart" does not count as another change.
func (c *Change) holds(s *state, template *corev1.PodTemplateSpec) bool {
	return s.meta.UID == c.before.meta.UID && equality.Semantic.DeepEqual(s.template.Spec, template.Spec)
}

// isFresh reports whether a pod was created after the change began.
func (c *Change) isFresh(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(c.before.pods, func(old corev1.Pod) bool { return old.UID == pod.UID })
}

func (c *Change) fresh(s *state) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod corev1.Pod) bool { return !c.isFresh(&pod) })
}

// check asks each pod as soon as it is ready, so that a rolling update is taken back while old pods still serve.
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
