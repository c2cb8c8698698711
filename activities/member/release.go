package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/activity"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// MemberRelease removes the guard's finalizer, which lets a deleted pod stop, and reports whether the member was empty.
// It deletes the PVC and the pod only if the database proves once more that the member is empty.
func (s *Activities) MemberRelease(ctx context.Context, id string) (emptied bool, err error) {
	r, err := load(ctx, s.Env, id)
	if err != nil {
		return false, err
	}
	a, err := r.assess(ctx)
	if err == nil {
		err = r.checkActive(ctx)
	}
	if err != nil {
		return false, err
	}
	repeated, err := r.repeated(ctx, a)
	v := a.verdict()
	switch {
	case err != nil:
		return false, err
	case a.Begun && a.Emptied, repeated:
		return true, r.destroy(ctx, a)
	case a.Begun && a.doubt != nil && (a.Down == "" || activity.GetInfo(ctx).Attempt < 5):
		return false, a.doubt
	case a.Begun && v.Action != api.MemberRelease && a.progress.Moving:
		return false, errors.New(cmp.Or(a.progress.Waiting, "the member is moving data again"))
	case a.Begun && (v.Action != api.MemberRelease || !a.PodDeleted):
		return false, api.Failed("%s is not proved empty, so Drydock deleted neither it nor its PVC: %s", r, v.Reason)
	case v.Action != api.MemberRelease:
		return false, r.overtaken(a)
	default:
		return false, r.releaseAsItIs(ctx, a, v)
	}
}

// repeated reports whether an earlier attempt already deleted the PVC of an emptied member, or there was none, and the
// member has stopped. The proof cannot be repeated then, and there is no data left for it to protect.
func (r *retirement) repeated(ctx context.Context, a *assessment) (bool, error) {
	over := a.Begun && a.Terminated && !a.conditions.CleanedOut.IsZero()
	if !over || r.Claim == "" {
		return over, nil
	}
	claim, err := r.env.Cluster.CoreV1().PersistentVolumeClaims(r.Config.Namespace).Get(ctx, r.Claim, metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err), kube.IgnoreNotFound(err)
	}
	return claim.UID != r.ClaimUID || claim.DeletionTimestamp != nil, nil
}

func (r *retirement) releaseAsItIs(ctx context.Context, a *assessment, v member.Verdict) error {
	if v.Warn {
		fate := "Its PVC is kept."
		if a.ClaimDeleted || a.DiesWithPod {
			fate = "Drydock deleted nothing, but its volume was already being deleted."
		}
		err := r.warn(ctx, "MemberNotEmptied", fmt.Sprintf("The member was released without moving its data, because %s. %s", v.Reason, fate))
		if err != nil {
			return err
		}
	}
	if a.pod != nil && a.PodDeleted {
		if err := kubemember.Release(ctx, r.env.Cluster, a.pod, r.Request.Target); err != nil {
			return err
		}
	}
	err := r.record(ctx, func(report *api.MemberReport, _ *Conditions) {
		report.Released, report.Next, report.Replace = a.PodDeleted, "", false
		if a.pod != nil || v.Warn {
			report.Action, report.Reason = v.Action, v.Reason
		}
	})
	if err == nil && a.Requested {
		return api.Failed("%s was not emptied: %s", r, v.Reason)
	}
	return err
}

// destroy deletes the PVC before the pod, so that the replacement pod cannot mount the old PVC.
func (r *retirement) destroy(ctx context.Context, a *assessment) error {
	core := r.env.Cluster.CoreV1()
	if r.Claim != "" {
		if err := deleted(core.PersistentVolumeClaims(r.Config.Namespace).Delete(ctx, r.Claim, byUID(r.ClaimUID))); err != nil {
			return fmt.Errorf("deleting PVC %s: %w", r.Claim, err)
		}
	}
	if err := r.record(ctx, func(report *api.MemberReport, _ *Conditions) {
		report.CleanedOut, report.ClaimDeleted = true, r.Claim != ""
	}); err != nil {
		return err
	}
	if a.pod != nil {
		// The finalizer is removed after the deletion, because the guard would put it back on a pod that is not
		// deleted.
		if err := deleted(core.Pods(r.Config.Namespace).Delete(ctx, a.pod.Name, byUID(r.PodUID))); err != nil {
			return fmt.Errorf("deleting %s: %w", r, err)
		}
		if err := kubemember.Release(ctx, r.env.Cluster, a.pod, r.Request.Target); err != nil {
			return err
		}
	}
	return r.record(ctx, func(report *api.MemberReport, _ *Conditions) { report.Released = true })
}

func byUID(uid types.UID) metav1.DeleteOptions {
	return *metav1.NewPreconditionDeleteOptions(string(uid))
}

// deleted treats a conflict as success. It means that the UID precondition failed, so the object is gone and another
// has its name.
func deleted(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return kube.IgnoreNotFound(err)
}
