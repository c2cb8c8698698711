package app

import (
	"context"

	rules "github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// leftovers holds the objects that the app's last deletion failed to remove, and that it had reached only through their
// owner or PVC. Once that owner or PVC is gone, the next deletion has no other way to find them.
func leftovers(l *ledger.Ledger, app string) ledger.Collection[rules.Entry] {
	return ledger.NewCollection[rules.Entry](l, "app-leftovers/"+app)
}

func saveLeftovers(ctx context.Context, l *ledger.Ledger, app string, entries []rules.Entry) error {
	var records []ledger.Record[rules.Entry]
	for _, e := range entries {
		if e.Wave > 0 && !e.Named && unsettled(e.State) {
			records = append(records, ledger.Record[rules.Entry]{Name: e.UID, Value: e})
		}
	}
	if err := leftovers(l, app).Clear(ctx); err != nil {
		return err
	}
	return leftovers(l, app).Put(ctx, records...)
}
