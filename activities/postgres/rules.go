package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
)

// keepOld returns how long a restore keeps the old data, or refuses one that would remove it before the target's undo
// window has passed. Zero keeps the data until it is discarded.
func keepOld(ctx context.Context, r api.PostgresRestoreRequest, config Config, window api.Duration) (api.Duration, error) {
	var overwrite, brief error
	if r.Overwrite && window > 0 {
		overwrite = policy.Exceeds("undoWindow", "", "overwrite (--overwrite) could remove the old data at once, "+
			"and the target's limits.undoWindow requires keeping it for %s", window)
	}
	keep := *cmp.Or(r.KeepOld, &config.KeepOld)
	switch {
	case keep == 0:
	case r.KeepOld == nil:
		keep = max(keep, window)
	default:
		brief = policy.AtLeast("keepOld (--keep-old)", r.KeepOld, "undoWindow", window)
	}
	return keep, policy.Excuse(ctx, overwrite, brief)
}

// checkUndoWindow refuses a discard that covers the old data of a restore which ended within the target's undo window.
func (k *Kind) checkUndoWindow(ctx context.Context, r api.PostgresDiscardRequest) error {
	window := k.Env.Rules.Of(KindName, r.Target).Limits.UndoWindow
	for request := (api.ListRequest{Target: r.Target}); window > 0; {
		page, err := k.Env.Ledger.List(ctx, request)
		if err != nil {
			return err
		}
		for _, status := range page.Items {
			covered := len(r.Operations) == 0 || slices.Contains(r.Operations, status.ID)
			recent := status.Outcome == "" || time.Since(status.FinishedAt) < window.Std()
			if !replaces(status.Operation) || !covered || !recent {
				continue
			}
			restore, err := activities.Load(ctx, k.Env.Ledger, status.ID)
			if err != nil {
				return err
			}
			// The timer is exempt. Its time obeyed the limit, but counts from the swap and not from the restore's end.
			if mayHaveSwapped(restore) && !due(restore) {
				kept := policy.Exceeds("undoWindow", "to discard that of earlier restores, name them with --operation",
					"the target's limits.undoWindow keeps the old data of restore %s for %s", status.ID, window)
				if err := policy.Excuse(ctx, kept); err != nil {
					return err
				}
			}
		}
		request.After = page.Next
		if page.Next == "" {
			break
		}
	}
	return nil
}

// expiry returns when a restore's timer discards its old data, or the zero time if it has no timer.
func expiry(restore *activities.Operation) time.Time {
	// A report that cannot be read names no time.
	report, _ := activities.ReportOf[api.PostgresRestoreReport](restore)
	e := expiryOf(restore, report.Kept)
	if e != nil && replaces(restore.Workflow) {
		return e.At
	}
	return time.Time{}
}

// due allows for a difference between the worker's clock and Temporal's, which runs the timer.
func due(restore *activities.Operation) bool {
	at := expiry(restore)
	return !at.IsZero() && time.Until(at) < 5*time.Second
}

// reviewPart gives a part its parent's permission. planPart checks that the parent needs this part now.
func (*Kind) reviewPart(_ context.Context, _ string, r PartRequest) (activities.Review, error) {
	return activities.Review{Parent: r.Parent}, nil
}

// startedByTimer reports whether a discard does exactly what a restore's timer is due to do. Anyone can use the timer's
// ID, so that alone proves nothing.
func (k *Kind) startedByTimer(ctx context.Context, id string, r api.PostgresDiscardRequest) (bool, error) {
	if len(r.Operations) != 1 || id != activities.ChildID(r.Operations[0], "discard") {
		return false, nil
	}
	restore, err := activities.Load(ctx, k.Env.Ledger, r.Operations[0])
	if activities.Final(err) {
		return false, nil
	}
	return err == nil && restore.Target == r.Target && due(restore), err
}

func (*Kind) reviewRestore(_ context.Context, _ string, r api.PostgresRestoreRequest) (activities.Review, error) {
	if r.DryRun || r.Drill {
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun = true
	source := ""
	if r.Into != "" {
		source = r.Target
	}
	return activities.Review{DryRun: dry, Source: source, Read: func(dryRun *activities.Operation) (activities.Reviewed, error) {
		report, err := activities.Succeeded[api.PostgresRestoreReport](dryRun)
		r.Overwrite = report.Overwrites
		reviewed := activities.Reviewed{Request: r}
		reviewed.Summary = fmt.Sprintf("Stop %s, and replace its data with backup %s of %s, recovered to %s on timeline %d.",
			r.TargetName(), report.Backup, report.Source, report.Destination(), report.Timeline)
		if report.Overwrites {
			reviewed.Summary += " The old data is removed first, before the restored database has been verified."
		}
		return reviewed, err
	}}, nil
}

func (k *Kind) reviewDiscard(ctx context.Context, id string, r api.PostgresDiscardRequest) (activities.Review, error) {
	timed, err := k.startedByTimer(ctx, id, r)
	switch {
	case err != nil:
		return activities.Review{}, err
	case timed:
		return activities.Review{Parent: r.Operations[0]}, nil
	case r.DryRun:
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun = true
	return activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (reviewed activities.Reviewed, err error) {
		report, err := activities.Succeeded[api.PostgresDiscardReport](dryRun)
		var restores []string
		for _, found := range report.Copies {
			restores = append(restores, found.Operation)
			reviewed.Details = append(reviewed.Details, fmt.Sprintf("%s on PVC %s, set aside by %s", found.Path, found.Claim, found.Operation))
		}
		if restores != nil {
			r.Operations = slices.Compact(slices.Sorted(slices.Values(restores)))
			reviewed.Summary = fmt.Sprintf("Remove %s of old data permanently.", humanize.IBytes(uint64(report.Removed.Bytes)))
		}
		reviewed.Request = r
		return reviewed, err
	}}, nil
}

// timerGrace is ample time for a timer to discard its old data.
const timerGrace = 7 * 24 * time.Hour

// Release keeps a restore while the target's state refers to it, while its undo window is open, and until its timer has had
// ample time to discard the old data. The last good drill stays for its metric.
func (k *Kind) Release(ctx context.Context, op *activities.Operation) (bool, error) {
	if !replaces(op.Workflow) {
		return true, nil
	}
	if op.Plan.ReadOnly {
		last, err := k.Env.Ledger.BestDrill(ctx, op.Target)
		return last == nil || last.ID != op.ID, err
	}
	if needed, err := k.stopsTimer(ctx, op); err != nil || needed {
		return false, err
	}
	state, err := stateOf(ctx, k.Env.Ledger, op.Target)
	window := k.Env.Rules.Of(KindName, op.Target).Limits.UndoWindow.Std()
	return state.Operation != op.ID && time.Since(op.Status.FinishedAt) > window && time.Since(expiry(op)) > timerGrace, err
}
