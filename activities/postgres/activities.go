package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/postgres"
)

// Activities are the activities that only the PostgreSQL workflows use.
type Activities struct{ Kind *Kind }

func (a *Activities) load(ctx context.Context, id string) (*activities.Operation, spec, error) {
	return activities.LoadSpec[spec](ctx, a.Kind.Env.Ledger, id)
}

// PostgresParts returns the child operations ("parts") that an operation needs in a step. The list is made here because
// it depends on the stored snapshot; the workflow runs the children, so its history shows each one.
func (a *Activities) PostgresParts(ctx context.Context, id string, step api.Step) ([]Part, error) {
	op, s, err := a.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if step == "" {
		// A worker of an earlier release scheduled this activity with the ID alone.
		step = stepInLedger(op, s)
	}
	return partsOf(op, s, step), nil
}

// Ended names an operation and those of its child operations whose workflows have ended.
type Ended struct {
	ID    string `json:"id"`
	Parts []Part `json:"parts"`
}

// partResult reads a child operation's result from the ledger, which still has it after the parent's workflow was reset. The
// returned error is about reading; the result's Err says whether the child succeeded.
func partResult[Report any](ctx context.Context, l *ledger.Ledger, part Part) (result api.Result[Report], err error) {
	row, err := l.Get(ctx, part.ID)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return result, err
	}
	if err == nil && row.Status != nil {
		request, err := activities.RequestOf[PartRequest](&activities.Operation{Operation: row})
		if err == nil && request == part.Request {
			return api.As[Report](row.Result())
		}
	}
	result.Cause = api.CauseFailed
	result.Message = fmt.Sprintf("child operation %s did not finish, or an unrelated operation has taken its ID", part.ID)
	return result, nil
}

// PostgresChecked stores the report of the checks as the operation's own, and returns whether the restore should go on.
// If it should, and the StatefulSet has never run, this creates the first member's PVC.
func (a *Activities) PostgresChecked(ctx context.Context, in Ended) (proceed bool, err error) {
	l := a.Kind.Env.Ledger
	op, s, err := a.load(ctx, in.ID)
	if err != nil || len(in.Parts) == 0 || op.Source != nil {
		return err == nil, err
	}
	if in.Parts[0].Request.Task == taskLocate {
		_, err := livePosition(ctx, l, op, s)
		return err == nil, err
	}
	judge := a.restoreChecked
	if s.Options.Undo != nil {
		judge = a.undoChecked
	}
	report, objection, err := judge(ctx, s, in)
	if err != nil {
		return false, err
	}
	report.DryRun, report.Drill, report.Data = s.DryRun, s.Options.Drill, api.PostgresUnchanged
	report.Source, report.To = s.Options.Source, s.Options.To
	report.Warnings = append(append([]api.Warning{}, report.Warnings...), s.Warnings...)
	err = activities.SetReport(ctx, l, op.ID, report)
	if err != nil || objection != nil || s.DryRun {
		return false, cmp.Or(err, objection)
	}
	if err := op.CheckActive(); err != nil {
		return false, err
	}
	return true, a.provision(ctx, s)
}

// restoreChecked returns the report of a restore's checks, and why the restore cannot go ahead, if it cannot.
func (a *Activities) restoreChecked(ctx context.Context, s spec, in Ended) (report api.PostgresRestoreReport, objection, err error) {
	l := a.Kind.Env.Ledger
	check, err := partResult[api.PostgresRestoreReport](ctx, l, in.Parts[0])
	if err != nil {
		return report, nil, err
	}
	report, objection = check.Report, check.Err()
	for _, part := range in.Parts[1:] {
		room, err := partResult[api.PostgresDiscardReport](ctx, l, part)
		if err != nil {
			return report, nil, err
		}
		objection = cmp.Or(objection, room.Err())
		free := room.FreeBytesBefore
		if free != nil && *free < report.NeededBytes {
			report.Overwrites = report.Overwrites || s.Options.Overwrite
			if !s.Options.Overwrite {
				objection = cmp.Or(objection, postgres.NoRoom(part.Request.Claim, report.NeededBytes, *free))
			}
		}
	}
	return report, objection, nil
}

