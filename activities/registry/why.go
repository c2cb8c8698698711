package registry

import (
	"context"
	"slices"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/registry"
)

// ExecutorWhy names the hidden "drydock executor" command that explains one image.
const ExecutorWhy = "registry-why"

var whyOperation = activities.Description[*Kind, api.RegistryWhyRequest, spec, api.RegistryWhyReport]{
	Help: "Say what keeps an image, or what removed it",
	Plan: (*Kind).planWhy, DestroysNothing: true,
	Executor: runs(ExecutorWhy, (*target).whyInput),
}

// removing are the workflows whose lists hold what they removed.
var removing = []string{api.WorkflowRegistryGC, api.WorkflowRegistryDelete}

func (k *Kind) planWhy(ctx context.Context, r api.RegistryWhyRequest) (plan activities.Plan[spec, api.RegistryWhyReport], err error) {
	if _, err := registry.MatchRef(r.Ref); err != nil {
		return plan, err
	}
	return planJob(ctx, k, r.Target, true, api.RegistryWhyReport{Ref: r.Ref, Because: []string{}, Warnings: []api.Warning{}})
}

func (t *target) whyInput(ctx context.Context, r api.RegistryWhyRequest) (options registry.WhyOptions, err error) {
	options = registry.WhyOptions{HasLedger: true, Store: r.Target}
	if options.Recorded, err = lastRemoval(ctx, t.kind.Env.Ledger, r); err != nil {
		return options, err
	}
	options.Collection, err = t.collectionInput(ctx, api.RegistryGCRequest{Target: r.Target, DryRun: true, Explain: r.Ref})
	return options, err
}

// lastRemoval searches a target's operations, newest first, for one that removed the image. It returns nil if none did.
func lastRemoval(ctx context.Context, l *ledger.Ledger, r api.RegistryWhyRequest) (*api.Removal, error) {
	matches, err := registry.MatchRef(r.Ref)
	if err != nil {
		return nil, err
	}
	for request := (api.ListRequest{Target: r.Target}); ; {
		page, err := l.List(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, status := range page.Items {
			if status.DryRun || !slices.Contains(removing, status.Operation) {
				continue
			}
			if removal, err := removalBy(ctx, l, status, matches); removal != nil || err != nil {
				return removal, err
			}
		}
		if request.After = page.Next; page.Next == "" {
			return nil, nil
		}
	}
}

func removalBy(ctx context.Context, l *ledger.Ledger, status api.Status, matches func(api.ExpiredTag) bool) (*api.Removal, error) {
	for record, err := range ledger.Items[api.ExpiredTag](l, status.ID).All(ctx) {
		switch item := record.Value; {
		case api.CauseOf(err) == api.CauseRefused: // The list has been dropped.
			return nil, nil
		case err != nil:
			return nil, err
		case matches(item):
			removal := &api.Removal{
				Repository: item.Repository, Tag: item.Tag, Digest: item.Digest, Rule: item.Rule,
				Operation: status.ID, At: status.FinishedAt, InLedger: true, Requester: status.Requester, Approvals: status.Approvals,
			}
			if removal.At.IsZero() {
				removal.At = status.StartedAt
			}
			return removal, nil
		}
	}
	return nil, nil
}
