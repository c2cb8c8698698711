package registry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

func (c *collection) summarize() api.RegistryGCReport {
	report := api.RegistryGCReport{DryRun: c.opts.DryRun}
	report.Consulted, report.ConsultedOmitted = fit(c.opts.Consulted, listBudget/4)
	report.Warnings, report.WarningsOmitted = c.listWarnings()
	if c.graph == nil {
		return report
	}
	report.Warnings, report.LeadingWarnings = slices.Insert(report.Warnings, 0, c.evidence.caveats...), len(c.evidence.caveats)
	report.PullsKnownSince = c.evidence.pulls.Since
	report.Removed = c.removed()
	report.Undo = c.undoSpace()
	if report.Undo != nil {
		report.Removed.Bytes -= report.Undo.SetAsideBytes
	}
	report.Repositories, report.RepositoriesOmitted = fit(c.usage(), listBudget)
	report.Kept = c.kept()
	report.Note = c.note(report)
	if c.opts.Explain != "" {
		report.Explanation = c.explain()
	}
	return report
}

// tally counts n in the figure for its kind.
func tally(n *graph.Node, into *api.Removed) {
	if n.State != graph.Present {
		return
	}
	into.Bytes += n.Size
	switch n.Kind {
	case graph.Tag:
		into.Tags++
	case graph.Revision:
		into.Manifests++
	case graph.Blob:
		into.Blobs++
	case graph.Upload:
		into.Uploads++
	case graph.Layer, graph.Everything:
	}
}

func (c *collection) removed() api.Removed {
	removed := api.Removed{Repositories: c.emptied}
	for n := range c.graph.Nodes() {
		if n.Gone {
			tally(n, &removed)
		}
	}
	return removed
}

func (c *collection) undoSpace() *api.UndoSpace {
	var space api.UndoSpace
	for _, n := range c.graph.Blobs {
		switch {
		case n.Gone && c.setsAside(n):
			space.SetAsideBytes += n.Size
			space.HeldBytes += n.Size
		case n.Gone && c.aside.purge[n]:
			space.PurgedBytes += n.Size
		case n.Cause != nil && n.Cause.Reason == api.KeptUndo:
			space.HeldBytes += n.Size
		}
	}
	if gone := c.removed(); c.opts.UndoWindow > 0 && (gone.Tags+gone.Manifests+space.SetAsideBytes > 0) {
		space.Until = c.start.Add(c.opts.UndoWindow).UTC().Truncate(time.Second)
	}
	if space == (api.UndoSpace{}) {
		return nil
	}
	return &space
}

func (c *collection) usage() []api.RepositoryUsage {
	type share struct{ gone, kept api.Removed }
	shares := map[*graph.Repository]*share{nil: {}}
	for _, repo := range c.graph.Repositories {
		shares[repo] = &share{}
	}
	for n := range c.graph.Nodes() {
		if n.Gone {
			tally(n, &shares[n.Repo].gone)
		} else {
			tally(n, &shares[n.Repo].kept)
		}
	}
	usage := make([]api.RepositoryUsage, len(c.graph.Repositories))
	for i, repo := range c.graph.Repositories {
		gone, kept := shares[repo].gone, shares[repo].kept
		usage[i] = api.RepositoryUsage{Name: repo.Name(), Tags: gone.Tags, Manifests: gone.Manifests, Bytes: gone.Bytes, KeptBytes: kept.Bytes}
	}
	slices.SortStableFunc(usage, func(a, b api.RepositoryUsage) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.KeptBytes, a.KeptBytes))
	})
	return usage
}

func (c *collection) kept() (kept []api.Kept) {
	totals := map[api.KeepReason]*api.Removed{}
	for n := range c.graph.Nodes() {
		if n.Cause != nil {
			if totals[n.Cause.Reason] == nil {
				totals[n.Cause.Reason] = &api.Removed{}
			}
			tally(n, totals[n.Cause.Reason])
		}
	}
	for reason, t := range totals {
		if *t != (api.Removed{}) {
			kept = append(kept, api.Kept{Reason: reason, Tags: t.Tags, Manifests: t.Manifests, Blobs: t.Blobs, Uploads: t.Uploads, Bytes: t.Bytes})
		}
	}
	slices.SortFunc(kept, func(a, b api.Kept) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Reason, b.Reason)) })
	return kept
}

// remedies say how to free what is kept for a reason.
var remedies = map[api.KeepReason]string{
	api.KeptTagged:         "is tagged (--keep-last and --older-than expire tags)",
	api.KeptRetention:      "is kept by retention rules",
	api.KeptInUse:          "is in use",
	api.KeptListed:         "is listed in --keep-from",
	api.KeptUntagged:       "is kept by --keep-untagged",
	api.KeptRecent:         "was used too recently (see --min-age)",
	api.KeptUnapproved:     "was not in the confirmed plan",
	api.KeptClusterUnknown: "may be in use in a cluster that could not be read",
	api.KeptDoubt:          "is in doubt (see the warnings)",
	api.KeptUndo:           "is set aside",
	api.KeptClaimed:        "was used during the collection",
	api.KeptFailed:         "could not be removed (see the warnings)",
	api.KeptCanceled:       "was not reached",
}

func (c *collection) note(report api.RegistryGCReport) string {
	switch {
	case report.Undo != nil && report.Undo.HeldBytes > 0:
		verb := "is"
		if c.opts.DryRun && report.Undo.SetAsideBytes > 0 {
			verb = "would be"
		}
		return fmt.Sprintf("%s %s set aside and not yet free: the first collection after the undo window purges it.", size(report.Undo.HeldBytes), verb)
	case report.Removed.Bytes > 0:
		return ""
	case len(report.Kept) == 0:
		return "There is no space to free: the store holds no images."
	}
	reasons := make([]string, len(report.Kept))
	for i, kept := range report.Kept {
		reasons[i] = size(kept.Bytes) + " " + remedies[kept.Reason]
	}
	return "No space can be freed: " + strings.Join(reasons, "; ") + "."
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func (c *collection) expiredTags() (tags []api.ExpiredTag) {
	if c.graph == nil {
		return nil
	}
	for _, repo := range c.graph.Repositories {
		for _, n := range repo.Tags {
			if n.Gone && n.State == graph.Present {
				tags = append(tags, expiredTag(n))
			}
		}
	}
	return tags
}