// provision creates the first member's PVC from the StatefulSet's template, if the plan found it missing.
func (a *Activities) provision(ctx context.Context, s spec) error {
	if len(s.Job.Set.Unbound) == 0 {
		return nil
	}
	cluster := a.Kind.Env.Cluster
	l, err := readLayout(ctx, cluster, s.Config, false)
	if err != nil || l.template == nil {
		return err
	}
	_, err = cluster.CoreV1().PersistentVolumeClaims(s.Config.Namespace).Create(ctx, l.firstClaim(), metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating PVC %s/%s: %w", s.Config.Namespace, l.claim, err)
	}
	return nil
}

// PostgresRestored adds the standbys' old data to the report. It returns when the old data is to be discarded, or nil
// if no time is set.
func (a *Activities) PostgresRestored(ctx context.Context, in Ended) (*api.PostgresExpiry, error) {
	l := a.Kind.Env.Ledger
	op, s, err := a.load(ctx, in.ID)
	if err == nil && s.Options.Drill {
		return nil, warnIfUncompared(ctx, l, op, s)
	}
	if err != nil || summary(op).Data != api.PostgresRestored {
		return nil, err
	}
	kept := summary(op).Kept
	var failure error
	for _, part := range in.Parts {
		result, err := partResult[api.PostgresRestoreReport](ctx, l, part)
		if err != nil {
			return nil, err
		}
		kept = append(kept, result.Report.Kept...)
		if result.Err() != nil {
			failure = api.Failed("the database was restored, but the old data of the standby on PVC %s could not be set aside: %v",
				part.Request.Claim, result.Err())
		}
	}
	err = amend(ctx, l, op, func(report *api.PostgresRestoreReport) {
		report.Kept = kept
		if !s.Options.Clone {
			addWarnings(report, s.Warnings...)
		}
	})
	if err != nil || failure != nil {
		return nil, cmp.Or(err, failure)
	}
	return expiryOf(op, kept), nil
}

// keptUntil returns when a restore's old data is to be discarded. The standbys use the first member's time, so that one
// timer serves all volumes.
func keptUntil(restored api.PostgresRestoreReport, s spec) time.Time {
	if len(restored.Kept) > 0 {
		return restored.Kept[0].Until
	}
	return time.Now().Add(s.Options.KeepOld.Std()).UTC().Round(time.Second)
}

// PostgresDiscarded adds up what the child operations removed from each volume, and stores that as the report.
func (a *Activities) PostgresDiscarded(ctx context.Context, in Ended) error {
	_, s, err := a.load(ctx, in.ID)
	if err != nil {
		return err
	}
	report := postgres.NewDiscardReport(s.DryRun)
	var failure error
	for _, part := range in.Parts {
		result, err := partResult[api.PostgresDiscardReport](ctx, a.Kind.Env.Ledger, part)
		if err != nil {
			return err
		}
		failure = cmp.Or(failure, result.Err())
		report.Copies, report.Warnings = append(report.Copies, result.Report.Copies...), append(report.Warnings, result.Report.Warnings...)
		report.Removed.Bytes += result.Report.Removed.Bytes
	}
	if failure != nil && !s.DryRun && len(report.Copies) > 0 {
		failure = api.Failed("%v", failure) // A refusal would promise that nothing was changed.
	}
	return cmp.Or(activities.SetReport(ctx, a.Kind.Env.Ledger, in.ID, report), failure)
}

// ReadPostgresState returns the state of a target's latest restore.
func (a *Activities) ReadPostgresState(ctx context.Context, target string) (api.PostgresState, error) {
	if _, err := activities.TargetConfig(KindName, target, a.Kind.Targets); err != nil {
		return api.PostgresState{}, err
	}
	l := a.Kind.Env.Ledger
	state, err := stateOf(ctx, l, target)
	if err != nil || state.State != api.PostgresBootstrapping {
		return state, err
	}
	// The state still says "bootstrapping" if the restore was ended with "drydock recover --direct", or if its members
	// never became ready. The operation's result then tells how it ended.
	op, err := l.Get(ctx, state.Operation)
	if err == nil && op.Status != nil {
		state.State, state.Message, state.Since = api.PostgresFailed, op.Status.Message, op.Status.FinishedAt
		if op.Status.Cause == "" {
			state.State, state.Message = api.PostgresBootstrapped, ""
		}
	}
	return state, err
}
