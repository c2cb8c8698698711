package app

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// settlePatience limits the final check, so that an unreachable cluster cannot hold up a cancellation.
const settlePatience = time.Minute

// Restore completes the report and starts the undo window. It puts no deleted object back. It checks the cluster once more,
// records what is gone and what is left, and removes the inventory rows of what is gone.
func (k *Kind) Restore(ctx context.Context, op *activities.Operation) error {
	g, err := grants(k.Ledger).Get(ctx, op.ID)
	if errors.Is(err, ledger.ErrNotFound) || g.Settled {
		return nil
	}
	if err != nil {
		return err
	}
	r, err := newRun(k.Env, op)
	if err != nil {
		return err
	}
	entries, err := loadEntries(ctx, k.Ledger, op.ID)
	if err != nil {
		return err
	}
	before := make([]api.AppState, len(entries))
	for i, e := range entries {
		before[i] = e.State
	}
	gone := r.account(ctx, entries, g)
	if err := r.dropUnused(ctx); err != nil {
		r.warn(op.Target, "nothing was deleted, but saved objects or held volumes may stay until the undo window ends: "+err.Error())
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	app.Summarize(&r.report, entries)
	return k.Ledger.Fenced(ctx, op.ID, func(l *ledger.Ledger) error {
		if now, err := grants(l).Get(ctx, op.ID); err != nil || now.Settled {
			return err
		}
		// An operation that was stopped before its first wave must change nothing, not even an inventory.
		if g.Begun > 0 || op.Ending == nil {
			err := errors.Join(r.dropRows(ctx, l, gone), saveLeftovers(ctx, l, op.Target, entries), r.startWindow(ctx, l, g))
			if err != nil {
				return err
			}
		}
		changed := func(i int) bool { return entries[i].State != before[i] || entries[i].State == api.AppStuck }
		if err := r.saveEntries(ctx, l, entries, changed); err != nil {
			return err
		}
		g.Settled = true
		return errors.Join(r.saveGrant(ctx, l, g), activities.SetReport(ctx, l, op.ID, r.report))
	})
}

// account gives each entry its final state, and returns the keys of the objects that are confirmed gone.
func (r *run) account(ctx context.Context, entries []app.Entry, g grant) (gone map[app.Key]bool) {
	ctx, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	var worlds []*app.World
	refs := make([]api.AppRef, len(entries))
	err := r.connect(ctx)
	if err == nil {
		for i, e := range entries {
			refs[i] = r.cluster.Resolve(e.AppRef, "")
		}
		worlds, err = r.cluster.Look(ctx, refs)
	}
	if err != nil {
		r.cluster = nil
		r.warn(r.op.Target,
			`the cluster did not answer the final check, so the inventory is unchanged; run "drydock app reconcile": `+err.Error())
	}
	gone, planned := map[app.Key]bool{}, app.Planned(entries)
	for i := range entries {
		var o *app.Object
		blind := "the cluster did not answer"
		if err == nil {
			o, blind = worlds[i].Get(app.KeyOf(refs[i])), worlds[i].Blind(app.KeyOf(refs[i]).GroupKind)
		}
		e := &entries[i]
		e.Conclude(o, blind, e.Wave <= g.Begun, planned)
		if e.State == api.AppDeleted || (o == nil && blind == "") {
			gone[app.KeyOf(e.AppRef)], gone[app.KeyOf(refs[i])] = true, true
		}
	}
	return gone
}

// dropRows removes from every app's inventory the objects that are gone, and all instances of a CRD that is gone.
func (r *run) dropRows(ctx context.Context, l *ledger.Ledger, gone map[app.Key]bool) error {
	if r.cluster == nil {
		return nil
	}
	undefined := map[schema.GroupKind]bool{}
	for _, crd := range r.report.CRDs {
		if gone[app.Key{GroupKind: app.CRD, Name: crd.Name}] {
			undefined[schema.ParseGroupKind(crd.Kind)] = true
		}
	}
	all, err := r.allRows(ctx, l)
	if err != nil {
		return err
	}
	var dropped []ledger.Record[appRow]
	for appName, rows := range all {
		var names []string
		for _, record := range rows {
			key := app.KeyOf(record.Value.AppRef)
			if gone[key] || undefined[key.GroupKind] {
				row := appRow{App: appName, Name: record.Name, Row: record.Value}
				names, dropped = append(names, record.Name), append(dropped, ledger.Record[appRow]{Name: row.place(), Value: row})
			}
		}
		if err := inventory(l, appName).Delete(ctx, names...); err != nil {
			return err
		}
		r.report.Removed.Rows += len(names)
	}
	if !r.report.Undo.Possible() {
		return nil
	}
	return droppedRows(l, r.op.ID).Put(ctx, dropped...)
}
