package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/kube"
)

// ExecutorDelete is the hidden "drydock executor" command of a deletion.
const ExecutorDelete = "registry-delete"

var deleteOperation = activities.Description[*Kind, api.RegistryDeleteRequest, spec, api.RegistryDeleteReport]{
	Help: "Remove named tags, manifests or repositories",
	Plan: (*Kind).planDeletion, Review: (*Kind).reviewDeletion, CheckScheduled: (*Kind).checkScheduledDeletion,
	Executor: runs(ExecutorDelete, (*target).deletionInput),
}

// DeleteOptions fills a request in from its target's configuration and limits.
func DeleteOptions(c Config, limits policy.Limits, r api.RegistryDeleteRequest) registry.DeleteOptions {
	settings := Options(withLimits(c, limits), api.RegistryGCRequest{})
	settings.Caps, settings.InUse.Hosts = limits.Caps, c.Hosts
	return registry.DeleteOptions{Request: r, Settings: settings, LeastAge: limits.MinAge}
}

func (k *Kind) planDeletion(
	ctx context.Context, r api.RegistryDeleteRequest,
) (plan activities.Plan[spec, api.RegistryDeleteReport], err error) {
	limits := k.Env.Rules.Of(KindName, r.Target).Limits
	if err := DeleteOptions(k.Targets[r.Target], limits, r).Validate(); err != nil {
		return plan, err
	}
	if r.Now && limits.UndoWindow > 0 {
		final := policy.Exceeds("undoWindow", "leave it out",
			"now (--now) cannot be undone, and the target's limits.undoWindow requires at least %s", limits.UndoWindow)
		if err := policy.Excuse(ctx, final); err != nil {
			return plan, err
		}
	}
	if r.Plan != "" {
		if _, err := k.deletionPlannedAt(ctx, r); err != nil {
			return plan, err
		}
	}
	report := api.RegistryDeleteReport{DryRun: r.DryRun, Now: r.Now, Warnings: []api.Warning{}}
	return planAccess(ctx, k, r.Target, access{readOnly: r.DryRun, stop: r.Stop}, report)
}

// deletionPlannedAt returns when the request's plan was made, or why that operation is no plan for the request.
func (k *Kind) deletionPlannedAt(ctx context.Context, r api.RegistryDeleteRequest) (at time.Time, err error) {
	plan, err := activities.Load(ctx, k.Env.Ledger, r.Plan)
	if errors.Is(err, ledger.ErrNotFound) {
		return at, api.BadInput("there is no plan %s; give the ID of a dry run", r.Plan)
	} else if err != nil {
		return at, err
	}
	dry, err := activities.RequestOf[api.RegistryDeleteRequest](plan)
	same := dry.Target == r.Target && slices.Equal(dry.Refs, r.Refs) && slices.Equal(dry.Repos, r.Repos) && dry.Now == r.Now
	switch {
	case err != nil || plan.Workflow != api.WorkflowRegistryDelete || !dry.DryRun || !same:
		return at, api.BadInput("operation %s is not a dry run of a deletion with the same target, refs, repos and now, "+
			"so it is no plan for this one", r.Plan)
	case plan.Status == nil || plan.Status.Outcome != api.OutcomeSucceeded:
		return at, api.Refused("dry run %s has not succeeded, so it is no plan; run another", r.Plan)
	}
	if err := k.Env.Ledger.CheckListWhole(ctx, plan.Operation); err != nil {
		return at, err
	}
	report, err := activities.ReportOf[api.RegistryDeleteReport](plan)
	return report.PlannedAt, err
}

func (t *target) deletionInput(ctx context.Context, r api.RegistryDeleteRequest) (options registry.DeleteOptions, err error) {
	options = DeleteOptions(t.Config, t.op.Plan.Rules.Limits, r)
	settings := &options.Settings
	settings.Remote, settings.Operation, settings.PullThrough = t.pushesPaused(), t.op.ID, &t.PullThrough
	settings.Watched = t.op.Plan.Watched
	if settings.Watched.MinAge > 0 {
		options.LeastAge = 0
	}
	if r.Plan != "" {
		if settings.PlannedAt, err = t.kind.deletionPlannedAt(ctx, r); err != nil {
			return options, err
		}
		if settings.Approved, err = t.kind.listedKeys(ctx, r.Plan); err != nil {
			return options, err
		}
	}
	settings.InUse, settings.Consulted = t.kind.askClusters(ctx, t.Config, (*kube.Cluster).ImageUsers)
	return options, ctx.Err()
}

func (*Kind) checkScheduledDeletion(r api.RegistryDeleteRequest) error {
	if r.DryRun {
		return nil
	}
	return api.BadInput("a deletion overrides the minimum age and keepTags, and nobody confirms a scheduled one; " +
		"schedule RegistryGC with a retention rule instead")
}

func (k *Kind) reviewDeletion(ctx context.Context, _ string, r api.RegistryDeleteRequest) (activities.Review, error) {
	if r.DryRun {
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun = true
	review := activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (activities.Reviewed, error) {
		return k.readDeletion(ctx, r, dryRun)
	}}
	limits := k.Env.Rules.Of(KindName, r.Target).Limits
	if limits.MinAge > 0 || limits.Caps != (policy.Caps{}) {
		review.CheckLimits = activities.OnReport(func(report api.RegistryDeleteReport) error { return policy.Breach("", report.PassedLimits...) })
	}
	return review, nil
}

// readDeletion binds a request to a dry run, and describes that to the approvers.
func (k *Kind) readDeletion(
	ctx context.Context, r api.RegistryDeleteRequest, dryRun *activities.Operation,
) (reviewed activities.Reviewed, err error) {
	report, err := activities.Succeeded[api.RegistryDeleteReport](dryRun)
	if err != nil {
		return reviewed, err
	}
	r.Plan = dryRun.ID
	reviewed.Request, reviewed.Summary = r, deletionSummary(r, report)
	for _, notice := range report.Notices {
		reviewed.Notes = append(reviewed.Notes, notice.Message)
	}
	page, err := ledger.Items[api.ExpiredTag](k.Env.Ledger, dryRun.ID).Page(ctx, "")
	for _, item := range page.Items {
		line := "manifest " + item.Repository + "@" + item.Digest
		if item.Tag != "" {
			line = "tag " + item.Repository + ":" + item.Tag + "@" + item.Digest
		}
		reviewed.Details = append(reviewed.Details, fmt.Sprintf("%s (%s)", line, item.Rule))
	}
	return reviewed, err
}

func deletionSummary(r api.RegistryDeleteRequest, report api.RegistryDeleteReport) string {
	removed := report.Removed
	if removed == (api.Removed{}) && len(report.Images) == 0 {
		return ""
	}
	text := fmt.Sprintf("Delete %s and %s", english.Plural(int(removed.Tags), "tag", ""),
		english.Plural(int(removed.Manifests), "manifest", ""))
	if r.Now {
		text += fmt.Sprintf(", and erase %s for good, also from undo windows.", humanize.IBytes(uint64(removed.Bytes)))
	} else {
		text += fmt.Sprintf(", and set %s aside for undo.", humanize.IBytes(uint64(cmp.Or(report.Undo, &api.UndoSpace{}).SetAsideBytes)))
	}
	if r.InUse {
		text += " That holds even if a cluster uses them."
	}
	if r.Stop {
		text += " The registry is stopped meanwhile."
	}
	return text
}
