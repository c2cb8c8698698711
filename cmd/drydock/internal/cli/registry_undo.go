package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
)

func init() { registerReport(api.WorkflowRegistryUndo, showRegistryUndo) }

func registryUndoCommand(s *session) *cobra.Command {
	var flags storeFlags
	var dryRun bool
	command := &cobra.Command{
		Use: "undo TARGET | --root DIR", Short: "Put back what collections with an undo window set aside",
		Long: "Put back what collections with an undo window set aside. A tag that has been pushed again in the meantime is not overwritten.",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if flags.root == "" {
				return s.operate(ctx, flags.startFlags, api.RegistryUndoRequest{Target: flags.target, DryRun: dryRun})
			}
			return concludeHere(ctx, s, flags, api.WorkflowRegistryUndo, func(progress func(api.Progress)) (api.RegistryUndoReport, error) {
				return registry.Undo(ctx, flags.root, registry.UndoOptions{DryRun: dryRun, Offline: flags.offline}, progress)
			})
		},
	}
	flags.add(command, true)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only report what would be put back")
	return command
}

func showRegistryUndo(w io.Writer, result api.Result[api.RegistryUndoReport]) {
	r, verb := result.Report, "Put"
	if r.DryRun {
		verb = "Would put"
	}
	if result.Err() == nil || r.Restored != (api.Removed{}) {
		fmt.Fprintf(w, "%s back %s (%s).\n", verb, things(r.Restored), size(r.Restored.Bytes))
	}
	showStoreWarnings(w, r.Warnings, r.WarningsOmitted)
}
