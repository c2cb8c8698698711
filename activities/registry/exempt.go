package registry

import (
	"context"
	"reflect"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
)

// threshold returns the size up to which a collection needs no approval, or nil if it needs one whatever its size.
func threshold(c Config, rules policy.Rules, r api.RegistryGCRequest) *policy.Threshold {
	window := withLimits(c, rules.Limits).UndoWindow
	if rules.Approval == nil || !hasOwnSettings(r) || window != nil && *window == 0 {
		return nil
	}
	return rules.Approval.Above
}

// hasOwnSettings reports whether a request leaves all settings to its target. It lists what may be set, so that a new option
// needs approval until somebody decides otherwise.
func hasOwnSettings(r api.RegistryGCRequest) bool {
	return reflect.DeepEqual(r, api.RegistryGCRequest{
		Target: r.Target, DryRun: r.DryRun, Yes: r.Yes, Plan: r.Plan, ListManifests: r.ListManifests, Explain: r.Explain,
	})
}

// exempt marks a reviewed collection that needs no approval, and otherwise tells the approvers why this one does.
func (k *Kind) exempt(ctx context.Context, r api.RegistryGCRequest, report api.RegistryGCReport, reviewed *activities.Reviewed) error {
	rules := k.Env.Rules.Of(KindName, r.Target)
	if rules.Approval == nil || rules.Approval.Above == nil {
		return nil
	}
	own := threshold(k.Targets[r.Target], rules, r) != nil
	if own && r.Plan != "" {
		// A plan that was made with other settings could cut a large run into exempt slices.
		plan, err := k.loadPlan(ctx, r)
		if err != nil {
			return err
		}
		own = plan.request.Plan == "" && hasOwnSettings(plan.request)
	}
	switch {
	case own && report.WouldBeExempt:
		reviewed.Exempt = true
	case own && report.NeedsApproval != "":
		reviewed.Notes = append(reviewed.Notes, "It needs approval because "+report.NeedsApproval+".")
	default:
		reviewed.Notes = append(reviewed.Notes,
			"It needs approval because approval.above exempts only a collection with the target's own settings and an undo window.")
	}
	return nil
}
