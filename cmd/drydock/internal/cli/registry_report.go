package cli

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/summary"
)

func init() {
	registerReport(api.WorkflowRegistryGC, showCollection)
	registerReport(api.WorkflowRegistryCheck, showRegistryCheck)
}

func showCollection(w io.Writer, result api.Result[api.RegistryGCReport]) {
	r := result.Report
	showWarnings(w, r.Warnings[:r.LeadingWarnings])
	defer showStoreWarnings(w, r.Warnings[r.LeadingWarnings:], r.WarningsOmitted)
	defer showRequests(w, result.Status, r.Requests)
	if result.Err() != nil && r.Removed == (api.Removed{}) {
		return
	}
	showTagKinds(w, r.DryRun, r.TagKinds)
	if r.DryRun {
		fmt.Fprintf(w, "Would remove %s, and free %s.\n", things(r.Removed), size(r.Removed.Bytes))
	} else {
		fmt.Fprintf(w, "Removed %s, and freed %s.\n", things(r.Removed), size(r.Removed.Bytes))
	}
	before, after := result.FreeBytesBefore, result.FreeBytesAfter
	if !r.DryRun && before != nil && after != nil {
		had, has := sizesApart(*before, *after)
		fmt.Fprintf(w, "The volume had %s free, and now has %s.\n", had, has)
	}
	goal := r.Free
	if goal != nil && goal.Verdict == api.FreeInReach && r.DryRun && len(r.Withheld) == 0 {
		wanted, has := sizesApart(goal.GoalBytes, goal.BeforeBytes)
		fmt.Fprintf(w, "That meets the goal of %s free; the volume has %s now.\n", wanted, has)
	}
	u := r.Undo
	if u != nil && u.SetAsideBytes > 0 && !r.DryRun {
		fmt.Fprintf(w, "%s is set aside and not yet free; \"drydock registry undo\" puts it back until %s.\n",
			size(u.SetAsideBytes), moment(u.Until))
	}
	if r.Note != "" {
		fmt.Fprintf(w, "Note: %s\n", r.Note)
	}
	for _, withheld := range r.Withheld {
		fmt.Fprintln(w, withheld.Message)
	}
	if r.Removed != (api.Removed{}) {
		showUsage(w, r.Repositories, r.RepositoriesOmitted)
		showKept(w, r.Kept)
	}
	if len(r.Consulted) > 0 {
		fmt.Fprintf(w, "\nClusters checked for images in use: %s%s\n", strings.Join(r.Consulted, ", "), andMore(r.ConsultedOmitted))
	}
	if e := r.Explanation; e != nil {
		fmt.Fprintf(w, "\n%s: %s\n", e.Ref, e.Verdict)
		for _, sentence := range e.Because {
			fmt.Fprintf(w, "  %s\n", sentence)
		}
	}
}

func showTagKinds(w io.Writer, dryRun bool, kinds api.TagSummary) {
	switch text := kinds.String(); {
	case text == "":
	case dryRun:
		fmt.Fprintf(w, "Tags to remove: %s.\n", text)
	default:
		fmt.Fprintf(w, "Tags removed: %s.\n", text)
	}
}

func showUsage(w io.Writer, all []api.RepositoryUsage, omitted int64) {
	const most = 15
	var rows [][]string
	for _, r := range all[:min(len(all), most)] {
		rows = append(rows, []string{r.Name, humanize.Comma(r.Tags), humanize.Comma(r.Manifests), size(r.Bytes), size(r.KeptBytes)})
	}
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(w)
	table(w, []string{"REPOSITORY", "TAGS", "MANIFESTS", "GARBAGE", "KEPT"}, rows)
	omitted += int64(len(all) - len(rows))
	if omitted > 0 {
		fmt.Fprintf(w, "and %d more; -o json has a longer list\n", omitted)
	}
}

func showKept(w io.Writer, all []api.Kept) {
	var rows [][]string
	for _, k := range all {
		rows = append(rows, []string{
			string(k.Reason), humanize.Comma(k.Tags), humanize.Comma(k.Manifests), humanize.Comma(k.Blobs), size(k.Bytes),
		})
	}
	if len(rows) > 0 {
		fmt.Fprintln(w)
		table(w, []string{"KEPT FOR", "TAGS", "MANIFESTS", "BLOBS", "SIZE"}, rows)
	}
}

// sizesApart formats two sizes in one unit, and precisely enough that their difference is right to within a tenth.
func sizesApart(a, b int64) (string, string) {
	if a == b {
		return size(a), size(b)
	}
	step := math.Abs(float64(a-b)) / 10
	for i, name := range []string{"TiB", "GiB", "MiB", "KiB"} {
		unit := float64(int64(humanize.TiByte) >> (10 * i))
		digits := max(1, int(math.Ceil(math.Log10(unit/step))))
		if digits <= 3 && float64(max(a, b)) >= unit {
			return fmt.Sprintf("%.*f %s", digits, float64(a)/unit, name), fmt.Sprintf("%.*f %s", digits, float64(b)/unit, name)
		}
	}
	return humanize.Comma(a) + " B", humanize.Comma(b) + " B"
}

func showRegistryCheck(w io.Writer, result api.Result[api.RegistryCheckReport]) {
	r := result.Report
	if result.Err() == nil || r.Tags > 0 {
		fmt.Fprintf(w, "Checked %s: %d broken.\n", counted(r.Tags, "tag"), r.Broken)
	}
	showDamage(w, r)
	showRequests(w, result.Status, r.Requests)
	showStoreWarnings(w, r.Warnings, r.WarningsOmitted)
}

// showRequests says what a run on a bucket cost, unless the run was refused.
func showRequests(w io.Writer, status api.Status, r api.BucketRequests) {
	if r.Total() > 0 && status.Outcome != api.OutcomeRefused {
		fmt.Fprintf(w, "\nRequests to the bucket: %s (%s LIST, %s GET or HEAD, %s PUT, %s DELETE).\n",
			humanize.Comma(r.Total()), humanize.Comma(r.List), humanize.Comma(r.Get), humanize.Comma(r.Put), humanize.Comma(r.Delete))
	}
}

func addRequests(a, b api.BucketRequests) api.BucketRequests {
	return api.BucketRequests{List: a.List + b.List, Get: a.Get + b.Get, Put: a.Put + b.Put, Delete: a.Delete + b.Delete}
}

func showStoreWarnings(w io.Writer, warnings []api.Warning, omitted int64) {
	showWarnings(w, warnings)
	if omitted > 0 {
		fmt.Fprintf(w, "warning: %d more warnings were left out\n", omitted)
	}
}

var things = summary.Things

func counted(count int64, noun string) string { return english.Plural(int(count), noun, "") }

func andMore(omitted int64) string {
	if omitted == 0 {
		return ""
	}
	return ", and " + strconv.FormatInt(omitted, 10) + " more"
}
