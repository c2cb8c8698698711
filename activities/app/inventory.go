package app

import (
	"context"
	"maps"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// row is one object in an app's inventory, the list of its objects that "drydock app record" keeps in the ledger. UID
// is set if the object existed when it was recorded.
type row struct {
	api.AppRef
	UID string `json:"uid,omitempty"`
}

// inventory holds an app's rows, keyed by group, kind, namespace and name.
func inventory(l *ledger.Ledger, appName string) ledger.Collection[row] {
	return ledger.NewCollection[row](l, "app-inventory/"+appName)
}

// inventoried holds the name of every app that has ever been recorded.
func inventoried(l *ledger.Ledger) ledger.Collection[bool] {
	return ledger.NewCollection[bool](l, "app-names")
}

// rows returns an app's rows. It resolves each against the cluster again, because a row may have been recorded before
// its CRD was installed, when nobody could tell whether the kind is namespaced.
func (r *run) rows(ctx context.Context, l *ledger.Ledger, appName string) (rows []ledger.Record[row], err error) {
	for record, err := range inventory(l, appName).All(ctx) {
		if err != nil {
			return nil, err
		}
		record.Value.AppRef = r.cluster.Resolve(record.Value.AppRef, "")
		rows = append(rows, record)
	}
	return rows, nil
}

// allRows returns the rows of every app.
func (r *run) allRows(ctx context.Context, l *ledger.Ledger) (map[string][]ledger.Record[row], error) {
	all := map[string][]ledger.Record[row]{}
	for record, err := range inventoried(l).All(ctx) {
		if err == nil {
			all[record.Name], err = r.rows(ctx, l, record.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func recordedBy(all map[string][]ledger.Record[row]) map[app.Key][]string {
	apps := map[app.Key][]string{}
	for _, appName := range slices.Sorted(maps.Keys(all)) {
		for _, record := range all[appName] {
			key := app.KeyOf(record.Value.AppRef)
			apps[key] = append(apps[key], appName)
		}
	}
	return apps
}

// AppRecordRows adds the request's objects to the app's inventory.
func (a *Activities) AppRecordRows(ctx context.Context, id string) error {
	r, err := a.active(ctx, id)
	if err == nil {
		err = r.connect(ctx)
	}
	if err != nil {
		return err
	}
	refs, err := r.chosen(ctx)
	if err != nil {
		return err
	}
	worlds, err := r.cluster.Look(ctx, refs)
	if err != nil {
		return err
	}
	earlier, err := r.rows(ctx, a.Env.Ledger, r.op.Target)
	if err != nil {
		return err
	}
	known := map[app.Key]ledger.Record[row]{}
	for _, record := range earlier {
		known[app.KeyOf(record.Value.AppRef)] = record
	}
	entries, records := make([]app.Entry, len(refs)), make([]ledger.Record[row], len(refs))
	for i, ref := range refs {
		key := app.KeyOf(ref)
		record, had := known[key]
		record.Value.AppRef = ref
		if !had {
			record.Name = key.String()
		}
		state, reason := worlds[i].Standing(ref, "")
		o := worlds[i].Get(key)
		if o != nil {
			record.Value.UID = o.UID
		} else if state != api.AppUnknown {
			record.Value.UID = "" // The row then matches whichever object is next created under this name.
		}
		records[i], entries[i].AppItem = record, api.AppItem{AppRef: ref, UID: record.Value.UID, State: api.AppRecorded, Reason: reason}
	}
	app.Summarize(&r.report, entries)
	if len(refs) == 0 {
		r.warn(r.op.Target, "no object was found for this app")
	}
	return r.write(ctx, func(l *ledger.Ledger) error {
		if err := inventoried(l).Put(ctx, ledger.Record[bool]{Name: r.op.Target, Value: true}); err != nil {
			return err
		}
		if err := inventory(l, r.op.Target).Put(ctx, records...); err != nil {
			return err
		}
		return r.replaceEntries(ctx, l, entries)
	})
}

// AppReconcileRows classifies the app's rows as present, missing or unknown, and removes the missing ones.
func (a *Activities) AppReconcileRows(ctx context.Context, id string) error {
	r, err := a.active(ctx, id)
	if err != nil || r.report.Source != "" {
		return err // If an earlier attempt finished, keep its report: the rows that it removed cannot be found again.
	}
	if err := r.connect(ctx); err != nil {
		return err
	}
	rows, err := r.rowsToReconcile(ctx)
	if err != nil {
		return err
	}
	refs := make([]api.AppRef, len(rows))
	for i, record := range rows {
		refs[i] = record.Value.AppRef
	}
	worlds, err := r.cluster.Look(ctx, refs)
	if err != nil {
		return err
	}
	var missing []string
	entries := make([]app.Entry, len(rows))
	for i, record := range rows {
		state, reason := worlds[i].Standing(refs[i], record.Value.UID)
		switch state {
		case api.AppSkipped, api.AppMissing:
			state, missing = api.AppMissing, append(missing, record.Name)
		case api.AppReplaced:
			state, reason = api.AppPresent, "it was recreated after it was recorded; if it still belongs to the app, run drydock app record again"
		}
		entries[i].AppItem = api.AppItem{AppRef: refs[i], UID: record.Value.UID, State: state, Reason: reason}
	}
	app.Summarize(&r.report, entries)
	r.report.Source, r.report.Removed.Rows = api.AppByInventory, len(missing)
	return r.write(ctx, func(l *ledger.Ledger) error {
		if err := inventory(l, r.op.Target).Delete(ctx, missing...); err != nil {
			return err
		}
		return r.replaceEntries(ctx, l, entries)
	})
}

func (r *run) rowsToReconcile(ctx context.Context) ([]ledger.Record[row], error) {
	rows, err := r.rows(ctx, r.env.Ledger, r.op.Target)
	if err != nil || !r.request.Listed() {
		return rows, err
	}
	refs, err := r.listed(ctx)
	only := map[app.Key]bool{}
	for _, ref := range refs {
		only[app.KeyOf(ref)] = true
	}
	return slices.DeleteFunc(rows, func(record ledger.Record[row]) bool { return !only[app.KeyOf(record.Value.AppRef)] }), err
}
