package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/starter"
)

func init() { registerReport(api.WorkflowRegistryUndo, showRegistryUndo) }

func registryUndoCommand(s *session) *cobra.Command {
	var flags storeFlags
	var request api.RegistryUndoRequest
	var only api.UndoSelection
	var operations []string
	command := &cobra.Command{
		Use: "undo TARGET | --root DIR", Short: "Put back what collections with an undo window set aside",
		Long: "Put back what collections with an undo window set aside. " +
			"A tag that has been pushed again in the meantime is not overwritten.\n\n" +
			"With --ref, --repo or --operation, only those images come back, with their children and signatures. The rest stays set aside.",
		Example: "  drydock registry undo demo --list\n" +
			"  drydock registry undo demo --ref team/app:v1\n" +
			"  drydock registry undo demo",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if len(operations) > 1 {
				return api.BadInput("--operation was given %d times; undo one operation at a time", len(operations))
			}
			for _, id := range operations {
				if err := api.ValidateID(id); err != nil {
					return err
				}
				only.Operation = id
			}
			if len(only.Refs)+len(only.Repos)+len(operations) > 0 {
				request.Only = &only
			}
			if err := s.approveStoppedUndo(ctx, flags, request); err != nil {
				return err
			}
			request.Target = flags.target
			if flags.root == "" {
				inFull := func(c *starter.Client, result api.Result[api.RegistryUndoReport]) (api.RegistryUndoReport, error) {
					return c.FullUndo(ctx, result)
				}
				return operateInFull(ctx, s, flags.startFlags, request, inFull)
			}
			options := registry.UndoOptions{DryRun: request.DryRun, List: request.List, Only: request.Only, Offline: flags.offline}
			return concludeHere(ctx, s, flags, api.WorkflowRegistryUndo, func(progress func(api.Progress)) (api.RegistryUndoReport, error) {
				return registry.Undo(ctx, flags.root, options, progress)
			})
		},
	}
	flags.add(command, true)
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only report what would be put back")
	command.Flags().BoolVar(&request.Stop, "stop", false,
		"stop the registry meanwhile, so that it needs no gate; pulls and pushes fail until it is back")
	command.Flags().BoolVar(&request.List, "list", false, "only list what is set aside")
	command.Flags().StringArrayVar(&only.Refs, "ref", nil, "put back only the image `REPO:TAG` or REPO@DIGEST; repeatable")
	command.Flags().StringArrayVar(&only.Repos, "repo", nil,
		"put back only the repositories with this name, or that match this `REGEX`; repeatable")
	command.Flags().StringArrayVar(&operations, "operation", nil, "put back only what the collection with this `ID` set aside")
	return command
}

func showRegistryUndo(w io.Writer, result api.Result[api.RegistryUndoReport]) {
	r := result.Report
	switch {
	case r.List && (result.Err() == nil || len(r.Collections) > 0):
		showSetAside(w, r)
	case !r.List && (result.Err() == nil || r.Restored != (api.Removed{})):
		showRestored(w, r)
	}
	showRequests(w, result.Status, r.Requests)
	showStoreWarnings(w, r.Warnings, r.WarningsOmitted)
}

func showRestored(w io.Writer, r api.RegistryUndoReport) {
	const screenful = 50
	verb := "Put"
	if r.DryRun {
		verb = "Would put"
	}
	fmt.Fprintf(w, "%s back %s (%s).\n", verb, things(r.Restored), size(r.Restored.Bytes))
	keepFirst(&r.Images, &r.ImagesOmitted, screenful)
	for _, image := range r.Images {
		fmt.Fprintf(w, "  %s\n", image.Ref())
	}
	if r.ImagesOmitted > 0 {
		fmt.Fprintf(w, "  and %d more; -o json has a longer list\n", r.ImagesOmitted)
	}
	if r.Note != "" {
		fmt.Fprintf(w, "\n%s\n", r.Note)
	}
}

func showSetAside(w io.Writer, r api.RegistryUndoReport) {
	if len(r.Collections) == 0 && r.CollectionsOmitted == 0 {
		fmt.Fprintln(w, "Found nothing that is set aside.")
		return
	}
	var collections, images [][]string
	for _, c := range r.Collections {
		until := moment(c.Until)
		if c.Until.Before(time.Now()) {
			until = "the next collection"
		}
		collections = append(collections, []string{
			c.Operation, moment(c.StartedAt), until, humanize.Comma(c.Tags), humanize.Comma(c.Untagged), size(c.Bytes),
		})
	}
	table(w, []string{"OPERATION", "STARTED", "SET ASIDE UNTIL", "TAGS", "UNTAGGED", "SIZE"}, collections)
	if r.CollectionsOmitted > 0 {
		fmt.Fprintf(w, "and %d more\n", r.CollectionsOmitted)
	}
	for _, image := range r.Images {
		operation := image.Operation
		if image.Replaced {
			operation += " (the tag has been pushed again)"
		}
		images = append(images, []string{image.Ref(), abbreviatedDigest(image.Digest), operation})
	}
	if len(images) > 0 {
		fmt.Fprintln(w)
		table(w, []string{"IMAGE", "DIGEST", "OPERATION"}, images)
	}
	if r.ImagesOmitted > 0 {
		fmt.Fprintf(w, "and %d more; narrow the list with --repo or --operation\n", r.ImagesOmitted)
	}
	fmt.Fprintln(w, "\nTo put some back, run \"drydock registry undo\" with --ref IMAGE, --repo NAME or --operation ID instead of --list.")
}

// abbreviatedDigest returns the first twelve digits of a digest, as container tools show it.
func abbreviatedDigest(digest string) string {
	_, digits, _ := strings.Cut(digest, ":")
	return digits[:min(len(digits), 12)]
}
