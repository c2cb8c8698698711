package app

import (
	"context"

	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// leftovers holds the objects that the app's last deletion failed to remove, and that it had reached only through their
// owner or PVC. Once that owner or PVC is gone, the next deletion has no other way to find them.
func leftovers(l *ledger.Ledger, appName string) ledger.Collection[app.Entry] {
	return ledger.NewCollection[app.Entry](l, "app-leftovers/"+appName)
}

func saveLeftovers(ctx context.Context, l *ledger.Ledger, appName string, entries []app.Entry) error {
	var records []ledger.Record[app.Entry]
	for _, e := range entries {
		if e.Wave > 0 && !e.Named && unsettled(e.State) {
			records = append(records, ledger.Record[app.Entry]{Name: e.UID, Value: e})
		}
	}
	if err := leftovers(l, appName).Clear(ctx); err != nil {
		return err
	}
	return leftovers(l, appName).Put(ctx, records...)
}
