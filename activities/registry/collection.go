package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// planCollection finds what is wrong with a request before a Job is spent on it.
func (k *Kind) planCollection(ctx context.Context, r api.RegistryGCRequest) (plan activities.Plan[spec, api.RegistryGCReport], err error) {
	if err := k.checkCollection(ctx, r); err != nil {
		return plan, err
	}
	rules := k.Env.Rules.Of(KindName, r.Target)
	if err := checkLimits(r, rules.Limits); err != nil {
		return plan, err
	}
	plan, err = planAccess(ctx, k, r.Target, access{readOnly: r.DryRun, stop: r.Stop}, api.RegistryGCReport{DryRun: r.DryRun, Warnings: []api.Warning{}})
	if store := plan.Spec.Store; store.Bucket != "" && r.Free != "" {
		return plan, api.Refused("target %s keeps its images in %s, and a bucket has no size, so free (--free) has no meaning there; "+
			"expire tags with --keep-last or --older-than instead", r.Target, store)
	}
	options := Options(withLimits(plan.Spec.Config, rules.Limits), r)
	// A real run on a target that needs approval cannot start without one, and that is a yes.
	options.Confirmed = options.Confirmed || rules.Approval != nil
	plan.Spec.Confirmed, plan.Spec.DefaultWindow = options.Confirmed, options.DefaultWindow
	plan.Applied = options.Request
	if r.Exclusive {
		plan.Spec.Mode = sidecar.Exclusive
	}
	// A setting that waits for known pulls is refused here if nothing records them, before the registry is stopped for it.
	setting := options.Period()
	if err == nil && setting != "" && !plan.Spec.PullThrough && !plan.Spec.gated {
		return plan, registry.ErrNoPulls(setting)
	}
	return plan, err
}

// checkScheduled refuses a scheduled collection that would let untagged images fill the volume without anybody having said so.
func (k *Kind) checkScheduled(r api.RegistryGCRequest) error {
	if r.DryRun {
		return nil
	}
	if o := Options(k.Targets[r.Target], r); o.UntaggedAfter != nil || o.KeepUntagged || o.Free != "" {
		return nil
	}
	return api.BadInput(`nobody confirms a scheduled collection, so untagged images would stay and fill the volume; `+
		`add {"untaggedAfter": "30d"}, {"keepUntagged": true} or {"free": "20%%"} to --request, or one of the first two to target %s`, r.Target)
}

func (t *target) collectionInput(ctx context.Context, r api.RegistryGCRequest) (options registry.Options, err error) {
	limits := t.op.Plan.Rules.Limits
	options = Options(withLimits(t.Config, limits), r)
	options.Caps, options.Confirmed, options.DefaultWindow = limits.Caps, t.Confirmed, t.DefaultWindow
	options.Remote, options.Operation = t.pushesPaused(), t.op.ID
	options.PullThrough = &t.PullThrough
	options.Warnings = slices.Concat(t.Warnings, misread.Find("", t.op.Request))
	if r.Plan != "" {
		if err := t.kind.bindToPlan(ctx, r.Plan, &options); err != nil {
			return options, err
		}
	}
	options.InUse, options.Consulted = t.kind.inUse(ctx, t.Config)
	return options, ctx.Err()
}

// Options fills a request in from its target's configuration, and returns it as the collector's options.
func Options(c Config, r api.RegistryGCRequest) registry.Options {
	r.MinAge = cmp.Or(r.MinAge, c.MinAge, new(api.DefaultMinAge))
	r.UndoWindow = cmp.Or(r.UndoWindow, c.UndoWindow)
	r.UntaggedAfter = cmp.Or(r.UntaggedAfter, c.UntaggedAfter)
	r.KeepUntagged = r.KeepUntagged || c.KeepUntagged
	r.JudgeByPushes = r.JudgeByPushes || c.JudgeByPushes
	r.AllowMostlyUntagged = r.AllowMostlyUntagged || c.AllowMostlyUntagged
	r.Retention = slices.Concat(c.Retention, r.Retention)
	return registry.Options{Request: r, TargetRules: len(c.Retention), Confirmed: r.Yes, DefaultWindow: r.UndoWindow == nil}
}

func (k *Kind) checkCollection(ctx context.Context, r api.RegistryGCRequest) error {
	if _, err := registry.ReadRefs("keepRefs", strings.NewReader(strings.Join(r.KeepRefs, "\n"))); err != nil {
		return err
	}
	if _, err := registry.ReadRefs("explain", strings.NewReader(r.Explain)); err != nil {
		return api.BadInput("explain (--explain): %.200q is not an image reference such as team/app:v1", r.Explain)
	}
	if r.Plan == "" {
		return nil
	}
	plan, err := k.Env.Ledger.Get(ctx, r.Plan)
	if errors.Is(err, ledger.ErrNotFound) {
		return api.BadInput("there is no plan %s; give the ID of a dry run", r.Plan)
	} else if err != nil {
		return err
	}
	planned, err := api.Decode[api.RegistryGCRequest](plan.Request)
	switch {
	case err != nil || plan.Workflow != api.WorkflowRegistryGC || !planned.DryRun:
		return api.BadInput("operation %s is not a dry run of a collection, so it is no plan", r.Plan)
	case plan.Target != r.Target:
		return api.BadInput("plan %s is for target %s, not %s", r.Plan, plan.Target, r.Target)
	case plan.Status == nil || plan.Status.Outcome != api.OutcomeSucceeded:
		return api.Refused("dry run %s has not succeeded, so it is no plan; run another", r.Plan)
	}
	return k.checkWhole(ctx, r.Plan)
}

// bindToPlan keeps a collection from removing what the dry run with this ID did not list.
func (k *Kind) bindToPlan(ctx context.Context, id string, options *registry.Options) error {
	plan, err := activities.Load(ctx, k.Env.Ledger, id)
	if err != nil {
		return err
	}
	planned, err := activities.RequestOf[api.RegistryGCRequest](plan)
	if err != nil {
		return err
	}
	if planned.ListManifests {
		options.PlannedAt = plan.Result().FinishedAt
	}
	options.Approved = &[]string{}
	for record, err := range ledger.Items[api.ExpiredTag](k.Env.Ledger, id).All(ctx) {
		if err != nil {
			return err
		}
		*options.Approved = append(*options.Approved, record.Value.Key())
	}
	return nil
}
