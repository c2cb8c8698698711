package postgres

import (
	"context"

	"github.com/drydock-ops/drydock/activities"
)

// Objections keeps the members stopped if they might start on the wrong data, or on none.
func (r *restore) Objections(ctx context.Context) ([]activities.Objection, error) {
	// Once an earlier attempt has started the members, the executor's pod may be gone, and nothing is left to prevent.
	_, reopened, err := r.statefulSet(ctx)
	if err != nil || reopened {
		return nil, err
	}
	f, err := r.find(ctx)
	if err != nil {
		return nil, err
	}
	why := f.objection(r.Options.Claim)
	if why != nil {
		return []activities.Objection{activities.NewObjection("database", why.Error())}, nil
	}
	return nil, nil
}
