package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// states returns the ledger's records of each target's latest restore, keyed by the target's name.
func states(l *ledger.Ledger) ledger.Collection[api.PostgresState] {
	return ledger.NewCollection[api.PostgresState](l, "postgres/state")
}

// stateOf returns a target's state, which has only the target's name if it was never restored.
func stateOf(ctx context.Context, l *ledger.Ledger, target string) (api.PostgresState, error) {
	state, err := states(l).Get(ctx, target)
	if errors.Is(err, ledger.ErrNotFound) {
		return api.PostgresState{Target: target}, nil
	}
	return state, err
}

func recordState(ctx context.Context, l *ledger.Ledger, op *activities.Operation, s spec, phase api.PostgresPhase, message string) error {
	return l.Fenced(ctx, op.ID, func(l *ledger.Ledger) error {
		state, err := stateOf(ctx, l, op.Target)
		if err != nil {
			return err
		}
		report := summary(op)
		restored := report.Data == api.PostgresRestored && report.Reached != nil
		if phase == api.PostgresBootstrapping && !restored && state.Operation == op.ID {
			return nil // A late attempt of Close must not overwrite the operation's final state.
		}
		state.Target, state.Operation, state.Source = op.Target, op.ID, s.Options.Source
		state.State, state.Message, state.Since = phase, message, time.Now().UTC()
		if restored {
			state.SystemID, state.Timeline = report.SystemID, report.Reached.NewTimeline
		}
		return states(l).Put(ctx, ledger.Record[api.PostgresState]{Name: op.Target, Value: state})
	})
}

// recordEnd records in the ledger how the restore ended. It does nothing if there is no ledger or the ledger has lost the
// operation, because the members must be started in any case.
func (r *restore) recordEnd(ctx context.Context, f finding) error {
	if r.env.Ledger == nil {
		return nil
	}
	// Restored data counts as bootstrapped only once the members serve it.
	phase, message := api.PostgresBootstrapping, ""
	if f.data != api.PostgresRestored {
		why := r.op.Ending
		if r.op.Termination != nil {
			why = cmp.Or(why, r.op.Termination.Err(false))
		}
		phase, message = api.PostgresFailed, cmp.Or(why, &api.Error{Message: "the operation was ended with drydock recover --direct"}).Message
	}
	err := recordState(ctx, r.env.Ledger, r.op, r.spec, phase, message)
	if err == nil && r.op.Report != nil {
		err = amend(ctx, r.env.Ledger, r.op, func(report *api.PostgresRestoreReport) { report.Data = f.data })
	}
	if activities.Final(err) {
		return nil
	}
	return err
}

// amend changes a restore's report.
func amend(ctx context.Context, l *ledger.Ledger, op *activities.Operation, change func(*api.PostgresRestoreReport)) error {
	report, err := activities.ReportOf[api.PostgresRestoreReport](op)
	if err != nil {
		return err
	}
	change(&report)
	return activities.SetReport(ctx, l, op.ID, report)
}

func addWarnings(report *api.PostgresRestoreReport, warnings ...api.Warning) {
	for _, warning := range warnings {
		if !slices.Contains(report.Warnings, warning) {
			report.Warnings = append(report.Warnings, warning)
		}
	}
}
