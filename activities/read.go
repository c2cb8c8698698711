package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// ReadOperations returns a page of the ledger's operations.
func (a *Activities) ReadOperations(ctx context.Context, request api.ListRequest) (api.Page[api.Status], error) {
	return a.Ledger.List(ctx, request)
}

// ReadOperation returns an operation's result, or as much of its status as the ledger knows while it runs.
func (a *Activities) ReadOperation(ctx context.Context, id string) (api.RawResult, error) {
	op, err := a.find(ctx, id)
	if err != nil {
		return api.RawResult{}, err
	}
	return op.Result(), nil
}

// ReadRequest returns an operation's request.
func (a *Activities) ReadRequest(ctx context.Context, id string) (json.RawMessage, error) {
	op, err := a.find(ctx, id)
	if err != nil {
		return nil, err
	}
	return op.Request, nil
}

func (a *Activities) find(ctx context.Context, id string) (*ledger.Operation, error) {
	op, err := a.Ledger.Get(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, cmp.Or(a.Ledger.CheckNotPruned(ctx, id),
			api.BadInput(`there is no operation %q; run "drydock list" to see the operations`, id))
	}
	return op, err
}

// ReadItems returns a page of a list that is too long for an operation's result, such as the tags that it removed.
func (a *Activities) ReadItems(ctx context.Context, request api.ItemsRequest) (api.Page[json.RawMessage], error) {
	if _, err := a.ReadOperation(ctx, request.ID); err != nil {
		return api.Page[json.RawMessage]{}, err
	}
	return ledger.Items[json.RawMessage](a.Ledger, request.ID).Page(ctx, request.After)
}
