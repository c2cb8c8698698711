package members

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/member"
	pods "github.com/drydock-ops/drydock/kube/members"
)

// assessment is one look at a member.
type assessment struct {
	pods.Observed
	// pod is nil if it is gone.
	pod        *corev1.Pod
	conditions Conditions
	// progress is known if the member has conditions, unless there is a doubt.
	progress member.Progress
	doubt    error
}

func (a *assessment) verdict() member.Verdict { return member.Judge(a.Situation) }

// observe asks Kubernetes and the ledger, but not the database.
func (r *retirement) observe(ctx context.Context) (a *assessment, err error) {
	a = &assessment{}
	if a.pod, err = r.pod(ctx); err != nil {
		return nil, err
	}
	if a.pod == nil {
		a.PodDeleted, a.Terminated = true, true
	} else if a.Observed, err = pods.Observe(ctx, r.env.Cluster, a.pod, pods.Layout{Container: r.Config.Container, Volume: r.Config.Volume}); err != nil {
		return nil, err
	}
	a.conditions, err = readConditions(ctx, r.env.Ledger, r.PodUID)
	a.Requested, a.Begun = r.Request.Guard == "", r.op != nil && a.conditions.Operation == r.op.ID
	return a, err
}

// prove observes, and asks the database how far a member that was being emptied has come. The ledger's
// CleanedOut is never taken for the proof: the member may have been given data since.
func (r *retirement) prove(ctx context.Context) (*assessment, error) {
	a, err := r.observe(ctx)
	if err != nil || a.pod == nil || a.conditions.Operation == "" || a.Loss() == "" || a.WorkloadDeleted {
		return a, err
	}
	var move string
	if a.Begun {
		move = a.conditions.Move
	}
	backend, err := r.site().backend(ctx, a.pod)
	if err == nil {
		a.progress, err = backend.Check(ctx, a.conditions.Standing.Identity, move)
	}
	if a.doubt = err; err == nil && a.progress.Empty {
		a.Emptied, a.Standing = true, &a.conditions.Standing
	}
	return a, ctx.Err()
}

// assess learns all that the verdict depends on.
func (r *retirement) assess(ctx context.Context) (*assessment, error) {
	a, err := r.prove(ctx)
	if err != nil {
		return nil, err
	}
	return a, r.inspect(ctx, a)
}

// inspect asks the database for the member's standing, if the verdict needs that.
func (r *retirement) inspect(ctx context.Context, a *assessment) (err error) {
	if a.verdict().Action != "" {
		return nil
	}
	if a.Obstacle, err = r.sharing(ctx, a); err != nil || a.Obstacle != "" {
		return err
	}
	var standing member.Standing
	backend, err := r.site().backend(ctx, a.pod)
	if err == nil {
		standing, err = backend.Inspect(ctx)
	}
	if err != nil {
		a.Obstacle = "its database could not be asked: " + err.Error()
	} else {
		a.Standing = &standing
	}
	return ctx.Err()
}

// sharing objects to a claim that has more on it than this member's data.
func (r *retirement) sharing(ctx context.Context, a *assessment) (string, error) {
	if a.Claim == nil {
		return "", nil
	}
	others, err := r.site().list(ctx, r.Config.Selector)
	for _, other := range others {
		if other.UID != a.pod.UID && slices.ContainsFunc(other.Spec.Volumes, func(v corev1.Volume) bool { return pods.ClaimName(&other, v) == a.Claim.Name }) {
			return fmt.Sprintf("it shares claim %s with pod %s", a.Claim.Name, other.Name), nil
		}
	}
	return "", err
}
