package app

import (
	"context"
	"errors"
	"maps"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
	kubeapp "github.com/drydock-ops/drydock/kube/app"
)

// appRow is a row together with its place in an app's inventory.
type appRow struct {
	App  string `json:"app"`
	Name string `json:"name"`
	Row  row    `json:"row"`
}

func (r appRow) place() string { return r.App + "/" + r.Name }

// droppedRows holds the rows that a deletion has removed from the inventories, for an undo to put back.
func droppedRows(l *ledger.Ledger, deletion string) ledger.Collection[appRow] {
	return ledger.NewCollection[appRow](l, "app-dropped/"+deletion)
}

// restoredRows returns the inventory rows of the deleted objects with their new UIDs, so that the app can be deleted again.
func (u *undoing) restoredRows(ctx context.Context) ([]appRow, error) {
	rows, err := u.oldRows(ctx)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	config, err := activities.SpecOf[Config](u.op)
	if err != nil {
		return nil, err
	}
	cluster, err := kubeapp.Connect(ctx, u.env.Cluster, config.Label)
	if err != nil {
		return nil, err
	}
	refs := make([]api.AppRef, len(rows))
	for i, r := range rows {
		refs[i] = cluster.Resolve(r.Row.AppRef, "")
	}
	worlds, err := cluster.Look(ctx, refs)
	if err != nil {
		return nil, err
	}
	// An object that somebody else has created under the name does not join the app.
	foreign := map[string]bool{}
	for _, item := range u.report.Objects {
		foreign[item.UID] = item.State == api.AppReplaced
	}
	for i, ref := range refs {
		if o := worlds[i].Get(app.KeyOf(ref)); o != nil && !foreign[o.UID] {
			rows[i].Row.UID = o.UID
		}
	}
	return rows, nil
}

// oldRows returns the rows that the deletions have dropped, and the app's rows that still name a deleted object, as those of
// a stuck one do. A row that has been recorded again since is left alone.
func (u *undoing) oldRows(ctx context.Context) (rows []appRow, err error) {
	l, deleted, places := u.env.Ledger, map[string]bool{}, map[string]bool{}
	for _, deletion := range u.report.Deletions {
		uids, uidsErr := plannedUIDs(ctx, l, deletion)
		dropped, droppedErr := droppedRows(l, deletion.Operation).Values(ctx)
		if err := errors.Join(uidsErr, droppedErr); err != nil {
			return nil, err
		}
		maps.Copy(deleted, uids)
		rows = append(rows, dropped...)
	}
	var old []appRow
	apps := map[string]bool{u.op.Target: true}
	for _, r := range rows {
		apps[r.App] = true
	}
	for appName := range apps {
		for record, err := range inventory(l, appName).All(ctx) {
			if err != nil {
				return nil, err
			}
			r := appRow{App: appName, Name: record.Name, Row: record.Value}
			places[r.place()] = true
			if deleted[r.Row.UID] {
				old = append(old, r)
			}
		}
	}
	for _, r := range rows {
		if !places[r.place()] {
			places[r.place()], old = true, append(old, r)
		}
	}
	return old, nil
}

func putRows(ctx context.Context, l *ledger.Ledger, rows []appRow) error {
	byApp := map[string][]ledger.Record[row]{}
	for _, r := range rows {
		byApp[r.App] = append(byApp[r.App], ledger.Record[row]{Name: r.Name, Value: r.Row})
	}
	for appName, records := range byApp {
		if err := inventory(l, appName).Put(ctx, records...); err != nil {
			return err
		}
	}
	return nil
}
