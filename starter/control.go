package starter

import (
	"context"
	"fmt"
	"iter"

	"github.com/drydock-ops/drydock/api"
)

// Cancel asks an operation to stop and to resume whatever it paused. It does not wait for that. Canceling an operation
// that has already ended is not an error.
func (c *Client) Cancel(ctx context.Context, id string) error {
	if err := api.ValidateID(id); err != nil {
		return err
	}
	err := c.temporal.SignalWorkflow(ctx, id, "", api.SignalCancel, api.Cancellation{By: c.options.Requester})
	if !notFound(err) {
		return err
	}
	result, err := c.Status(ctx, id)
	if err == nil && result.Outcome == "" {
		_, err = c.Recover(ctx)
	}
	return err
}

// Resolve answers an operation that needs attention: the caller confirms that writers can safely resume, despite the
// objections in the operation's status. If another objection has come up in the meantime, the operation needs attention
// again.
func (c *Client) Resolve(ctx context.Context, id string, resolution api.Resolution) error {
	if resolution.Reason == "" {
		return api.BadInput("a resolution needs a reason: use --reason to say how you made sure that writers can safely resume")
	}
	result, err := c.Status(ctx, id)
	if err != nil {
		return err
	}
	if result.Attention == nil {
		return api.Refused("operation %s does not need attention, so there is nothing to resolve (its state is %s)", id, result.Status)
	}
	if resolution.Objections != "" && resolution.Objections != result.Attention.Objections {
		return api.Refused("operation %s has moved on from the objections %q to another question: %v",
			id, resolution.Objections, result.Err())
	}
	resolution.Objections = result.Attention.Objections
	if resolution.By == "" {
		resolution.By = c.options.Requester
	}
	err = c.temporal.SignalWorkflow(ctx, id, "", api.SignalResolve, resolution)
	if notFound(err) {
		return api.Refused(`the workflow of operation %s was terminated or lost; run "drydock recover" first`, id)
	}
	if err != nil {
		return fmt.Errorf("resolving operation %s: %w", id, err)
	}
	return nil
}

// Recover ends the operations whose workflow was terminated or lost, without waiting for the recovery that workers run
// every minute.
func (c *Client) Recover(ctx context.Context) (api.Recovery, error) {
	return Call[api.Recovery](ctx, c, api.WorkflowRecover)
}

// List returns one page of the operations in the ledger, newest first.
func (c *Client) List(ctx context.Context, request api.ListRequest) (api.Page[api.Status], error) {
	return Call[api.Page[api.Status]](ctx, c, api.WorkflowListOperations, request)
}

// Items iterates over the list that an operation stored beside its result, such as the entries of a plan or a scan. The
// iteration stops after the first error.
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
			request.After = page.Next
			if page.Next == "" {
				return
			}
		}
	}
}
