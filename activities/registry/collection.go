package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/kube/sidecar"
)

// CheckInput is what ExecutorCheck reads. The other two read the collector's own options.
type CheckInput struct {
	Deep bool `json:"deep,omitempty"`
}

// Input implements activities.Target.
func (t *target) Input(ctx context.Context) ([]byte, error) {
	request, err := t.kind.Decode(t.op.Workflow, t.op.Request)
	if err != nil {
		return nil, err
	}
	// Online, the executor must see a gate's lock: that proves that the two share their locks.
	paused := t.Mode == sidecar.Exclusive
	switch r := request.(type) {
	case api.RegistryGCRequest:
		options := Options(t.Config, r)
		options.Remote = paused
		options.Warnings = slices.Concat(t.Warnings, misread.Find("", t.op.Request))
		if options.Approved, err = t.kind.approved(ctx, r.Plan); err != nil {
			return nil, err
		}
		options.InUse, options.Consulted = t.kind.inUse(ctx, t.Config)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return executor.Pack(options)
	case api.RegistryUndoRequest:
		return executor.Pack(registry.UndoOptions{DryRun: r.DryRun, Remote: paused})
	case api.RegistryCheckRequest:
		return executor.Pack(CheckInput{Deep: r.Deep})
	}
	return nil, api.Failed("no executor runs %s", t.op.Workflow)
}

// Options joins a request with its target's configuration.
func Options(c Config, r api.RegistryGCRequest) registry.Options {
	return registry.Options{
		DryRun: r.DryRun, KeepUntagged: r.KeepUntagged || c.KeepUntagged,
		MinAge:     cmp.Or(r.MinAge, c.MinAge, new(api.DefaultMinAge)).Std(),
		UndoWindow: cmp.Or(r.UndoWindow, &c.UndoWindow).Std(),
		Retention:  slices.Concat(c.Retention, r.Retention),
		KeepRefs:   r.KeepRefs, Explain: r.Explain,
		AllowMostlyUntagged: r.AllowMostlyUntagged || c.AllowMostlyUntagged,
	}
}

// checkCollection finds what is wrong with a request before a Job is spent on it.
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
	return nil
}

// approved returns the keys of the tags that a plan listed, or nil if there is no plan.
func (k *Kind) approved(ctx context.Context, plan string) (keys *[]string, err error) {
	if plan == "" {
		return keys, nil
	}
	keys = &[]string{}
	for record, err := range ledger.Items[api.ExpiredTag](k.Env.Ledger, plan).All(ctx) {
		if err != nil {
			return nil, err
		}
		*keys = append(*keys, record.Value.Key())
	}
	return keys, nil
}
