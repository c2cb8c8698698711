package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

func (*Kind) checkScheduledUndo(api.AppUndoRequest) error {
	return api.BadInput("an app's undo cannot be scheduled, because it creates the objects with a person's kubeconfig")
}

func (k *Kind) planUndo(_ context.Context, r api.AppUndoRequest) (plan activities.Plan[Config, api.AppUndoReport], err error) {
	s, err := k.snapshot(r.Target, "")
	plan.Snapshot, plan.Spec, plan.Report.DryRun = s.Snapshot, s.Spec, r.DryRun
	if r.DryRun {
		plan.Locks, plan.ReadOnly = nil, true
	}
	return plan, err
}

// undoing is the state of one undo, loaded from the ledger for one activity.
type undoing struct {
	env    activities.Env
	op     *activities.Operation
	report api.AppUndoReport
}

func (a *Activities) activeUndo(ctx context.Context, id string) (*undoing, error) {
	op, err := loadActive(ctx, a.Env.Ledger, id)
	if err != nil {
		return nil, err
	}
	report, err := activities.ReportOf[api.AppUndoReport](op)
	return &undoing{env: a.Env, op: op, report: report}, err
}

// write saves the report, and fails if the operation has been canceled or has ended.
func (u *undoing) write(ctx context.Context) error {
	return whileActive(ctx, u.env.Ledger, u.op.ID, func(l *ledger.Ledger) error { return activities.SetReport(ctx, l, u.op.ID, u.report) })
}

func (u *undoing) warn(path, format string, args ...any) {
	u.report.Warnings = append(u.report.Warnings, api.Warning{Path: path, Message: fmt.Sprintf(format, args...)})
}

// AppUndoBegin finds the deletion to undo. Unless this is a dry run, it stops the deletion's timer and returns true.
func (a *Activities) AppUndoBegin(ctx context.Context, id string) (bool, error) {
	u, err := a.activeUndo(ctx, id)
	if err != nil {
		return false, err
	}
	request, err := activities.RequestOf[api.AppUndoRequest](u.op)
	if err != nil {
		return false, err
	}
	if u.report.Deletions, u.report.Others, err = chooseDeletions(ctx, a.Env.Ledger, request); err != nil {
		return false, err
	}
	if request.DryRun {
		if u.report.Running, err = runningUndo(ctx, a.Env.Ledger, u.report.Deletions[0]); err != nil {
			return false, err
		}
		return false, u.write(ctx)
	}
	for i, deletion := range u.report.Deletions {
		if err := takeSaved(ctx, a.Env.Ledger, u.op, deletion.Operation, api.AppSavedUndoing); err != nil {
			return false, err
		}
		u.report.Deletions[i].State = api.AppSavedUndoing
	}
	return true, u.write(ctx)
}

// UndoInput is what the CLI has reported to an undo.
type UndoInput struct {
	ID      string             `json:"id"`
	Outcome api.AppUndoOutcome `json:"outcome"`
}

// AppUndoEnd stores the outcome. If the app is back, it also puts back the reclaim policies and the inventory rows, and
// removes the saved objects unless they may still be wanted.
func (a *Activities) AppUndoEnd(ctx context.Context, in UndoInput) error {
	u, err := a.activeUndo(ctx, in.ID)
	if err != nil {
		return err
	}
	u.report.AppUndoObjects = in.Outcome.AppUndoObjects
	failure := in.Outcome.Failure
	if !slices.Equal(in.Outcome.Deletions, u.report.DeletionIDs()) {
		failure = "the app's deletions have changed since the plan was made"
	}
	if failure != "" {
		if err := u.write(ctx); err != nil {
			return err
		}
		return api.Failed("%s; the saved objects and the volumes are kept, and their purge stays stopped, "+
			"so fix the cause and run drydock app undo %s again", failure, u.op.Target)
	}
	wanted := in.Outcome.Differs
	for _, deletion := range u.report.Deletions {
		held, err := u.liftHolds(ctx, deletion)
		if err != nil {
			return err
		}
		wanted = wanted || held
	}
	rows, err := u.restoredRows(ctx)
	if err != nil {
		return err
	}
	// Anyone who can reach Temporal can report an outcome, so that must not do what a purge would need approval for.
	keep := wanted || u.op.Plan.Rules.Approval != nil
	err = whileActive(ctx, a.Env.Ledger, in.ID, func(l *ledger.Ledger) error {
		if keep {
			if err := u.keepSaved(ctx, l, wanted); err != nil {
				return err
			}
		}
		return errors.Join(putRows(ctx, l, rows), activities.SetReport(ctx, l, in.ID, u.report))
	})
	if err != nil || keep {
		return err
	}
	for _, deletion := range u.report.Deletions {
		if err := forgetSaved(ctx, a.Env, deletion); err != nil {
			return err
		}
	}
	return nil
}

// liftHolds puts back the reclaim policy of each held volume that has a PVC again, and reports whether any stays held.
func (u *undoing) liftHolds(ctx context.Context, deletion api.AppSaved) (held bool, err error) {
	core := u.env.Cluster.CoreV1()
	volumes, err := core.PersistentVolumes().List(ctx, saved.Selector(deletion.Operation))
	if err != nil {
		return false, fmt.Errorf("listing the held volumes: %w", err)
	}
	for _, volume := range volumes.Items {
		hold, marked := saved.HoldOf(&volume)
		if !marked {
			continue
		}
		inUse, err := u.hasLiveClaim(ctx, &volume)
		if err == nil && inUse {
			err = saved.Lift(ctx, core, &volume, hold.Policy)
		}
		if err != nil {
			return false, err
		}
		if !inUse {
			held = true
			u.warn("PersistentVolume "+volume.Name, "it is bound to no PVC, so it stays held")
		}
	}
	return held, nil
}

// hasLiveClaim asks the cluster and not the CLI, because with the policy Delete an unbound volume loses its data at once.
func (u *undoing) hasLiveClaim(ctx context.Context, volume *corev1.PersistentVolume) (bool, error) {
	ref := volume.Spec.ClaimRef
	if ref == nil || volume.Status.Phase != corev1.VolumeBound {
		return false, nil
	}
	claims, err := u.env.Cluster.CoreV1().PersistentVolumeClaims(ref.Namespace).List(ctx, kube.Named(ref.Name))
	if err != nil {
		return false, fmt.Errorf("reading the PVC of volume %s: %w", volume.Name, err)
	}
	return slices.ContainsFunc(claims.Items, func(claim corev1.PersistentVolumeClaim) bool {
		return claim.UID == ref.UID && claim.DeletionTimestamp == nil
	}), nil
}

// keepSaved leaves the saved objects to their timer again. If they are still wanted, it gives a person at least a day to act.
func (u *undoing) keepSaved(ctx context.Context, l *ledger.Ledger, wanted bool) error {
	tomorrow := time.Now().UTC().Add(24 * time.Hour)
	for _, deletion := range u.report.Deletions {
		deletion.State = api.AppSavedKept
		if wanted {
			if deletion.Until.Before(tomorrow) {
				deletion.Until = tomorrow
			}
			u.warn(deletion.Operation, "not everything is as it was saved, so the saved objects and any held volume stay until %s; "+
				"to get a saved object back, delete the one that has its name and undo again", deletion.Until.Format(time.RFC3339))
		}
		if err := putSaved(ctx, l, deletion); err != nil {
			return err
		}
	}
	return nil
}
