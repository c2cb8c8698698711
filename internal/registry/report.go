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
	"github.com/drydock-ops/drydock/internal/registry/tagkind"
)

// summarize adds the plan's outcome to a report.
func (p *plan) summarize(report *api.RegistryGCReport) {
	leading := slices.Concat(p.evidence.caveats, p.gaveWayWarning())
	report.Warnings, report.LeadingWarnings = slices.Insert(report.Warnings, 0, leading...), len(leading)
	report.Untagged = p.countUntagged()
	report.WouldBeExempt, report.NeedsApproval, report.PassedLimits = p.forecast.exempt, p.forecast.needsApproval, p.forecast.passedLimits
	report.PullsKnownSince = p.evidence.pulls.Since
	report.Removed = p.removed()
	report.TagKinds = p.tagKinds()
	report.Undo = p.undoSpace()
	if report.Undo != nil {
		report.Removed.Bytes -= report.Undo.SetAsideBytes
	}
	report.Repositories, report.RepositoriesOmitted = fit(p.usage(), listBudget)
	report.Kept = p.kept()
	if p.room != nil {
		report.Free = &p.room.FreeGoal
	}
	report.Withheld = p.withheld(report)
	report.Note = p.note(report)
	if p.opts.Explain != "" {
		report.Explanation = p.explain()
	}
}

// tally adds n to the count for its kind, and its size to the bytes.
func tally(n *graph.Node, into *api.Removed) {
	if n.State != graph.Present {
		return
	}
	into.Bytes += n.Size()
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

func (p *plan) removed() api.Removed {
	removed := api.Removed{Repositories: int64(p.emptied)}
	for n := range p.graph.Nodes() {
		if n.Gone {
			tally(n, &removed)
		}
	}
	return removed
}

// tagKinds counts the removed tags by kind. A signature of an image that this store never had is a tag like any other.
func (p *plan) tagKinds() api.TagSummary {
	var kinds tagkind.Tally
	for _, repo := range p.graph.Repositories {
		for _, tag := range where(repo.Tags, isGoneTag) {
			if tag.Subject() != nil {
				kinds.AddSignature()
			} else {
				kinds.Add(tag.Name())
			}
		}
	}
	return kinds.Summary()
}

func (p *plan) undoSpace() *api.UndoSpace {
	space := api.UndoSpace{GaveWay: int64(len(p.aside.gaveWay))}
	for _, n := range p.graph.Blobs {
		switch {
		case n.Gone && p.setsAside(n):
			space.SetAsideBytes += n.Size()
			space.HeldBytes += n.Size()
		case n.Gone && p.aside.purge[n]:
			space.PurgedBytes += n.Size()
		case n.Cause != nil && n.Cause.Reason == api.KeptUndo:
			space.HeldBytes += n.Size()
		}
	}
	gone := p.removed()
	if p.journal != nil && gone.Tags+gone.Manifests+space.SetAsideBytes > 0 {
		space.Until = p.journal.Until.Truncate(time.Second)
	}
	if space == (api.UndoSpace{}) {
		return nil
	}
	return &space
}

func (p *plan) usage() []api.RepositoryUsage {
	type share struct{ gone, kept api.Removed }
	shares := map[*graph.Repository]*share{}
	for _, repo := range p.graph.Repositories {
		shares[repo] = &share{}
	}
	for n := range p.graph.Nodes() {
		switch {
		case !n.HasRepo():
		case n.Gone:
			tally(n, &shares[n.Repo].gone)
		default:
			tally(n, &shares[n.Repo].kept)
		}
	}
	usage := make([]api.RepositoryUsage, len(p.graph.Repositories))
	for i, repo := range p.graph.Repositories {
		gone, kept := shares[repo].gone, shares[repo].kept
		usage[i] = api.RepositoryUsage{
			Name: repo.Name(), Tags: gone.Tags, Manifests: gone.Manifests, Bytes: gone.Bytes, KeptBytes: kept.Bytes,
		}
	}
	slices.SortStableFunc(usage, func(a, b api.RepositoryUsage) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.KeptBytes, a.KeptBytes))
	})
	return usage
}

func (p *plan) kept() (kept []api.Kept) {
	totals := map[api.KeepReason]*api.Removed{}
	for n := range p.graph.Nodes() {
		if n.Cause != nil {
			if totals[n.Cause.Reason] == nil {
				totals[n.Cause.Reason] = &api.Removed{}
			}
			tally(n, totals[n.Cause.Reason])
		}
	}
	for reason, t := range totals {
		if *t != (api.Removed{}) {
			kept = append(kept, api.Kept{
				Reason: reason, Tags: t.Tags, Manifests: t.Manifests, Blobs: t.Blobs, Uploads: t.Uploads, Bytes: t.Bytes,
			})
		}
	}
	slices.SortFunc(kept, func(a, b api.Kept) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Reason, b.Reason)) })
	return kept
}

// remedies explain, for each reason, why bytes could not be freed. Each follows a size, as in "2 GiB is in use".
var remedies = map[api.KeepReason]string{
	api.KeptTagged:         "is tagged (--keep-last, --older-than and --free expire tags)",
	api.KeptRetention:      "is kept by retention rules",
	api.KeptSpared:         "is spared by --free",
	api.KeptHold:           "is held (see drydock registry holds)",
	api.KeptInUse:          "is in use",
	api.KeptListed:         "is listed in --keep-from",
	api.KeptUntagged:       "is kept by --keep-untagged",
	api.KeptNoRule:         "is in untagged images (see --untagged-after)",
	api.KeptPulled:         "is in untagged images that clients pull",
	api.KeptPullsUnknown:   "waits until pulls are known (see --judge-by-pushes)",
	api.KeptRecent:         "was used too recently (see --min-age)",
	api.KeptUnapproved:     "was not in the confirmed plan",
	api.KeptClusterUnknown: "may be in use in a cluster that could not be read",
	api.KeptDoubt:          "may be needed by something damaged or unknown (see the warnings)",
	api.KeptUndo:           "is set aside for undo",
	api.KeptClaimed:        "was used during the collection",
	api.KeptFailed:         "could not be removed (see the warnings)",
}

func (p *plan) note(report *api.RegistryGCReport) string {
	switch {
	case slices.ContainsFunc(p.garbage, func(n *graph.Node) bool { return n.Cause == causeCanceled }):
		return "The collection stopped before it had removed all of the garbage; run it again to remove the rest."
	case report.Free != nil && report.Free.Verdict == api.FreeHasRoom:
		return p.room.enough()
	case report.Undo != nil && report.Undo.HeldBytes > 0:
		verb := "is"
		if p.opts.DryRun && report.Undo.SetAsideBytes > 0 {
			verb = "would be"
		}
		return fmt.Sprintf("%s %s set aside and not yet free: the first collection after the undo window purges it, "+
			"or one with --purge-undo.", size(report.Undo.HeldBytes), verb)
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
