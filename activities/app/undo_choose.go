package app

import (
	"context"
	"slices"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// chooseDeletions returns the deletion that a request means, followed by those that planned to delete some of the same
// objects. A deletion that continues a stuck one has saved only what was left, so neither can be undone alone. others has
// the rest, such as the deletion of another copy of the app.
func chooseDeletions(ctx context.Context, l *ledger.Ledger, r api.AppUndoRequest) (chosen, others []api.AppSaved, err error) {
	if others, err = savedDeletions(ctx, l, r.Target); err != nil {
		return nil, nil, err
	}
	at := slices.IndexFunc(others, func(d api.AppSaved) bool { return r.Operation == "" || d.Operation == r.Operation })
	switch {
	case len(others) == 0:
		return nil, nil, api.Refused("nothing was changed: app %s has no deletion that can be undone; "+
			"it was not deleted, has been undone already, or its undo window has ended (see drydock list --target %[1]s)", r.Target)
	case at < 0:
		return nil, nil, api.Refused("nothing was changed: app %s has no deletion %s that can be undone; its latest is %s",
			r.Target, r.Operation, others[0].Operation)
	case others[at].State == api.AppSavedPurging:
		return nil, nil, api.Refused("nothing was changed: the undo window of deletion %s has ended, and its purge has begun",
			others[at].Operation)
	}
	chosen = []api.AppSaved{others[at]}
	others = slices.DeleteFunc(others, func(d api.AppSaved) bool {
		return d.Operation == chosen[0].Operation || d.State == api.AppSavedPurging
	})
	if len(others) == 0 {
		return chosen, nil, nil
	}
	uids := map[string]map[string]bool{}
	for _, deletion := range slices.Concat(chosen, others) {
		if uids[deletion.Operation], err = plannedUIDs(ctx, l, deletion); err != nil {
			return nil, nil, err
		}
	}
	for i := 0; i < len(chosen); i++ {
		others = slices.DeleteFunc(others, func(other api.AppSaved) bool {
			related := overlap(uids[chosen[i].Operation], uids[other.Operation])
			if related {
				chosen = append(chosen, other)
			}
			return related
		})
	}
	return chosen, others, nil
}

// plannedUIDs leaves out volumes, which keep their UIDs from one deletion to the next if the app was brought back in between.
func plannedUIDs(ctx context.Context, l *ledger.Ledger, deletion api.AppSaved) (map[string]bool, error) {
	entries, err := loadEntries(ctx, l, deletion.Operation)
	if api.CauseOf(err) == api.CauseRefused {
		return nil, nil // The ledger has dropped the list to make room. The deletion can still be undone by its ID.
	}
	uids := map[string]bool{}
	for _, e := range entries {
		if e.Wave > 0 && e.UID != "" && e.Kind != app.PersistentVolume.Kind {
			uids[e.UID] = true
		}
	}
	return uids, err
}

func overlap(a, b map[string]bool) bool {
	for uid := range a {
		if b[uid] {
			return true
		}
	}
	return false
}

// runningUndo returns the ID of the unfinished undo that has taken a deletion, or "".
func runningUndo(ctx context.Context, l *ledger.Ledger, deletion api.AppSaved) (string, error) {
	page, err := l.List(ctx, api.ListRequest{Target: deletion.Target, Running: true})
	if err != nil {
		return "", err
	}
	for _, status := range page.Items {
		if status.Operation != api.WorkflowAppUndo || status.DryRun {
			continue
		}
		op, err := activities.Load(ctx, l, status.ID)
		if err != nil {
			return "", err
		}
		// The report names the deletion only once its timer has been stopped.
		report, err := activities.ReportOf[api.AppUndoReport](op)
		if err == nil && op.CheckActive() == nil && len(report.Deletions) > 0 && report.Deletions[0].Operation == deletion.Operation {
			return op.ID, nil
		}
	}
	return "", nil
}
