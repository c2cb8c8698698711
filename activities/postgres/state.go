package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// states are by target.
func states(l *ledger.Ledger) ledger.Collection[api.PostgresState] {
	return ledger.NewCollection[api.PostgresState](l, "postgres/state")
}

func recordState(ctx context.Context, l *ledger.Ledger, op *activities.Operation, s spec, phase api.PostgresPhase, message string) error {
	return l.Fenced(ctx, op.ID, func(l *ledger.Ledger) error {
		state, err := states(l).Get(ctx, op.Target)
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return err
		}
		report := summary(op)
		restored := report.Data == api.PostgresRestored && report.Reached != nil
		if phase == api.PostgresBootstrapping && !restored && state.Operation == op.ID {
			return nil // a late attempt must not undo the end
		}
		state.Target, state.Operation, state.Source = op.Target, op.ID, s.Options.Source
		state.State, state.Message, state.Since = phase, message, time.Now().UTC()
		if restored {
			state.SystemID, state.Timeline = report.SystemID, report.Reached.NewTimeline
		}
		return states(l).Put(ctx, ledger.Record[api.PostgresState]{Name: op.Target, Value: state})
	})
}

// recordEnd is a courtesy to the ledger, if there is one and it has the operation.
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
		phase, message = api.PostgresFailed, cmp.Or(why, &api.Error{Message: "the operation was ended directly in the cluster"}).Message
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
	var report api.PostgresRestoreReport
	if err := json.Unmarshal(op.Report, &report); err != nil {
		return err
	}
	change(&report)
	return setReport(ctx, l, op.ID, report)
}

func addWarnings(report *api.PostgresRestoreReport, warnings ...api.Warning) {
	for _, warning := range warnings {
		if !slices.Contains(report.Warnings, warning) {
			report.Warnings = append(report.Warnings, warning)
		}
	}
}

func setReport[Report any](ctx context.Context, l *ledger.Ledger, id string, report Report) error {
	encoded, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return l.SetReport(ctx, id, encoded)
}
