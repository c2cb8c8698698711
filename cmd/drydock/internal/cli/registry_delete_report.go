package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/summary"
)

func init() { registerReport(api.WorkflowRegistryDelete, showImageDeletion) }

func showImageDeletion(w io.Writer, result api.Result[api.RegistryDeleteReport]) {
	r := result.Report
	if result.Outcome == api.OutcomeSucceeded || result.Outcome != api.OutcomeRefused && r.Removed != (api.Removed{}) {
		showDeleted(w, r)
	} else if r.Note != "" && result.Outcome != api.OutcomeRefused {
		fmt.Fprintf(w, "Note: %s\n", r.Note)
	}
	showSome(w, "", r.Notices, r.NoticesOmitted, func(n api.DeleteNotice) string { return n.Message })
	if result.Outcome != api.OutcomeRefused {
		const shared = "These layers stay, because other images need them:"
		showSome(w, shared, r.SharedLayers, r.SharedLayersOmitted, func(l api.SharedLayer) string {
			return fmt.Sprintf("  %s  %s, for %s", l.Digest, size(l.Bytes), l.NeededBy)
		})
		showSome(w, "These are not erased:", r.Remaining, r.RemainingOmitted, func(file api.Warning) string {
			return "  " + file.Path + ": " + file.Message
		})
	}
	switch {
	case len(r.Consulted) > 0:
		fmt.Fprintf(w, "\nClusters checked for images in use: %s%s\n", strings.Join(r.Consulted, ", "), andMore(r.ConsultedOmitted))
	case result.Target == "" && r.DryRun && result.Err() == nil:
		fmt.Fprintln(w, "\nWith --root, no cluster is asked which images it uses.")
	}
	showRequests(w, result.Status, r.Requests)
	showStoreWarnings(w, r.Warnings, r.WarningsOmitted)
	if r.Undo != nil && !r.DryRun {
		fmt.Fprintf(w, "\nTo undo this: drydock registry undo %s --operation %s\n",
			cmp.Or(result.Target, "--root DIR"), api.ShellWord(result.ID))
	}
}

func showDeleted(w io.Writer, r api.RegistryDeleteReport) {
	remove, erase := "Deleted", "erased"
	if r.DryRun {
		remove, erase = "Would delete", "erase"
	}
	switch {
	case r.Now && !r.DryRun && len(r.Remaining) > 0:
		fmt.Fprintf(w, "Deleted %s, but not all of the bytes are erased.\n", summary.Things(r.Removed))
	case r.Now:
		fmt.Fprintf(w, "%s %s, and %s %s for good.\n", remove, summary.Things(r.Removed), erase, size(r.Removed.Bytes))
	case r.Undo != nil && r.Undo.SetAsideBytes == 0:
		fmt.Fprintf(w, "%s %s. That can be undone until %s.\n", remove, summary.Things(r.Removed), moment(r.Undo.Until))
	case r.Undo != nil:
		fmt.Fprintf(w, "%s %s, and set %s aside until %s.\n",
			remove, summary.Things(r.Removed), size(r.Undo.SetAsideBytes), moment(r.Undo.Until))
	default:
		fmt.Fprintf(w, "%s %s.\n", remove, summary.Things(r.Removed))
	}
	showSome(w, "", foldManifests(r.Images), r.ImagesOmitted, func(image api.ExpiredTag) string {
		line := "  " + image.Repository + "@" + image.Digest
		if image.Tag != "" {
			line = "  " + image.Repository + ":" + image.Tag + "  " + abbreviatedDigest(image.Digest)
		}
		if _, window, found := strings.Cut(image.Rule, ", "); found {
			line += "  " + window
		}
		return line
	})
	if r.Quarantined > 0 {
		fmt.Fprintf(w, "Erased %s from the quarantine.\n", counted(r.Quarantined, "file"))
	}
	if r.Note != "" {
		fmt.Fprintf(w, "\nNote: %s\n", r.Note)
	}
}

// foldManifests leaves out the manifests for which a listed tag stands.
func foldManifests(all []api.ExpiredTag) (images []api.ExpiredTag) {
	tagged := map[[2]string]bool{}
	for _, image := range all {
		if image.Tag != "" {
			tagged[[2]string{image.Repository, image.Digest}] = true
		}
	}
	for _, image := range all {
		if image.Tag != "" || !tagged[[2]string{image.Repository, image.Digest}] {
			images = append(images, image)
		}
	}
	return images
}

// showSome prints the start of a list after an empty line, unless the list is empty.
func showSome[Item any](w io.Writer, heading string, items []Item, omitted int64, line func(Item) string) {
	const most = 20
	keepFirst(&items, &omitted, most)
	if len(items) == 0 && omitted == 0 {
		return
	}
	fmt.Fprintln(w)
	if heading != "" {
		fmt.Fprintln(w, heading)
	}
	for _, item := range items {
		fmt.Fprintln(w, line(item))
	}
	if omitted > 0 {
		fmt.Fprintf(w, "  and %d more; -o json has a longer list\n", omitted)
	}
}
