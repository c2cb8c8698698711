package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// planCollection finds what is wrong with a request before a Job is spent on it.
func (k *Kind) planCollection(ctx context.Context, r api.RegistryGCRequest) (plan activities.Plan[spec, api.RegistryGCReport], err error) {
	if err := checkRefs(r); err != nil {
		return plan, err
	}
	var earlier dryRun
	if r.Plan != "" {
		if earlier, err = k.loadPlan(ctx, r); err != nil {
			return plan, err
		}
	}
	rules := k.Env.Rules.Of(KindName, r.Target)
	if err := checkLimits(ctx, r, rules.Limits); err != nil {
		return plan, err
	}
	report := api.RegistryGCReport{DryRun: r.DryRun, Warnings: []api.Warning{}}
	plan, err = planAccess(ctx, k, r.Target, access{readOnly: r.DryRun, stop: r.Stop}, report)
	store := plan.Spec.Store
	if store.InBucket() && r.Free != "" {
		return plan, api.Refused("target %s keeps its images in %s, and a bucket has no size, so free (--free) has no meaning there; "+
			"expire tags with --max-size, --keep-last or --older-than instead", r.Target, store)
	}
	options := Options(withLimits(plan.Spec.Config, rules.Limits), r)
	// A real run that cannot start without an approval has a yes in that. An exemption is none.
	options.Confirmed = options.Confirmed || rules.Approval != nil && threshold(plan.Spec.Config, rules, r) == nil
	plan.Spec.Confirmed, plan.Spec.DefaultWindow = options.Confirmed, options.DefaultWindow
	if rules.Approval != nil && r.DryRun && r.Yes {
		plan.Spec.Approvable = rules.Fingerprint
	}
	plan.Applied, plan.Spec.PlanRequests = options.Request, earlier.report.Requests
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
	o := Options(k.Targets[r.Target], r)
	if o.UntaggedAfter != nil || o.KeepUntagged || o.Free != "" {
		return nil
	}
	return api.BadInput(`nobody confirms a scheduled collection, so untagged images would stay and fill the volume; `+
		`add {"untaggedAfter": "30d"}, {"keepUntagged": true} or {"free": "20%%"} to --request, or one of the first two to target %s`,
		r.Target)
}

func (t *target) collectionInput(ctx context.Context, r api.RegistryGCRequest) (options registry.Options, err error) {
	limits := t.op.Plan.Rules.Limits
	options = Options(withLimits(t.Config, limits), r)
	options.Caps, options.Confirmed, options.DefaultWindow = limits.Caps, t.Confirmed, t.DefaultWindow
	options.Remote, options.Operation = t.pushesPaused(), t.op.ID
	options.PullThrough, options.Watched = &t.PullThrough, t.op.Plan.Watched
	if r.DryRun || t.op.Plan.Exempt {
		options.Above = threshold(t.Config, t.op.Plan.Rules, r)
	}
	options.ListManifests = options.ListManifests || t.Approvable != ""
	options.Warnings = slices.Concat(t.Warnings, misread.Find("", t.op.Request))
	if r.Plan == activities.ReviewID(t.op.ID) {
		options.Spent = t.PlanRequests
	}
	if r.Plan != "" {
		if err := t.kind.bindToPlan(ctx, &options); err != nil {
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

func checkRefs(r api.RegistryGCRequest) error {
	if _, err := registry.ReadRefs("keepRefs", strings.NewReader(strings.Join(r.KeepRefs, "\n"))); err != nil {
		return err
	}
	if _, err := registry.ReadRefs("explain", strings.NewReader(r.Explain)); err != nil {
		return api.BadInput("explain (--explain): %.200q is not an image reference such as team/app:v1", r.Explain)
	}
	return nil
}
