package starter

import (
	"context"
	"fmt"
	"iter"

	"github.com/drydock-ops/drydock/api"
)

// Cancel asks an operation to stop and restore admission. It does not wait, and it is no error if the
// operation has already ended.
func (c *Client) Cancel(ctx context.Context, id string) error {
	if err := api.ValidateID(id); err != nil {
		return err
	}
	err := c.temporal.SignalWorkflow(ctx, id, "", api.SignalCancel, nil)
	if !notFound(err) {
		return err
	}
	result, err := c.Status(ctx, id)
	if err == nil && result.Outcome == "" {
		_, err = c.Recover(ctx)
	}
	return err
}

// Resolve answers the objections that an operation shows: the caller vouches that reopening admission is
// safe despite them. If another objection has come up since, the operation needs attention again.
func (c *Client) Resolve(ctx context.Context, id string, resolution api.Resolution) error {
	if resolution.Reason == "" {
		return api.BadInput("a resolution needs a reason: say how you made sure that reopening is safe")
	}
	result, err := c.Status(ctx, id)
	if err != nil {
		return err
	}
	if result.Attention == nil {
		return api.Refused("operation %s does not need attention (%s)", id, result.Status)
	}
	if resolution.Objections != "" && resolution.Objections != result.Attention.Objections {
		return api.Refused("operation %s now asks another question than %q: %v", id, resolution.Objections, result.Err())
	}
	resolution.Objections = result.Attention.Objections
	if resolution.By == "" {
		resolution.By = c.options.Requester
	}
	err = c.temporal.SignalWorkflow(ctx, id, "", api.SignalResolve, resolution)
	if notFound(err) {
		return api.Refused(`operation %s has lost its workflow; run "drydock recover" first`, id)
	}
	if err != nil {
		return fmt.Errorf("resolving operation %s: %w", id, err)
	}
	return nil
}

// Recover ends at once the operations that have lost their workflow.
func (c *Client) Recover(ctx context.Context) (api.Recovery, error) {
	return Call[api.Recovery](ctx, c, api.WorkflowRecover)
}

// List returns a page of operations from the ledger, newest first.
func (c *Client) List(ctx context.Context, request api.ListRequest) (api.Page[api.Status], error) {
	return Call[api.Page[api.Status]](ctx, c, api.WorkflowListOperations, request)
}

// Items yields the long list that an operation left, such as a plan or a scan. It stops after an error.
func Items[Item any](ctx context.Context, c *Client, id string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for request := (api.ItemsRequest{ID: id}); ; {
			page, err := Call[api.Page[Item]](ctx, c, api.WorkflowListItems, request)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if request.After = page.Next; page.Next == "" {
				return
			}
		}
	}
}
