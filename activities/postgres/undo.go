package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/postgres"
)

// planUndo plans an undo as a restore in place whose data comes from a member's shelf. From the swap on, the two are the same.
func (k *Kind) planUndo(ctx context.Context, r api.PostgresUndoRequest) (plan activities.Plan[spec, api.PostgresRestoreReport], err error) {
	config, err := activities.TargetConfig(KindName, r.Target, k.Targets)
	if err != nil {
		return plan, err
	}
	asRestore := api.PostgresRestoreRequest{Target: r.Target, KeepOld: r.KeepOld}
	keep, err := keepOld(ctx, asRestore, config, k.Env.Rules.Of(KindName, r.Target).Limits.UndoWindow)
	if err != nil {
		return plan, err
	}
	asRestore.KeepOld = &keep
	site, err := k.survey(ctx, config, false)
	if err != nil {
		return plan, err
	}
	undo, err := undoOptions(ctx, k.Env.Ledger, r)
	if err != nil {
		return plan, err
	}
	s, err := k.readingSpec(ctx, site, asRestore, config)
	lost := api.CauseOf(err) == api.CauseRefused
	if lost && r.WithoutBackups {
		s, err = k.readingSpec(ctx, site, asRestore, Config{Parameters: config.Parameters})
	} else if lost {
		err = api.Refused("%v. To put the old data back anyway, pass --without-backups", err)
	}
	if err != nil {
		return plan, err
	}
	s.DryRun, s.Options.Undo = r.DryRun, &undo
	if err := site.planReplacement(ctx, &s); err != nil {
		return plan, err
	}
	if lost {
		warning := api.Warning{Path: config.Stanza, Message: "the repository is missing; take a full backup as soon as the database serves"}
		s.Warnings = append(s.Warnings, warning)
	}
	first := site.claims.named(site.claim)
	s.Unseen = len(s.Reachable) < len(s.Standbys) || (first != nil && first.Spec.VolumeName != "" && !site.mountable(first))
	r.Operation, r.KeepOld = undo.Operation, &keep
	plan.Snapshot, plan.Spec, plan.Report = site.snapshot(), s, s.Options.NewReport()
	plan.Applied, plan.ReadOnly, plan.Report.DryRun = r, r.DryRun, r.DryRun
	if r.DryRun {
		return plan, site.rehearse(ctx, r.Target, s.Job.Set)
	}
	plan.Locks = append(s.Job.Set.Locks(), activities.TargetLock(r.Target))
	return plan, nil
}

// undoOptions finds the restore to undo, if the request names none, and whether an earlier undo of it was left half done.
func undoOptions(ctx context.Context, l *ledger.Ledger, r api.PostgresUndoRequest) (postgres.UndoOptions, error) {
	o := postgres.UndoOptions{Operation: r.Operation, WithoutBackups: r.WithoutBackups}
	last, err := latest(ctx, l, r.Target, func(op *activities.Operation) bool { return op.Status != nil && mayHaveSwapped(op) })
	switch {
	case err != nil:
		return o, err
	case last == nil && r.Operation == "":
		return o, api.Refused(`the ledger has no restore that replaced the data of target %s; `+
			`if "drydock postgres discard %[1]s --dry-run" lists old data, name its operation with --operation`, r.Target)
	case last == nil:
		return o, nil
	case last.Workflow == api.WorkflowPostgresRestore:
		o.Operation = cmp.Or(r.Operation, last.ID)
		return o, nil
	}
	s, err := activities.SpecOf[spec](last)
	if err != nil {
		return o, err
	}
	o.Operation = cmp.Or(r.Operation, s.Options.Undo.Operation)
	if o.Operation != s.Options.Undo.Operation {
		return o, nil
	}
	for _, part := range appendParts(nil, last, taskStandby, s.Standbys...) {
		result, err := partResult[struct{}](ctx, l, part)
		if err != nil {
			return o, err
		}
		o.Finish = o.Finish || result.Err() != nil
	}
	if !o.Finish && summary(last).Data == api.PostgresRestored {
		return o, postgres.AlreadyUndone(r.Target, last.ID)
	}
	return o, nil
}

// replaces reports whether operations of this workflow set a target's data aside.
func replaces(workflow string) bool {
	return workflow == api.WorkflowPostgresRestore || workflow == api.WorkflowPostgresUndo
}

func mayHaveSwapped(op *activities.Operation) bool {
	return !op.Plan.ReadOnly && op.PodUID != "" && summary(op).Data != api.PostgresUnchanged
}

