package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	registrykind "github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/registry"
)

func init() {
	readingWorkflows = append(readingWorkflows, api.WorkflowRegistryWhy)
	registerReport(api.WorkflowRegistryWhy, showWhy)
	registerExecutor(registrykind.ExecutorWhy, asRegistry(whyWork))
}

func whyWork(root string) executor.Work[registry.WhyOptions] {
	return func(ctx context.Context, options registry.WhyOptions, progress func(api.Progress)) (executor.Output, error) {
		report, err := registry.Why(ctx, root, options, progress)
		return executor.Output{Report: report, Summary: api.RegistryWhyReport{
			Ref: report.Ref, Verdict: report.Verdict, Reason: report.Reason, Because: []string{},
			Warnings: []api.Warning{}, WarningsOmitted: int64(len(report.Warnings)) + report.WarningsOmitted,
		}}, err
	}
}

func registryWhyCommand(s *session) *cobra.Command {
	var flags storeFlags
	var request api.RegistryWhyRequest
	command := &cobra.Command{
		Use: "why {TARGET | --root DIR} REF", Short: "Say what keeps an image, or what removed it",
		Long: "Say what keeps a tag or a digest in the registry. If it is gone, say which operation removed it, when, by which rule " +
			"and with whose approval, and give the command that brings it back if one can.\n\n" +
			"With --root there is no ledger, so a removal is known only while its undo journal lasts, and its approvers are not.",
		Example: "  drydock registry why demo team/app:v1",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			request.Target = flags.target
			if flags.root == "" {
				return s.operate(ctx, flags.startFlags, request)
			}
			options := registry.WhyOptions{
				Collection: registrykind.Options(registrykind.Config{}, api.RegistryGCRequest{Explain: request.Ref}),
				Store:      "--root " + api.ShellWord(flags.root),
			}
			return concludeHere(ctx, s, flags, api.WorkflowRegistryWhy, func(progress func(api.Progress)) (api.RegistryWhyReport, error) {
				return registry.Why(ctx, flags.root, options, progress)
			})
		},
	}
	flags.addWithRef(command, &request.Ref)
	return command
}

func showWhy(w io.Writer, result api.Result[api.RegistryWhyReport]) {
	r := result.Report
	if r.Verdict != "" {
		fmt.Fprintf(w, "%s: %s\n", r.Ref, r.Verdict)
	}
	for _, sentence := range r.Because {
		fmt.Fprintf(w, "  %s\n", sentence)
	}
	if r.UndoCommand != "" {
		fmt.Fprintf(w, "\nTo bring it back:\n  %s\n", r.UndoCommand)
	}
	showStoreWarnings(w, r.Warnings, r.WarningsOmitted)
}
