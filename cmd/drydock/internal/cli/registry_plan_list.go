package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/starter"
)

// shortPlan is the number of images up to which a plan is listed without --list.
const shortPlan = 10

func planEntries(r api.RegistryGCReport) int64 { return r.Removed.Tags + r.Untagged.Images }

// listsPlan reports whether the plan's entries follow its summary.
func (c *collection) listsPlan(r api.RegistryGCReport) bool {
	return c.list || planEntries(r)-r.TagKinds.Signatures <= shortPlan
}

// storedPlanList reads a plan's list only if it will be printed, because each page takes a workflow.
func (c *collection) storedPlanList(ctx context.Context, client *starter.Client, plan api.Result[api.RegistryGCReport]) (expired, error) {
	inResult := c.format == "json" && c.request.DryRun
	if !inResult && !c.listsPlan(plan.Report) {
		return nothingExpired, nil
	}
	listed, err := storedExpired(ctx, client, plan)
	return slices.Values(listed), err
}

// showPlanList prints the entries of a plan, or says how to see them. Signatures have lines of their own only with --list.
func (c *collection) showPlanList(w io.Writer, plan api.Result[api.RegistryGCReport], listed expired) {
	r := plan.Report
	if !c.listsPlan(r) {
		fmt.Fprintf(w, "\n%s\n", c.howToList(plan))
		return
	}
	shown := func(item api.ExpiredTag) bool {
		if item.Tag == "" {
			return r.Untagged.Images > 0
		}
		return c.list || r.TagKinds.Signatures == 0 || graph.SubjectOfTag(item.Tag, layout.Digest(item.Digest)) == ""
	}
	showExpired(w, api.Status{DryRun: true, FinishedAt: plan.FinishedAt}, func(yield func(api.ExpiredTag) bool) {
		for item := range listed {
			if shown(item) && !yield(item) {
				return
			}
		}
	})
}

func (c *collection) howToList(plan api.Result[api.RegistryGCReport]) string {
	var entries []string
	if plan.Report.Removed.Tags > 0 {
		entries = append(entries, counted(plan.Report.Removed.Tags, "tag"))
	}
	if plan.Report.Untagged.Images > 0 {
		entries = append(entries, counted(plan.Report.Untagged.Images, "untagged image"))
	}
	text := "To list the " + english.WordSeries(entries, "and") + ", add --list"
	if c.flags.root != "" {
		return text + "."
	}
	return text + ", or run: drydock status " + api.ShellWord(plan.ID)
}
