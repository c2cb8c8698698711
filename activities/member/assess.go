package member

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// assessment is what Kubernetes, the ledger and the database say about a member at one moment.
type assessment struct {
	kubemember.Observed
	// pod is nil if the member's pod is gone.
	pod        *corev1.Pod
	conditions Conditions
	// progress is the database's answer about a member that an operation has begun to empty. If the database could not
	// be asked, doubt holds the error instead.
	progress member.Progress
	doubt    error
}

func (a *assessment) verdict() member.Verdict { return member.Judge(a.Situation) }

// observe reads the member's state from Kubernetes and the ledger. It does not ask the database.
func (r *retirement) observe(ctx context.Context) (a *assessment, err error) {
	a = &assessment{}
	if a.pod, err = r.pod(ctx); err != nil {
		return nil, err
	}
	layout := kubemember.Layout{Container: r.Config.Container, Volume: r.Config.Volume}
	if a.pod == nil {
		a.PodDeleted, a.Terminated = true, true
	} else if a.Observed, err = kubemember.Observe(ctx, r.env.Cluster, a.pod, layout); err != nil {
		return nil, err
	}
	a.conditions, err = readConditions(ctx, r.env.Ledger, r.PodUID)
	a.Requested, a.Begun = r.Request.Guard == "", r.op != nil && a.conditions.Operation == r.op.ID
	return a, err
}

// prove calls observe, and then asks the database whether a member that was being emptied is empty now. The ledger's
// CleanedOut never counts as proof, because the member may have been given data since.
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
	a.doubt = err
	if err == nil && a.progress.Empty {
		a.Emptied, a.Standing = true, &a.conditions.Standing
	}
	return a, ctx.Err()
}

// assess gathers everything that the verdict depends on.
func (r *retirement) assess(ctx context.Context) (*assessment, error) {
	a, err := r.prove(ctx)
	if err != nil {
		return nil, err
	}
	return a, r.inspect(ctx, a)
}

// inspect asks the database about the member's role and its peers, unless the verdict is clear without that.
func (r *retirement) inspect(ctx context.Context, a *assessment) (err error) {
	if a.verdict().Action != "" {
		return nil
	}
	a.Obstacle, err = r.sharing(ctx, a)
	if err != nil || a.Obstacle != "" {
		return err
	}
	standing, err := r.site().standing(ctx, a.pod)
	if err != nil {
		a.Obstacle = "its database could not be asked: " + err.Error()
		return ctx.Err()
	}
	if standing.Role == api.MemberVoting {
		wanted, err := r.site().staffing(ctx)
		if err != nil {
			return err
		}
		standing.Vacancy = r.site().vacancy(standing, wanted)
	}
	a.Standing = &standing
	return ctx.Err()
}

// sharing returns an obstacle if another member mounts the same PVC, since deleting it would destroy that member's
// data.
func (r *retirement) sharing(ctx context.Context, a *assessment) (string, error) {
	if a.Claim == nil {
		return "", nil
	}
	others, err := r.site().list(ctx, r.Config.Selector)
	for _, other := range others {
		isClaim := func(v corev1.Volume) bool { return kubemember.ClaimName(&other, v) == a.Claim.Name }
		if other.UID != a.pod.UID && slices.ContainsFunc(other.Spec.Volumes, isClaim) {
			return fmt.Sprintf("it shares PVC %s with pod %s", a.Claim.Name, other.Name), nil
		}
	}
	return "", err
}
