package activities

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/api"
)

// maxNoteBytes bounds the warnings and notes of a proposal, as MaxDetails bounds its items.
const maxNoteBytes = 64 << 10

// lines returns what approvers are shown below the summary. Warnings come first, so that no long list can hide them.
func (r Reviewed) lines(dryRun *Operation) (lines []string) {
	notes, room := slices.Concat(warningsOf(dryRun), r.Notes), maxNoteBytes
	for i, note := range notes {
		room -= len(note)
		if room < 0 {
			lines = append(lines, fmt.Sprintf("%.400s", note),
				fmt.Sprintf("that line may be cut short, and %d more warnings and notes of the dry run %s do not fit here", len(notes)-i-1, dryRun.ID))
			break
		}
		lines = append(lines, note)
	}
	for _, line := range r.Details[:min(len(r.Details), MaxDetails)] {
		lines = append(lines, fmt.Sprintf("%.400s", line))
	}
	if len(r.Details) > MaxDetails {
		lines = append(lines, "and more, which the dry run "+dryRun.ID+" lists")
	}
	return lines
}

// warningsOf reads the fields that the reports of all kinds have in common, so that no kind can forget to pass them on.
func warningsOf(dryRun *Operation) (lines []string) {
	var report struct {
		Warnings        []api.Warning `json:"warnings"`
		WarningsOmitted int64         `json:"warningsOmitted"`
	}
	_ = json.Unmarshal(dryRun.Report, &report) // The kind has read this report already.
	for _, warning := range report.Warnings {
		lines = append(lines, "warning: "+warning.Path+": "+warning.Message)
	}
	if report.WarningsOmitted > 0 {
		lines = append(lines, fmt.Sprintf("warning: %d more warnings were left out", report.WarningsOmitted))
	}
	return lines
}
