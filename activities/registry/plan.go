package registry

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/registry"
)

// dryRun is a finished dry run, which a collection can name as its plan.
type dryRun struct {
	*activities.Operation
	request api.RegistryGCRequest
	spec    spec
	report  api.RegistryGCReport
}

// loadPlan returns the dry run that a request names. Its error has a cause if that operation is no plan for the request.
func (k *Kind) loadPlan(ctx context.Context, r api.RegistryGCRequest) (plan dryRun, err error) {
	plan.Operation, err = activities.Load(ctx, k.Env.Ledger, r.Plan)
	if errors.Is(err, ledger.ErrNotFound) {
		return plan, api.BadInput("there is no plan %s; give the ID of a dry run", r.Plan)
	} else if err != nil {
		return plan, err
	}
	plan.request, err = activities.RequestOf[api.RegistryGCRequest](plan.Operation)
	switch {
	case err != nil || plan.Workflow != api.WorkflowRegistryGC || !plan.request.DryRun:
		return plan, api.BadInput("operation %s is not a dry run of a collection, so it is no plan", r.Plan)
	case plan.Target != r.Target:
		return plan, api.BadInput("plan %s is for target %s, not %s", r.Plan, plan.Target, r.Target)
	case plan.Status == nil || plan.Status.Outcome != api.OutcomeSucceeded:
		return plan, api.Refused("dry run %s has not succeeded, so it is no plan; run another", r.Plan)
	}
	if err := k.Env.Ledger.CheckListWhole(ctx, plan.Operation.Operation); err != nil {
		return plan, err
	}
	if plan.spec, err = activities.SpecOf[spec](plan.Operation); err != nil {
		return plan, err
	}
	plan.report, err = activities.ReportOf[api.RegistryGCReport](plan.Operation)
	return plan, err
}

// bindToPlan keeps a collection from removing what its plan did not list.
func (k *Kind) bindToPlan(ctx context.Context, options *registry.Options) error {
	plan, err := k.loadPlan(ctx, options.Request)
	if err != nil {
		return err
	}
	// A plan that lists its manifests only for approvers does not narrow the dry run that is made in its place.
	if plan.request.ListManifests || plan.spec.Approvable != "" && !options.DryRun {
		options.PlannedAt = plan.Status.FinishedAt
	}
	options.Approved, err = k.listedKeys(ctx, plan.ID)
	return err
}

// listedKeys returns the key of each item that a dry run has stored.
func (k *Kind) listedKeys(ctx context.Context, id string) (*[]string, error) {
	keys := []string{}
	for record, err := range ledger.Items[api.ExpiredTag](k.Env.Ledger, id).All(ctx) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, record.Value.Key())
	}
	return &keys, nil
}

// freshPlan is how long after its end a requester's dry run still shows approvers the registry as it is.
const freshPlan = 15 * time.Minute

// approvable reports whether approvers can be shown a request's own plan, so that the registry is not scanned again for them.
func (k *Kind) approvable(ctx context.Context, id string, r api.RegistryGCRequest) (bool, error) {
	rules := k.Env.Rules.Of(KindName, r.Target)
	if r.Plan == "" || rules.Approval == nil {
		return false, nil
	}
	op, err := activities.Load(ctx, k.Env.Ledger, id)
	if err != nil {
		return false, err
	}
	plan, err := k.loadPlan(ctx, r)
	if api.CauseOf(err) != "" {
		return false, nil // The dry run for the approvers then says what is wrong with the plan.
	} else if err != nil {
		return false, err
	}
	return plan.shows(r, rules.Fingerprint, time.UnixMilli(op.StartedAt)), nil
}

// shows reports whether the dry run is the one that an operation would make for its approvers, had it begun a little earlier.
func (d dryRun) shows(r api.RegistryGCRequest, fingerprint string, began time.Time) bool {
	// An approval is a yes, so the request's own makes no difference.
	r.DryRun, r.Plan, r.Yes = true, "", d.request.Yes
	sameSettings := d.spec.Approvable != "" && d.spec.Approvable == fingerprint
	fresh := began.Sub(d.Status.FinishedAt) < freshPlan
	return sameSettings && fresh && reflect.DeepEqual(r, d.request)
}
