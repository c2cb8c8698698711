package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// states are by target.
func states(l *ledger.Ledger) ledger.Collection[api.PostgresState] {
	return ledger.NewCollection[api.PostgresState](l, "postgres/state")
}

func (r *restore) recordState(ctx context.Context, phase api.PostgresPhase, message string) error {
	return r.env.Ledger.Fenced(ctx, r.op.ID, func(l *ledger.Ledger) error {
		state, err := states(l).Get(ctx, r.op.Target)
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return err
		}
		if phase == api.PostgresBootstrapping && state.Operation == r.op.ID {
			return nil // a late attempt must not undo the end
		}
		state.Target, state.Operation, state.Source = r.op.Target, r.op.ID, r.Options.Source
		state.State, state.Message, state.Since = phase, message, time.Now().UTC()
		if report := summary(r.op); report.Data == api.PostgresRestored && report.Reached != nil {
			state.SystemID, state.Timeline = report.SystemID, report.Reached.NewTimeline
		}
		return states(l).Put(ctx, ledger.Record[api.PostgresState]{Name: r.op.Target, Value: state})
	})
}

// recordEnd is a courtesy to the ledger, if there is one and it has the operation.
func (r *restore) recordEnd(ctx context.Context, f finding) error {
	if r.env.Ledger == nil {
		return nil
	}
	phase, message := api.PostgresBootstrapped, ""
	if f.data != api.PostgresRestored {
		why := r.op.Ending
		if r.op.Termination != nil {
			why = cmp.Or(why, r.op.Termination.Err(false))
		}
		phase, message = api.PostgresFailed, cmp.Or(why, &api.Error{Message: "the operation was ended directly in the cluster"}).Message
	}
	err := r.recordState(ctx, phase, message)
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

func setReport[Report any](ctx context.Context, l *ledger.Ledger, id string, report Report) error {
	encoded, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return l.SetReport(ctx, id, encoded)
}
