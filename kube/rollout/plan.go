package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Plan describes how to attach or detach a container. To carry it out, call Prepare, Apply and Confirm in that order.
type Plan struct {
	Workload
	// Live is the workload as it was when the plan was made, and Want is the pod template that it should get.
	Live *State
	Want *corev1.PodTemplateSpec
	// Merge sends the change as a strategic merge patch, which preserves fields that this program does not know.
	// Otherwise it is sent as an update. A change of environment variables needs an update, because a patch
	// cannot address a list in which a name occurs twice.
	Merge bool
	// Access, if set, is the RBAC that the attached container needs. Apply creates it before the new pods start.
	Access *Access
	// Alongside, if set, changes other objects. Apply calls it after the dry runs, and before the new pods start.
	Alongside func(context.Context) error
	// Remedy, if set, tells the user what to do if the API server rejects the new pod.
	Remedy string

	// Admitted is Want with the API server's defaults. Prepare sets it.
	Admitted *corev1.PodTemplateSpec
	// Trial is the result of the dry run of the new pod. Apply sets it.
	Trial Trial

	// restart is nil if the plan leaves the pod template as it is.
	restart *Change
	applied bool
}

// Prepare submits the new template as a dry run, to learn whether it restarts the pods. If it does, Prepare returns
// the coming change, on which the caller may set Check and Undo. Otherwise it returns nil.
func (p *Plan) Prepare(ctx context.Context) (restart *Change, err error) {
	p.Admitted, p.restart = p.Want, nil
	if p.isLive(p.Want) {
		return nil, nil
	}
	p.Admitted, err = p.write(ctx, metav1.DryRunAll)
	if err != nil || p.isLive(p.Admitted) {
		return nil, err
	}
	p.restart, err = p.Begin(ctx, p.Admitted)
	return p.restart, err
}

func (p *Plan) isLive(template *corev1.PodTemplateSpec) bool {
	return equality.Semantic.DeepEqual(template, p.Live.Template)
}

// Apply tries the new pod in a dry run, creates the RBAC, calls announce, and changes the pod template. It reports
// whether the pods restart. If the template needs no change, it only repairs the RBAC and calls Alongside.
func (p *Plan) Apply(ctx context.Context, skipTrial bool, announce func()) (restarted bool, err error) {
	restarts := p.restart != nil
	if restarts && !skipTrial {
		p.Trial, err = p.restart.Try(ctx, cmp.Or(p.Remedy, "change the rule that rejects the pod, and run this command again"))
		if err != nil {
			return false, err
		}
	}
	if p.Access != nil {
		if err := p.Access.grant(ctx); err != nil {
			return false, err
		}
	}
	if p.Alongside != nil {
		if err := p.Alongside(ctx); err != nil {
			return false, err
		}
	}
	if err := ctx.Err(); err != nil || !restarts {
		return false, err
	}
	announce()
	// Ctrl-C must not interrupt the request, or it would be unknown whether there is a change to roll back.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookTimeout)
	defer cancel()
	_, err = p.write(ctx)
	p.applied = err == nil
	return p.applied, err
}

// Confirm waits for the rollout. If Apply changed the template and the new pods do not serve, or ctx ends first,
// Confirm rolls the change back and returns an error. It calls waiting whenever the reason for the wait changes.
func (p *Plan) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	if !p.applied {
		return p.Await(ctx, timeout, waiting)
	}
	return p.restart.Confirm(ctx, timeout, waiting)
}

// write gives the workload the wanted template, unless someone has changed the template since the plan was made.
// It returns the template as the API server stores it.
func (p *Plan) write(ctx context.Context, dryRun ...string) (*corev1.PodTemplateSpec, error) {
	var written *State
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := p.Get(ctx)
		switch {
		case err != nil:
		case live.meta.UID != p.Live.meta.UID || !p.isLive(live.Template):
			err = errors.New("someone else changed its pod template in the meantime; run this command again")
		case live.paused:
			err = api.Refused("its rollouts are paused; run %s first", p.kubectl("rollout resume"))
		case p.Merge:
			written, err = p.merge(ctx, live, dryRun)
		default:
			*live.Template = *p.Want
			written, err = live.update(ctx, metav1.UpdateOptions{DryRun: dryRun})
		}
		return err
	})
	if err != nil {
		return nil, RefuseRejected(fmt.Errorf("updating %s: %w", p, err))
	}
	return written.Template, nil
}

func (p *Plan) merge(ctx context.Context, live *State, dryRun []string) (*State, error) {
	patch, err := p.diff(live.Template, live.meta.ResourceVersion)
	if err != nil {
		return nil, err
	}
	return live.patch(ctx, patch, metav1.PatchOptions{DryRun: dryRun})
}

// RefuseRejected turns an error from the API server into a refusal if a retry would get the same answer.
func RefuseRejected(err error) error {
	if kube.Rejected(err) {
		return api.Refused("%v", err)
	}
	return err
}
