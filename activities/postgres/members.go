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

// readyTimeout returns how long the members may take to serve the restored data. The default is ten minutes plus, for
// each standby, the time that restoring the files took, because a standby has as much to copy. An undo restores no
// files, so it allows for copying 20 MB a second.
func readyTimeout(op *activities.Operation, s spec) api.Duration {
	standbys := max(len(s.Standbys), int(s.Config.Replicas)-1)
	each := summary(op).Took.Restore.Std()
	if s.Options.Undo != nil {
		each = time.Duration(summary(op).NeededBytes/20e6) * time.Second
	}
	cloning := time.Duration(standbys) * each
	return cmp.Or(s.Config.ReadyTimeout, api.Duration(10*time.Minute+cloning.Round(time.Minute)))
}

// lastLook returns the minimum time for the later steps of the wait. Without it, a step that starts near the deadline
// would fail on a single observation.
func lastLook(timeout api.Duration) time.Duration { return min(timeout.Std(), 30*time.Second) }

// PostgresAwaitMembers waits until Kubernetes and Patroni say that every member is up. It returns the child operations
// that then check the members' data directories.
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
			`the StatefulSet has no replicas, so nothing serves the restored data yet; `+
				`run "kubectl scale statefulset %s --namespace %s --replicas 1"`,
			site.set.Name, site.set.Namespace))
	}
	var parts []Part
	for _, part := range servingParts(op, s) {
		claim := site.claims.named(part.Request.Claim)
		running := slices.ContainsFunc(site.members(site.pods), func(pod corev1.Pod) bool { return mounts(&pod, part.Request.Claim) })
		switch {
		case part.Request.Task == taskArchived:
			parts = append(parts, part)
		case claim == nil || !running:
		case site.mountable(claim):
			parts = append(parts, part)
		case s.Config.Patroni == nil && site.container.ReadinessProbe == nil:
			err = errors.Join(err, a.warn(ctx, op, claim.Name,
				"the member's container runs, but whether its server is ready is unknown: it has no readiness probe, "+
					"and its PVC cannot be mounted by a second pod to check"))
		}
	}
	return parts, err
}

// PostgresServed fails unless every child operation found a ready server. It then records that the target serves the
// restored data.
func (a *Activities) PostgresServed(ctx context.Context, in Ended) error {
	l := a.Kind.Env.Ledger
	op, s, err := a.load(ctx, in.ID)
	if err != nil {
		return err
	}
	for _, part := range in.Parts {
		// After "drydock recover" has taken the operation over, the earlier workflow's children may still be running. A
		// plain error makes Temporal retry this activity.
		row, err := l.Get(ctx, part.ID)
		if err == nil && row.Phase != ledger.Finished && row.Attention == nil {
			return fmt.Errorf("child operation %s, which checks a member's server, is still running", part.ID)
		}
		result, err := partResult[struct{}](ctx, l, part)
		if err != nil {
			return err
		}
		if result.Err() != nil {
			return partFailed(op, s, part, result.Err())
		}
	}
	// The children read postmaster.pid, which a crashed server leaves unchanged, so the pods are checked once more.
	if _, err := a.awaitMembers(ctx, op, s, lastLook(readyTimeout(op, s))); err != nil {
		return err
	}
	return recordState(ctx, l, op, s, api.PostgresBootstrapped, "")
}

// awaitMembers loops inside the activity because it follows a watch on the pods, whose events would only bloat the
// history.
func (a *Activities) awaitMembers(ctx context.Context, op *activities.Operation, s spec, timeout time.Duration) (site site, err error) {
	pods := a.Kind.Env.Cluster.CoreV1().Pods(s.Config.Namespace)
	err = activities.Until(ctx, timeout, func(ctx context.Context) (err error) {
		site, err = a.Kind.survey(ctx, s.Config, false)
		if err == nil {
			err = site.checkUp(ctx, summary(op))
		}
		if err != nil {
			// An error from the API server also counts against the timeout, so that the wait always ends.
			return kube.Waiting("%v", err)
		}
		return nil
	}, kube.Watching(pods, metav1.ListOptions{}))
	if kube.IsWaiting(err) && ctx.Err() == nil {
		return site, notServed(op, s, err)
	}
	return site, err
}

func partFailed(op *activities.Operation, s spec, part Part, why error) error {
	if part.Request.Task == taskArchived {
		return api.Failed("the database serves its old data again, but its backups were not seen to lead to it: %v", why)
	}
	return notServed(op, s, why)
}

func notServed(op *activities.Operation, s spec, why error) error {
	keep := ""
	if s.Options.KeepOld > 0 {
		keep = fmt.Sprintf(`. To stop the old data from being discarded when keepOld has passed, `+
			`run "temporal workflow signal --workflow-id %s --name cancel"`, api.ShellWord(activities.ChildID(op.ID, "expire")))
	}
	return api.Failed("the restored data is in place, but StatefulSet %s/%s was not seen to serve it within %s: %v. "+
		"Its pods keep trying to start; if they only need longer, raise the target's readyTimeout%s",
		s.Config.Namespace, s.Config.StatefulSet, readyTimeout(op, s), why, keep)
}

// checkUp returns nil if every member is up on the restored database, and otherwise says what is missing.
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
			// A pod that cannot start is a more useful explanation than Patroni's missing status.
			return cmp.Or(firstStuck(members), err)
		}
	}
	for _, pod := range members {
		if !isReady(&pod) {
			return cmp.Or(firstStuck(members), fmt.Errorf(`pod %s is not ready; see "kubectl logs --namespace %s %[1]s"`, pod.Name, pod.Namespace))
		}
	}
	if len(members) < int(*s.set.Spec.Replicas) {
		return fmt.Errorf(`the StatefulSet has only %d of %d pods; see "kubectl describe statefulset --namespace %s %s"`,
			len(members), *s.set.Spec.Replicas, s.set.Namespace, s.set.Name)
	}
	return nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// firstStuck returns an error about the first pod that cannot be scheduled or has a waiting container, or nil.
func firstStuck(pods []corev1.Pod) error {
	for _, pod := range pods {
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

// servingParts returns a child operation for each data directory that may need checking. With Patroni that is only the
// first member's, because Patroni reports the state of its standbys. An undo also checks the archive.
func servingParts(op *activities.Operation, s spec) []Part {
	parts := appendParts(nil, op, taskServing, s.Options.Claim)
	if s.Config.Patroni == nil {
		parts = appendParts(parts, op, taskServing, s.Standbys...)
	}
	if s.Options.Undo != nil && summary(op).Backup != "" {
		parts = appendParts(parts, op, taskArchived, "")
	}
	return parts
}

// servingWait returns what is left of readyTimeout, which began to run when the target's state last changed.
func (k *Kind) servingWait(ctx context.Context, parent *activities.Operation, s spec) (api.Duration, error) {
	state, err := stateOf(ctx, k.Env.Ledger, parent.Target)
	if err != nil {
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
