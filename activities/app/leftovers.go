package app

import (
	"context"

	rules "github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// leftovers are the objects of an app's last deletion that no source names, and that did not go. Once
// its owner or claim is gone, nothing else leads the next run to such an object.
func leftovers(l *ledger.Ledger, app string) ledger.Collection[rules.Entry] {
	return ledger.NewCollection[rules.Entry](l, "app-leftovers/"+app)
}

func loadLeftovers(ctx context.Context, l *ledger.Ledger, app string) ([]rules.Entry, error) {
	return values(ctx, leftovers(l, app))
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
