package cli

import (
	"context"
	"fmt"

	"github.com/drydock-ops/drydock/api"
)

// preview makes and shows the collection's plan. Nothing can read a ReadWriteOncePod PVC while its registry runs, so
// with --stop the collection goes on without a plan if the dry run was refused before it read anything, unless tags would
// expire unseen and without --yes. Any other reason for such a refusal also holds for the real run, which then reports it.
func (c *collection) preview(ctx context.Context) (plan api.Result[api.RegistryGCReport], err error) {
	dry := c.request
	dry.DryRun = true
	raw, err := c.run(ctx, planID(c.flags.id), dry)
	if err != nil {
		return plan, err
	}
	if c.request.Stop && (c.flags.yes || !c.expiresTags) && raw.Outcome == api.OutcomeRefused && raw.Executor == "" {
		fmt.Fprintf(c.errOut, "The dry run was refused, so there is no list of what will go; for the reason: drydock status %s\n",
			api.ShellWord(raw.ID))
		c.request.Yes = c.flags.yes // An answer in a terminal covers only what was shown.
		return plan, nil
	}
	return showPlan[api.RegistryGCReport](c.session, raw)
}

// approveStoppedUndo asks before an undo takes the registry down.
func (s *session) approveStoppedUndo(ctx context.Context, flags storeFlags, request api.RegistryUndoRequest) error {
	switch {
	case !request.Stop:
		return nil
	case flags.root != "":
		return api.BadInput("--stop needs a TARGET; with --root, stop the registry yourself and add --offline")
	case request.DryRun || request.List:
		return nil
	}
	fmt.Fprintf(s.errOut, "The registry of target %s will be down for pulls and pushes until the undo ends.\n", flags.target)
	return s.confirm(ctx, flags.yes, "Stop the registry?")
}
