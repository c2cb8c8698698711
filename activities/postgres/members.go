package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// readyTimeout is how long the members may take to serve. By default, each standby gets the time that
// restoring the files took on top of ten minutes, since it has as much to copy.
func readyTimeout(op *activities.Operation, s spec) api.Duration {
	standbys := max(len(s.Standbys), int(s.Config.Replicas)-1)
	cloning := time.Duration(standbys) * summary(op).Took.Restore.Std()
	return cmp.Or(s.Config.ReadyTimeout, api.Duration(10*time.Minute+cloning.Round(time.Minute)))
}

// lastLook is the least time that a later step of the wait gets, so that it is never decided by one reading.
func lastLook(timeout api.Duration) time.Duration { return min(timeout.Std(), 30*time.Second) }

// PostgresAwaitMembers waits until Kubernetes and Patroni say that every member is up. It returns the
// parts that then look at the members' data directories.
func (a *Activities) PostgresAwaitMembers(ctx context.Context, id string) ([]Part, error) {
	op, s, err := a.load(ctx, id)
	if err != nil {
		return nil, err
	}
	site, err := a.awaitMembers(ctx, op, s, activities.Remaining(ctx, readyTimeout(op, s)))
	if err != nil {
		return nil, err
	}
	if *site.set.Spec.Replicas == 0 {
		return nil, a.warn(ctx, op, site.set.Name, fmt.Sprintf(
			`the StatefulSet has no replicas, so nothing serves the restored data yet; run "kubectl scale statefulset %s --namespace %s --replicas 1"`,
			site.set.Name, site.set.Namespace))
	}
	var parts []Part
	for _, part := range servingParts(op, s) {
		claim := site.claims.named(part.Request.Claim)
		running := slices.ContainsFunc(site.members(site.pods), func(pod corev1.Pod) bool { return mounts(&pod, part.Request.Claim) })
		switch {
		case claim == nil || !running:
		case site.mountable(claim):
			parts = append(parts, part)
		case s.Config.Patroni == nil && site.container.ReadinessProbe == nil:
			err = errors.Join(err, a.warn(ctx, op, claim.Name,
				"the member's container runs, but whether its server is ready is unknown: it has no readiness probe, and its claim cannot be mounted beside it"))
		}
	}
	return parts, err
}

// PostgresServed judges those parts, and records that the target serves the restored data.
func (a *Activities) PostgresServed(ctx context.Context, in Ended) error {
	l := a.Kind.Env.Ledger
	op, s, err := a.load(ctx, in.ID)
	if err != nil {
		return err
	}
	for _, part := range in.Parts {
		// A workflow that has taken this operation over finds the parts of the earlier one still running.
		if row, err := l.Get(ctx, part.ID); err == nil && row.Phase != ledger.Finished && row.Attention == nil {
			return fmt.Errorf("operation %s has not ended", part.ID)
		}
		result, err := partResult[struct{}](ctx, l, part)
		if err != nil {
			return err
		}
		if result.Err() != nil {
			return notServed(op, s, result.Err())
		}
	}
	// A server that has crashed since leaves its lock file as it was.
	if _, err := a.awaitMembers(ctx, op, s, lastLook(readyTimeout(op, s))); err != nil {
		return err
	}
	return recordState(ctx, l, op, s, api.PostgresBootstrapped, "")
}

func (a *Activities) awaitMembers(ctx context.Context, op *activities.Operation, s spec, timeout time.Duration) (site site, err error) {
	pods := a.Kind.Env.Cluster.CoreV1().Pods(s.Config.Namespace)
	err = activities.Until(ctx, timeout, func(ctx context.Context) (err error) {
		if site, err = a.Kind.survey(ctx, s.Config); err == nil {
			err = site.checkUp(ctx, summary(op))
		}
		if err != nil {
			// Not being able to look counts against the time too.
			return kube.Waiting("%v", err)
		}
		return nil
	}, kube.Watching(pods, metav1.ListOptions{}))
	if kube.IsWaiting(err) && ctx.Err() == nil {
		return site, notServed(op, s, err)
	}
	return site, err
}

func notServed(op *activities.Operation, s spec, why error) error {
	keep := ""
	if s.Options.KeepOld > 0 {
		keep = fmt.Sprintf(`. To keep the old data past its time, run "temporal workflow signal --workflow-id %s --name cancel"`, api.ShellWord(ChildID(op.ID, "expire")))
	}
	return api.Failed("the restored data is in place, but StatefulSet %s/%s was not seen to serve it within %s: %v. "+
		"Its members are left to start; if they only need longer, raise the target's readyTimeout%s",
		s.Config.Namespace, s.Config.StatefulSet, readyTimeout(op, s), why, keep)
}

// checkUp returns why not every member is up on the restored database, or nil.
func (s site) checkUp(ctx context.Context, restored api.PostgresRestoreReport) error {
	if *s.set.Spec.Replicas == 0 {
		return nil
	}
	members := slices.DeleteFunc(s.members(s.pods), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if s.config.Patroni != nil {
		state, err := s.patroniState(ctx)
		if err != nil {
			return err
		}
		if err := state.Serves(members, restored.SystemID, cmp.Or(restored.Reached, &api.PostgresReached{}).NewTimeline); err != nil {
			// A pod that does not start explains Patroni's silence.
			return cmp.Or(firstStuck(members), err)
		}
	}
	for i := range members {
		if pod := &members[i]; !isReady(pod) {
			return cmp.Or(firstStuck(members), fmt.Errorf(`pod %s is not ready; see "kubectl logs --namespace %s %[1]s"`, pod.Name, pod.Namespace))
		}
	}
	if len(members) < int(*s.set.Spec.Replicas) {
		return fmt.Errorf(`it has %d of %d pods; see "kubectl describe statefulset --namespace %s %s"`, len(members), *s.set.Spec.Replicas, s.set.Namespace, s.set.Name)
	}
	return nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// firstStuck names a pod that cannot be scheduled or has a container that does not run, or returns nil.
func firstStuck(pods []corev1.Pod) error {
	for i := range pods {
		pod := &pods[i]
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
				return fmt.Errorf("pod %s is not scheduled: %s", pod.Name, c.Message)
			}
		}
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := c.State.Waiting; waiting != nil {
				return fmt.Errorf(`container %s of pod %s is not running (%s); see "kubectl logs --namespace %s %[2]s --container %[1]s"`,
					c.Name, pod.Name, waiting.Reason, pod.Namespace)
			}
		}
	}
	return nil
}

// servingParts has a part for each data directory that could need a look. Patroni vouches for its standbys itself.
func servingParts(op *activities.Operation, s spec) []Part {
	if s.Config.Patroni != nil {
		return appendParts(nil, op, taskServing, s.Options.Claim)
	}
	return appendParts(nil, op, taskServing, append([]string{s.Options.Claim}, s.Standbys...)...)
}

// servingWait is what is left of the members' time, which began when the target's state last changed.
func (k *Kind) servingWait(ctx context.Context, parent *activities.Operation, s spec) (api.Duration, error) {
	state, err := states(k.Env.Ledger).Get(ctx, parent.Target)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return 0, err
	}
	timeout := readyTimeout(parent, s)
	return api.Duration(max(timeout.Std()-time.Since(state.Since), lastLook(timeout))), nil
}

func (a *Activities) warn(ctx context.Context, op *activities.Operation, path, message string) error {
	op, _, err := a.load(ctx, op.ID)
	if err != nil {
		return err
	}
	return amend(ctx, a.Kind.Env.Ledger, op, func(report *api.PostgresRestoreReport) {
		addWarnings(report, api.Warning{Path: path, Message: message})
	})
}
