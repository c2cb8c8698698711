package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("registry", "Collect a Distribution registry's garbage while it runs",
			attachCommand(s), detachCommand(s),
			registryUsageCommand(s), registryGCCommand(s), registryCheckCommand(s), registryUndoCommand(s), registryRepairCommand(s),
			registryDeleteCommand(s), registryWhyCommand(s), registryHoldCommand(s), registryHoldsCommand(s), registryReleaseCommand(s))
	})
}

// storeFlags say whether a command works on a worker's target or on a local directory.
type storeFlags struct {
	startFlags
	target, root string
	offline      bool
}

// add adds the flags and the TARGET argument to a command. A command that writes also gets --offline.
func (f *storeFlags) add(command *cobra.Command, writes bool) {
	f.startFlags.add(command)
	command.Flags().StringVar(&f.root, "root", "", "work on this rootdirectory, or on s3://BUCKET/PREFIX, with no Temporal and no cluster")
	_ = command.MarkFlagDirname("root") // This fails only for an unknown flag.
	if writes {
		command.Flags().BoolVar(&f.offline, "offline", false, "with --root: the registry is stopped, so no gate is needed")
	}
	command.Args = func(command *cobra.Command, args []string) error {
		switch local := command.Flags().Changed("root"); {
		case local && f.root == "":
			return errors.New("--root is empty")
		case local && len(args) > 0:
			return errors.New("give TARGET or --root, not both")
		case local && f.detach:
			return errors.New("--detach needs a TARGET: with --root the work is done by this process")
		case local:
			// The ID is chosen before the work starts, because a collection writes it in its undo journal.
			f.id = cmp.Or(f.id, localID(command.Name()))
			return nil
		case len(args) == 0:
			return errors.New("give a TARGET, or --root DIR")
		case f.offline:
			return errors.New("--offline needs --root; for a TARGET, leave it out, because the worker checks for writers itself")
		}
		f.target = args[0]
		return arguments("TARGET")(command, args)
	}
}

// localID returns an ID for a registry command that runs in this process, such as registry-gc-20261225-080000-k3xq7w.
func localID(command string) string {
	return "registry-" + command + "-" + time.Now().UTC().Format("20060102-150405") + "-" + strings.ToLower(rand.Text()[:6])
}

// concludeHere does an operation's work in this process, without Temporal, and prints its result.
func concludeHere[Report any](
	ctx context.Context, s *session, flags storeFlags, workflow string, work func(func(api.Progress)) (Report, error),
) error {
	result, err := local(ctx, s, workflow, work)
	if err != nil {
		return err
	}
	result.ID = flags.id
	return s.conclude(result)
}

// operateInFull is session.operate for an operation whose lists may not fit in its result. The complete function
// returns the report to print.
func operateInFull[Report any](
	ctx context.Context, s *session, flags startFlags, request api.Request,
	complete func(*starter.Client, api.Result[Report]) (Report, error),
) error {
	if flags.detach {
		return s.operate(ctx, flags, request)
	}
	raw, err := s.run(ctx, flags.id, request)
	if err != nil {
		return err
	}
	if ctx.Err() != nil { // After Ctrl-C, no further call can be made.
		return s.conclude(raw)
	}
	client, err := s.client(ctx)
	if err != nil {
		return err
	}
	result, err := api.As[Report](raw)
	if err != nil {
		return err
	}
	report, err := complete(client, result)
	if err != nil {
		return err
	}
	if raw.Report, err = json.Marshal(report); err != nil {
		return err
	}
	return s.conclude(raw)
}

func registryCheckCommand(s *session) *cobra.Command {
	var flags storeFlags
	var direct lookFlags
	var deep bool
	command := &cobra.Command{
		Use: "check", Short: "Find tags that cannot be pulled",
		Long: "Find tags that cannot be pulled. Nothing is written, and the exit status is 1 if any tag is broken.",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if direct.chosen {
				return s.lookCheck(ctx, direct, deep)
			}
			if flags.root == "" {
				return s.operate(ctx, flags.startFlags, api.RegistryCheckRequest{Target: flags.target, Deep: deep})
			}
			check := func(progress func(api.Progress)) (api.RegistryCheckReport, error) {
				return registry.Check(ctx, flags.root, deep, progress)
			}
			return concludeHere(ctx, s, flags, api.WorkflowRegistryCheck, check)
		},
	}
	flags.add(command, false)
	direct.add(command, &flags)
	command.Flags().BoolVar(&deep, "deep", false, "also read every blob and verify its digest")
	return command
}
