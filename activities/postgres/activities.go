package postgres

import (
	"cmp"
	"context"
	"encoding/json"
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

// Activities are those that the kind adds to the shared ones.
type Activities struct{ Kind *Kind }

func (a *Activities) load(ctx context.Context, id string) (*activities.Operation, spec, error) {
	op, err := activities.Load(ctx, a.Kind.Env.Ledger, id)
	if err != nil {
		return nil, spec{}, err
	}
	s, err := specOf(op)
	return op, s, err
}

// PostgresParts returns the child operations that an operation needs now.
func (a *Activities) PostgresParts(ctx context.Context, id string) ([]Part, error) {
	op, s, err := a.load(ctx, id)
	if err != nil {
		return nil, err
	}
	return partsOf(op, s), nil
}

// Ended names an operation, and parts of it whose workflows have ended.
type Ended struct {
	ID    string `json:"id"`
	Parts []Part `json:"parts"`
}

// partResult reads a part's result from the ledger, which also has those of a run that was reset. The
// result's own Err says whether the part succeeded.
func partResult[Report any](ctx context.Context, l *ledger.Ledger, part Part) (result api.Result[Report], err error) {
	row, err := l.Get(ctx, part.ID)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return result, err
	}
	var request PartRequest
	if err != nil || json.Unmarshal(row.Request, &request) != nil || request != part.Request || row.Status == nil {
		result.Cause, result.Message = api.CauseFailed, fmt.Sprintf("operation %s, a part of this one, did not finish, or its ID is another's", part.ID)
		return result, nil //nolint:nilerr // the part's failure is its result
	}
	return api.As[Report](row.Result())
}

// PostgresChecked makes the check's report the operation's, and says whether to go on. If so, it gives a
// StatefulSet that has never run its first claim.
func (a *Activities) PostgresChecked(ctx context.Context, in Ended) (proceed bool, err error) {
	l := a.Kind.Env.Ledger
	op, s, err := a.load(ctx, in.ID)
	if err != nil || len(in.Parts) == 0 || op.Source != nil {
		return err == nil, err
	}
	check, err := partResult[api.PostgresRestoreReport](ctx, l, in.Parts[0])
	if err != nil {
		return false, err
	}
	report, objection := check.Report, check.Err()
	report.DryRun, report.Drill, report.Source, report.To, report.Data = s.DryRun, s.Options.Drill, s.Options.Source, s.Options.To, api.PostgresUnchanged
	report.Warnings = append(append([]api.Warning{}, report.Warnings...), s.Warnings...)
	for _, part := range in.Parts[1:] {
		room, err := partResult[api.PostgresDiscardReport](ctx, l, part)
		if err != nil {
			return false, err
		}
		objection = cmp.Or(objection, room.Err())
		if free := room.FreeBytesBefore; free != nil && *free < report.NeededBytes {
			if report.Overwrites = report.Overwrites || s.Options.Overwrite; !s.Options.Overwrite {
				objection = cmp.Or(objection, postgres.NoRoom(part.Request.Claim, report.NeededBytes, *free))
			}
		}
	}
	if err := setReport(ctx, l, op.ID, report); err != nil || objection != nil || s.DryRun {
		return false, cmp.Or(err, objection)
	}
	if err := op.CheckActive(); err != nil {
		return false, err
	}
	return true, a.provision(ctx, s)
}

func (a *Activities) provision(ctx context.Context, s spec) error {
	if len(s.Job.Set.Unbound) == 0 {
		return nil
	}
	cluster := a.Kind.Env.Cluster
	l, err := readLayout(ctx, cluster, s.Config)
	if err != nil || l.template == nil {
		return err
	}
	_, err = cluster.CoreV1().PersistentVolumeClaims(s.Config.Namespace).Create(ctx, l.firstClaim(), metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating claim %s/%s: %w", s.Config.Namespace, l.claim, err)
	}
	return nil
}

// PostgresRestored adds the standbys to the report, and says when the old data goes, if ever.
func (a *Activities) PostgresRestored(ctx context.Context, in Ended) (*api.PostgresExpiry, error) {
	l := a.Kind.Env.Ledger
	op, s, err := a.load(ctx, in.ID)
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
		if kept = append(kept, result.Report.Kept...); result.Err() != nil {
			failure = api.Failed("the database was restored, but the standby's data on claim %s was not set aside: %v", part.Request.Claim, result.Err())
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

// keptUntil is the one time at which all the old data of a restore goes.
func keptUntil(restored api.PostgresRestoreReport, s spec) time.Time {
	if len(restored.Kept) > 0 {
		return restored.Kept[0].Until
	}
	return time.Now().Add(s.Options.KeepOld.Std()).UTC().Round(time.Second)
}

// PostgresDiscarded adds up what the parts removed.
func (a *Activities) PostgresDiscarded(ctx context.Context, in Ended) error {
	_, s, err := a.load(ctx, in.ID)
	if err != nil {
		return err
	}
	report := api.PostgresDiscardReport{DryRun: s.DryRun, Copies: []api.PostgresCopy{}, Warnings: []api.Warning{}}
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
		failure = api.Failed("%v", failure) // a refusal would say that nothing was changed
	}
	return cmp.Or(setReport(ctx, a.Kind.Env.Ledger, in.ID, report), failure)
}

// ReadPostgresState returns what the ledger knows of a target.
func (a *Activities) ReadPostgresState(ctx context.Context, target string) (api.PostgresState, error) {
	if _, err := a.Kind.config(target); err != nil {
		return api.PostgresState{}, err
	}
	l := a.Kind.Env.Ledger
	state, err := states(l).Get(ctx, target)
	if errors.Is(err, ledger.ErrNotFound) {
		return api.PostgresState{Target: target}, nil
	}
	if err != nil || state.State != api.PostgresBootstrapping {
		return state, err
	}
	// An operation that was ended directly in the cluster could not write its end, and one whose members
	// did not come has none but its result.
	op, err := l.Get(ctx, state.Operation)
	if err == nil && op.Status != nil {
		state.State, state.Message, state.Since = api.PostgresFailed, op.Status.Message, op.Status.FinishedAt
		if op.Status.Cause == "" {
			state.State, state.Message = api.PostgresBootstrapped, ""
		}
	}
	return state, err
}
