package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("cache", "Scan and clean the build caches on nodes", cacheScanCommand(s), cacheCleanCommand(s))
	})
}

// cacheRun is one "cache scan" or "cache clean".
type cacheRun struct {
	*session
	flags startFlags
	top   int
}

func (c *cacheRun) add(command *cobra.Command, nodes *[]string) {
	c.flags.add(command)
	command.Flags().StringArrayVar(nodes, "node", nil, "visit only the node of this `NAME`; repeatable")
	command.Flags().IntVar(&c.top, "top", 0, "list only the `N` largest entries (default: 100 as text, all as JSON); -1 lists all")
}

func cacheScanCommand(s *session) *cobra.Command {
	c := &cacheRun{session: s}
	var request api.CacheScanRequest
	command := &cobra.Command{
		Use: "scan TARGET", Short: "List each node's entries, largest first, and save the scan", Args: arguments("TARGET"),
		Example: "  drydock cache scan builds\n  drydock cache scan builds --node node-1 -o json",
		RunE: func(command *cobra.Command, args []string) error {
			request.Target = args[0]
			return c.operateAndList(command.Context(), request)
		},
	}
	c.add(command, &request.Nodes)
	_ = command.Flags().MarkHidden("yes") // add made it
	return command
}

func cacheCleanCommand(s *session) *cobra.Command {
	c := &cacheRun{session: s}
	var request api.CacheCleanRequest
	var unusedFor api.Duration
	command := &cobra.Command{
		Use: "clean TARGET", Short: "Remove entries, while builders that claim theirs go on", Args: arguments("TARGET"),
		Long: "Remove entries of a saved scan, or scan and choose by age or by free space.\n\nThe command shows its plan and asks first, unless --yes.",
		Example: "  drydock cache clean builds --unused-for 14d --dry-run\n" +
			"  drydock cache clean builds --free 20% --yes\n" +
			"  drydock cache clean builds --scan ID --entry go-mod --node node-1",
		RunE: func(command *cobra.Command, args []string) error {
			if request.Target = args[0]; command.Flags().Changed("unused-for") {
				request.UnusedFor = &unusedFor
			}
			// An unset shell variable must not widen the clean.
			for _, name := range []string{"scan", "plan", "free"} {
				if flag := command.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
					return api.BadInput("--%s is empty", name)
				}
			}
			return c.clean(command.Context(), request)
		},
	}
	c.add(command, &request.Nodes)
	flags := command.Flags()
	flags.BoolVar(&request.DryRun, "dry-run", false, "only report what would go")
	flags.StringVar(&request.Scan, "scan", "", "choose from the saved scan of this `ID`, instead of scanning")
	flags.StringArrayVar(&request.Entries, "entry", nil, "remove the scan's entry of this `NAME`; repeatable")
	flags.Var(&unusedFor, "unused-for", "remove entries that were not used within this time")
	flags.StringVar((*string)(&request.Free), "free", "", "remove the least recently used entries until this `SIZE` is free, such as 20% or 50GiB")
	flags.StringVar(&request.Plan, "plan", "", "remove what the dry run of this `ID` listed")
	return command
}

func (c *cacheRun) clean(ctx context.Context, request api.CacheCleanRequest) (err error) {
	showWarnings(c.errOut, misread.InRequest(request))
	if !request.DryRun && !c.flags.yes {
		if request, err = c.approve(ctx, request); err != nil {
			return err
		}
	}
	return c.operateAndList(ctx, request)
}

// approve shows a dry run, and returns the request that removes no more than it showed. Nodes that it
// failed on do not stop the others.
func (c *cacheRun) approve(ctx context.Context, request api.CacheCleanRequest) (api.CacheCleanRequest, error) {
	dry, id := request, c.flags.id
	if dry.DryRun = true; id != "" {
		id += ".plan"
	}
	raw, err := c.run(ctx, id, dry)
	if err != nil {
		return request, err
	}
	plan, err := c.listing(ctx, raw, cacheScreenful)
	if err != nil {
		return request, err
	}
	if plan.Outcome == api.OutcomeCanceled || (plan.Err() != nil && plan.Report.Nodes.Succeeded == 0) {
		return request, c.conclude(raw)
	}
	showCacheEntries(c.errOut, plan)
	showReport(c.errOut, raw)
	// Named entries are fixed by their scan already, and must stay all or nothing.
	if len(request.Entries) == 0 {
		request = api.CacheCleanRequest{Target: request.Target, Plan: plan.ID}
	}
	removed := plan.Report.Removed
	if removed.Entries == 0 {
		return request, nil
	}
	return request, c.confirm(ctx, false, fmt.Sprintf("Remove %s (%s)?", counted(removed.Entries, "entry"), size(removed.Bytes)))
}
