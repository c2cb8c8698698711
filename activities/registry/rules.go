package registry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
)

// checkLimits refuses the options that a target's limits forbid. Only the executor can tell whether a run passes the caps.
func checkLimits(ctx context.Context, r api.RegistryGCRequest, limits policy.Limits) error {
	var purge error
	if r.PurgeUndo && limits.UndoWindow > 0 {
		purge = policy.Exceeds("undoWindow", "", "purgeUndo (--purge-undo) would end undo windows early, "+
			"and the target's limits.undoWindow requires at least %s", limits.UndoWindow)
	}
	return policy.Excuse(ctx, purge,
		policy.AtLeast("minAge (--min-age)", r.MinAge, "minAge", limits.MinAge),
		policy.AtLeast("undoWindow (--undo-window)", r.UndoWindow, "undoWindow", limits.UndoWindow),
	)
}

// withLimits raises a target's defaults to its limits.
func withLimits(c Config, limits policy.Limits) Config {
	c.MinAge = new(max(*cmp.Or(c.MinAge, new(api.DefaultMinAge)), limits.MinAge))
	if limits.UndoWindow > 0 {
		c.UndoWindow = new(max(*cmp.Or(c.UndoWindow, new(api.Duration)), limits.UndoWindow))
	}
	return c
}

// reviewUndo asks for a window if the undo stops the registry. An undo destroys nothing, so it needs no approval.
func (*Kind) reviewUndo(_ context.Context, _ string, r api.RegistryUndoRequest) (activities.Review, error) {
	return activities.Review{Stops: r.Stop && !r.DryRun && !r.List}, nil
}

func (k *Kind) reviewCollection(ctx context.Context, id string, r api.RegistryGCRequest) (activities.Review, error) {
	if r.DryRun {
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun, dry.ListManifests = true, true
	review := activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (activities.Reviewed, error) {
		return k.readReview(ctx, r, dryRun)
	}}
	if k.Env.Rules.Of(KindName, r.Target).Limits.Caps != (policy.Caps{}) {
		review.CheckLimits = activities.OnReport(func(report api.RegistryGCReport) error { return policy.Breach("", report.PassedLimits...) })
	}
	approvable, err := k.approvable(ctx, id, r)
	if approvable {
		review.Made = r.Plan
	}
	return review, err
}

// readReview binds a request to a dry run, and describes that to the approvers.
func (k *Kind) readReview(
	ctx context.Context, r api.RegistryGCRequest, dryRun *activities.Operation,
) (reviewed activities.Reviewed, err error) {
	report, err := activities.Succeeded[api.RegistryGCReport](dryRun)
	if err != nil {
		return reviewed, err
	}
	if err := k.exempt(ctx, r, report, &reviewed); err != nil {
		return reviewed, err
	}
	r.Plan = dryRun.ID
	reviewed.Request, reviewed.Summary = r, summary(r, report)
	if kinds := report.TagKinds.String(); kinds != "" {
		reviewed.Notes = append(reviewed.Notes, "Tags to remove: "+kinds+".")
	}
	if report.Note != "" {
		reviewed.Notes = append(reviewed.Notes, report.Note)
	}
	for _, withheld := range report.Withheld {
		reviewed.Notes = append(reviewed.Notes, withheld.Message)
	}
	page, err := ledger.Items[api.ExpiredTag](k.Env.Ledger, dryRun.ID).Page(ctx, "")
	for _, item := range page.Items {
		reviewed.Details = append(reviewed.Details, detail(item))
	}
	return reviewed, err
}

func detail(item api.ExpiredTag) string {
	used := item.LastUsed.Format(time.DateOnly)
	switch {
	case item.Tag != "":
		return fmt.Sprintf("tag %s:%s, last used %s (%s)", item.Repository, item.Tag, used, item.Rule)
	case item.Rule != "":
		return fmt.Sprintf("untagged image %s@%s, last used %s", item.Repository, item.Digest, used)
	}
	return "manifest " + item.Repository + "@" + item.Digest
}

func summary(r api.RegistryGCRequest, report api.RegistryGCReport) string {
	removed, undo := report.Removed, *cmp.Or(report.Undo, &api.UndoSpace{})
	if removed == (api.Removed{}) {
		return ""
	}
	text := fmt.Sprintf("Remove %s, %s, %s and %s, and free %s.",
		english.Plural(int(removed.Tags), "tag", ""), english.Plural(int(removed.Manifests), "manifest", ""),
		english.Plural(int(removed.Blobs), "blob", ""), english.Plural(int(removed.Uploads), "upload", ""),
		humanize.IBytes(uint64(removed.Bytes)))
	if undo.SetAsideBytes > 0 {
		text += fmt.Sprintf(" Set %s aside for undo.", humanize.IBytes(uint64(undo.SetAsideBytes)))
	}
	if r.PurgeUndo {
		text += " Give up undoing earlier collections."
	}
	if r.Stop {
		text += " The registry is stopped meanwhile."
	}
	return text
}
