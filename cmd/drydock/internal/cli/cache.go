package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("cache", "Scan and clean the build caches on nodes", cacheScanCommand(s), cacheCleanCommand(s))
	})
}

// cacheRun holds the flags of one "cache scan" or "cache clean" command.
type cacheRun struct {
	*session
	flags startFlags
	top   int
}

func (c *cacheRun) add(command *cobra.Command, nodes *[]string) {
	c.flags.add(command)
	command.Flags().StringArrayVar(nodes, "node", nil, "work only on the node with this `NAME`; can be repeated")
	command.Flags().IntVar(&c.top, "top", 0, "list only the `N` largest entries (default: 100 as text, all as JSON); -1 lists all")
}

func cacheScanCommand(s *session) *cobra.Command {
	c := &cacheRun{session: s}
	var request api.CacheScanRequest
	command := &cobra.Command{
		Use: "scan TARGET", Short: activities.Help(api.WorkflowCacheScan), Args: arguments("TARGET"),
		Example: "  drydock cache scan builds\n  drydock cache scan builds --node node-1 -o json",
		RunE: func(command *cobra.Command, args []string) error {
			request.Target = args[0]
			return c.operateAndList(command.Context(), request)
		},
	}
	c.add(command, &request.Nodes)
	_ = command.Flags().MarkHidden("yes") // This cannot fail, because add defined the flag.
	return command
}

func cacheCleanCommand(s *session) *cobra.Command {
	c := &cacheRun{session: s}
	var request api.CacheCleanRequest
	var unusedFor api.Duration
	command := &cobra.Command{
		Use: "clean TARGET", Short: activities.Help(api.WorkflowCacheClean), Args: arguments("TARGET"),
		Long: "Remove cache entries that you name from a saved scan, or choose them by age or by free space. Entries that a\n" +
			"builder is using under \"drydock claim\" are kept. Entries that the target lists under \"trim\" lose only\n" +
			"their old files, even while they are in use.\n\nWithout --yes, the command shows what it would remove and asks first.",
		Example: "  drydock cache clean builds --unused-for 14d --dry-run\n" +
			"  drydock cache clean builds --free 20% --yes\n" +
			"  drydock cache clean builds --scan ID --entry go-mod --node node-1",
		RunE: func(command *cobra.Command, args []string) error {
			request.Target = args[0]
			if command.Flags().Changed("unused-for") {
				request.UnusedFor = &unusedFor
			}
			// An empty value probably comes from an unset shell variable. Ignoring the flag could remove more than was
			// meant.
			for _, name := range []string{"scan", "plan", "free"} {
				if flag := command.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
					return api.BadInput("--%s is empty; give it a value, or leave it out", name)
				}
			}
			return c.clean(command.Context(), request)
		},
	}
	c.add(command, &request.Nodes)
	flags := command.Flags()
	flags.BoolVar(&request.DryRun, "dry-run", false, "report what would be removed, and remove nothing")
	flags.StringVar(&request.Scan, "scan", "", "choose entries from the saved scan with this `ID`, instead of scanning again")
	flags.StringArrayVar(&request.Entries, "entry", nil, "remove the entry with this `NAME` that --scan listed; can be repeated")
	flags.Var(&unusedFor, "unused-for", "remove entries that were not used within this time, such as 14d")
	flags.StringVar((*string)(&request.Free), "free", "", "remove the least recently used entries until this `SIZE` is free, such as 20% or 50GiB")
	flags.StringVar(&request.Plan, "plan", "", "remove the entries that the dry run with this `ID` listed")
	return command
}

func (c *cacheRun) clean(ctx context.Context, request api.CacheCleanRequest) (err error) {
	if !request.DryRun && !c.flags.yes {
		if request, err = c.approve(ctx, request); err != nil {
			return err
		}
	}
	return c.operateAndList(ctx, request)
}

// approve shows a dry run and asks for confirmation. It returns a request that removes no more than was shown. If the
// dry run failed on some nodes, the others are still cleaned.
func (c *cacheRun) approve(ctx context.Context, request api.CacheCleanRequest) (api.CacheCleanRequest, error) {
	dry, id := request, c.flags.id
	dry.DryRun = true
	if id != "" {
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
	// A request that names entries is kept as it is: its scan already fixes them, and it must remove all of them or
	// none.
	if len(request.Entries) == 0 {
		request = api.CacheCleanRequest{Target: request.Target, Plan: plan.ID}
	}
	if plan.Report.Removed.Entries == 0 {
		return request, nil
	}
	return request, c.confirm(ctx, false, "Remove "+cacheRemoval(plan.Report.CacheFigures)+"?")
}