// latest returns the newest of a target's restores and undos that matches, or nil. It leaves out dry runs and drills.
func latest(ctx context.Context, l *ledger.Ledger, target string, matches func(*activities.Operation) bool) (*activities.Operation, error) {
	for request := (api.ListRequest{Target: target}); ; {
		page, err := l.List(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, status := range page.Items {
			if !replaces(status.Operation) || status.DryRun || status.Drill {
				continue
			}
			op, err := activities.Load(ctx, l, status.ID)
			if err != nil || matches(op) {
				return op, err
			}
		}
		request.After = page.Next
		if page.Next == "" {
			return nil, nil
		}
	}
}

func (*Kind) reviewUndo(_ context.Context, _ string, r api.PostgresUndoRequest) (activities.Review, error) {
	if r.DryRun {
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun = true
	return activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (activities.Reviewed, error) {
		report, err := activities.Succeeded[api.PostgresRestoreReport](dryRun)
		// The approval is for this old data, and not for that of a restore that runs in the meantime.
		r.Operation = report.Undoes
		summary := fmt.Sprintf("Stop %s, and put back the data that operation %s replaced. What has been written since is set aside.",
			r.Target, report.Undoes)
		return activities.Reviewed{Request: r, Summary: summary}, err
	}}, nil
}

func (*Kind) checkScheduledUndo(r api.PostgresUndoRequest) error {
	if r.DryRun {
		return nil
	}
	return api.BadInput(`a scheduled undo would replace the live database without confirmation; run "drydock postgres undo" instead`)
}

// judgeUndoChecks picks the old data from what the checks have found on each volume. It returns the undo's report, and why
// the undo cannot go ahead, if it cannot.
func judgeUndoChecks(s spec, checks []api.Result[api.PostgresRestoreReport]) (report api.PostgresRestoreReport, objection error) {
	best := -1
	for i, check := range checks {
		old := check.Report.Old
		if old == nil {
			objection = cmp.Or(objection, check.Err())
		} else if best < 0 || old.Compare(*checks[best].Report.Old) > 0 {
			best = i
		}
	}
	report = s.Options.NewReport()
	warn := func(message string) { addWarnings(&report, api.Warning{Path: s.Config.StatefulSet, Message: message}) }
	switch {
	case objection != nil:
		return report, objection
	case s.Unseen && (best < 0 || !checks[best].Report.Old.Primary):
		warn("a member's PVC cannot be read while the database runs, so the old data is checked once the database has stopped")
		return report, nil
	case best < 0:
		return report, postgres.NoOldData(s.Options.Source, s.Options.Undo.Operation)
	}
	report, objection = checks[best].Report, checks[best].Err()
	old := report.Old
	if best > 0 && !slices.Contains(s.Job.PeerClaims, old.Claim) {
		return report, api.Refused(`the last primary's old data is on PVC %s, which cannot be mounted beside the first member's PVC %s; `+
			`recover it from the backups instead, with "drydock postgres restore %s --timeline %d"`,
			old.Claim, s.Options.Claim, s.Options.Source, old.Timeline)
	}
	if best > 0 && s.Options.Repository.Stanza != "" {
		warn("the old data is copied from PVC " + old.Claim + "; whether the backups lead to it is checked once the database has stopped")
	}
	return report, cmp.Or(objection, checkUndoRoom(s, checks, best))
}

// checkUndoRoom refuses if a standby could not clone the old data, or the first member could not copy it from a standby's
// volume. A standby can give up its own copy of the old data for that.
func checkUndoRoom(s spec, checks []api.Result[api.PostgresRestoreReport], best int) error {
	needed := checks[best].Report.NeededBytes
	for i, claim := range append([]string{s.Options.Claim}, s.Reachable...) {
		check := checks[i]
		if check.FreeBytesBefore == nil || (i == 0 && best == 0) {
			continue
		}
		free := *check.FreeBytesBefore
		if i > 0 && check.Report.Old != nil {
			free += check.Report.Old.Bytes
		}
		if free < needed {
			return postgres.NoRoomToUndo(claim, needed, free)
		}
	}
	return nil
}

// undoChecked is PostgresChecked for an undo.
func (a *Activities) undoChecked(ctx context.Context, s spec, in Ended) (report api.PostgresRestoreReport, objection, err error) {
	var checks []api.Result[api.PostgresRestoreReport]
	for _, part := range in.Parts {
		check, err := partResult[api.PostgresRestoreReport](ctx, a.Kind.Env.Ledger, part)
		if err != nil {
			return report, nil, err
		}
		checks = append(checks, check)
	}
	report, objection = judgeUndoChecks(s, checks)
	return report, objection, nil
}

// undoneBy returns the ID of the operation whose old data an undo was to put back. It is empty for a restore, and for an
// undo that never took its target.
func undoneBy(op *activities.Operation) string {
	s, _ := activities.SpecOf[spec](op) // An operation without a snapshot has no spec.
	return cmp.Or(s.Options.Undo, &postgres.UndoOptions{}).Operation
}

// PostgresStillWanted reports whether old data must outlive its timer, because an undo has tried and failed to put it back.
// While an undo runs or awaits approval, it returns a plain error, so that Temporal asks again.
func (a *Activities) PostgresStillWanted(ctx context.Context, expiry api.PostgresExpiry) (bool, error) {
	undo, err := latest(ctx, a.Kind.Env.Ledger, expiry.Target, func(op *activities.Operation) bool {
		return op.Workflow == api.WorkflowPostgresUndo && (op.Status == nil || undoneBy(op) == expiry.Operation)
	})
	switch {
	case err != nil || undo == nil:
		return false, err
	case undo.Status == nil:
		return false, fmt.Errorf("undo %s has not ended, and may need the old data of operation %s", undo.ID, expiry.Operation)
	}
	return undo.Status.Cause != "", nil
}

// stopsTimer reports whether an undo is still the reason for which a timer will keep its old data.
func (k *Kind) stopsTimer(ctx context.Context, op *activities.Operation) (bool, error) {
	if op.Status.Cause == "" || undoneBy(op) == "" {
		return false, nil
	}
	restore, err := activities.Load(ctx, k.Env.Ledger, undoneBy(op))
	if activities.Final(err) {
		return false, nil
	}
	return err == nil && time.Since(expiry(restore)) <= timerGrace, err
}
