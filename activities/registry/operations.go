package registry

import (
	"context"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// These name the hidden "drydock executor" commands that do the work. Each takes the registry's root, as --root does.
const (
	ExecutorGC    = "registry-gc"
	ExecutorCheck = "registry-check"
	ExecutorUndo  = "registry-undo"
	ExecutorUsage = "registry-usage"
)

var operations = activities.Register[*Kind](KindName,
	activities.Description[*Kind, api.RegistryGCRequest, spec, api.RegistryGCReport]{
		Help: "Remove what no tag needs, and tags that retention expires",
		Plan: (*Kind).planCollection, Review: (*Kind).reviewCollection, CheckScheduled: (*Kind).checkScheduled,
		Executor: runs(ExecutorGC, (*target).collectionInput),
	},
	activities.Description[*Kind, api.RegistryCheckRequest, spec, api.RegistryCheckReport]{
		Help: "Find tags that cannot be pulled",
		Plan: (*Kind).planCheck, DestroysNothing: true,
		Executor: runs(ExecutorCheck, (*target).checkInput),
	},
	repairOperation,
	activities.Description[*Kind, api.RegistryUndoRequest, spec, api.RegistryUndoReport]{
		Help: "Put back what collections with an undo window set aside",
		Plan: (*Kind).planUndo, Review: (*Kind).reviewUndo,
		Executor: runs(ExecutorUndo, (*target).undoInput),
	},
	activities.Description[*Kind, api.RegistryUsageRequest, spec, api.RegistryUsageReport]{
		Help: "Show where a registry's space is",
		Plan: (*Kind).planUsage, DestroysNothing: true,
		Executor: runs(ExecutorUsage, (*target).usageInput),
	},
	deleteOperation, holdOperation, holdsOperation, releaseOperation, whyOperation,
)

// program is the command that an operation's Job runs, and how that command's input is made.
type program struct {
	command string
	input   func(*target, context.Context) ([]byte, error)
}

func runs[Request api.Request, Input any](
	command string, input func(*target, context.Context, Request) (Input, error),
) activities.Executor[*Kind, spec] {
	p := program{command: command, input: func(t *target, ctx context.Context) ([]byte, error) {
		request, err := activities.RequestOf[Request](t.op)
		if err != nil {
			return nil, err
		}
		typed, err := input(t, ctx, request)
		if err != nil {
			return nil, err
		}
		return executor.Pack(typed)
	}}
	bind := func(k *Kind, op *activities.Operation, s spec) (activities.Target, error) {
		return k.bind(op, s, p), nil
	}
	return activities.Executor[*Kind, spec]{Commands: []string{command}, Bind: bind}
}

// pushesPaused tells the executor that it need not find a gate's lock on the volume. An online executor must
// find one, because that proves that it shares its file locks with the gate.
func (t *target) pushesPaused() bool { return t.Mode == sidecar.Exclusive }

// CheckInput is what ExecutorCheck reads. The other executors read the collector's own options.
type CheckInput struct {
	Deep bool `json:"deep,omitempty"`
}

func (k *Kind) planCheck(ctx context.Context, r api.RegistryCheckRequest) (activities.Plan[spec, api.RegistryCheckReport], error) {
	plan, err := planJob(ctx, k, r.Target, true, api.RegistryCheckReport{Deep: r.Deep, Warnings: []api.Warning{}})
	if plan.Spec.PullThrough {
		return plan, registry.ErrCheckOfCache
	}
	return plan, err
}

func (*target) checkInput(_ context.Context, r api.RegistryCheckRequest) (CheckInput, error) {
	return CheckInput{Deep: r.Deep}, nil
}

func (k *Kind) planUndo(ctx context.Context, r api.RegistryUndoRequest) (plan activities.Plan[spec, api.RegistryUndoReport], err error) {
	options := registry.UndoOptions{DryRun: r.DryRun, List: r.List, Only: r.Only}
	if err := options.Validate(); err != nil {
		return plan, err
	}
	report := api.RegistryUndoReport{DryRun: options.ReadOnly(), List: r.List, Warnings: []api.Warning{}}
	return planAccess(ctx, k, r.Target, access{readOnly: options.ReadOnly(), stop: r.Stop}, report)
}

func (t *target) undoInput(_ context.Context, r api.RegistryUndoRequest) (registry.UndoOptions, error) {
	return registry.UndoOptions{DryRun: r.DryRun, Remote: t.pushesPaused(), List: r.List, Only: r.Only, Retention: t.Config.Retention}, nil
}

func (k *Kind) planUsage(ctx context.Context, r api.RegistryUsageRequest) (activities.Plan[spec, api.RegistryUsageReport], error) {
	return planJob(ctx, k, r.Target, true, api.RegistryUsageReport{Repositories: []api.RepositorySpace{}, Warnings: []api.Warning{}})
}
