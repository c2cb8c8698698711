package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

// keep saves the objects and holds the volumes that the wave would otherwise take for good.
func (w *wave) keep(ctx context.Context) error {
	if !w.report.Undo.Possible() {
		return nil
	}
	progress(ctx, w.phase("saving"), 0, 0, "")
	err := w.save(ctx)
	if err == nil {
		err = w.holdVolumes(ctx, func(heldBy string) bool { return heldBy == "" })
	}
	return err
}

// cannotKeep is the error of a deletion that could not be undone if it went on.
func (w *wave) cannotKeep(why string) error {
	if w.grant.Begun == 0 {
		return api.Refused("nothing was deleted: the deletion could not be undone: %s; to delete without a way back, add --undo-window 0s", why)
	}
	return api.Failed("stopped before wave %d, which could not be undone: %s; "+
		"fix the cause or add --undo-window 0s, and run drydock app delete again to continue", w.number, why)
}

// save writes the record before the first Secret, so that no Secret is left without one however the operation ends.
func (w *wave) save(ctx context.Context) error {
	deletion, err := w.changeSaved(ctx, func(*api.AppSaved) {})
	if err != nil || (w.number == 1 && len(deletion.Batches) > 0) {
		return err
	}
	if unsavable := app.Unsavable(w.world, w.entries); w.number == 1 && len(unsavable) > 0 {
		return w.cannotKeep(app.Some(unsavable))
	}
	objects, err := w.cluster.Collect(ctx, app.Losses(w.world, w.entries, w.number))
	if err == nil && objects.Len() == 0 && w.number > 1 {
		return nil
	}
	var batch api.AppSavedBatch
	if err == nil {
		batch, err = objects.Write(ctx, w.env.Cluster.CoreV1(), deletion)
	}
	switch {
	case errors.Is(err, saved.ErrTooLarge), turnedDown(err):
		return w.cannotKeep(fmt.Sprintf("the objects cannot be saved: %.500v", err))
	case err != nil:
		return err
	}
	_, err = w.changeSaved(ctx, func(d *api.AppSaved) { d.Batches = append(d.Batches, batch) })
	return err
}

// changeSaved changes the deletion's record, which it first makes if there is none.
func (w *wave) changeSaved(ctx context.Context, change func(*api.AppSaved)) (deletion api.AppSaved, err error) {
	err = w.write(ctx, func(l *ledger.Ledger) error {
		deletion, err = savedRecords(l, w.op.Target).Get(ctx, w.op.ID)
		if errors.Is(err, ledger.ErrNotFound) {
			deletion, err = w.newSaved(), nil
		}
		if err != nil {
			return err
		}
		change(&deletion)
		return putSaved(ctx, l, deletion)
	})
	return deletion, err
}

func (r *run) newSaved() api.AppSaved {
	now := time.Now().UTC()
	return api.AppSaved{
		Format: saved.Format, Target: r.op.Target, Operation: r.op.ID, Namespace: r.report.Undo.Namespace,
		At: now, Until: now.Add(r.report.Undo.Window.Std()), State: api.AppSavedKept,
	}
}

// startWindow counts the undo window from the end of the deletion. The unfinished deletions that this one may have continued
// are kept as long, because an undo needs their objects too.
func (r *run) startWindow(ctx context.Context, l *ledger.Ledger, g grant) error {
	deletions, err := savedDeletions(ctx, l, r.op.Target)
	if err != nil || g.Begun == 0 || len(deletions) == 0 || deletions[0].Operation != r.op.ID {
		return err
	}
	until := r.newSaved().Until
	r.report.Undo.Until, deletions[0].Complete = until, g.Done == len(r.report.Waves)
	for i, deletion := range deletions {
		if i > 0 && deletion.Complete {
			break
		}
		if until.After(deletion.Until) {
			deletion.Until = until
		}
		if err := putSaved(ctx, l, deletion); err != nil {
			return err
		}
	}
	return nil
}

// dropUnused puts the volumes back and removes the saved objects, if the operation has ended before its first delete. After
// that the volumes stay held even if their PVCs are still there, because Kubernetes may yet delete those with an owner.
func (r *run) dropUnused(ctx context.Context) error {
	if !r.report.Undo.Possible() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	op, err := activities.Load(ctx, r.env.Ledger, r.op.ID)
	if err != nil || op.CheckActive() == nil {
		return err
	}
	g, err := grants(r.env.Ledger).Get(ctx, r.op.ID)
	if err != nil || g.Begun > 0 {
		return err
	}
	if err := r.releaseUnused(ctx); err != nil {
		return err
	}
	return forgetSaved(ctx, r.env, r.newSaved())
}

// AppSavedBy returns the record of what a deletion has saved, or nil if nothing is kept.
func (a *Activities) AppSavedBy(ctx context.Context, appName, deletion string) (*api.AppSaved, error) {
	return savedRecords(a.Env.Ledger, appName).Find(ctx, deletion)
}
