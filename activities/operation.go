package activities

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/sdk/temporal"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/misread"
)

// Activities holds the activities that every kind of target shares. Most take only an operation's ID, and read the rest
// from the ledger.
type Activities struct {
	Env
	Kinds map[string]Kind
	// Targets are the targets in the worker's configuration, sorted by name.
	Targets []api.Target
	// Webhook, if set, receives completion events.
	Webhook func(ctx context.Context, eventID string, result api.RawResult) error
	// Finished, if set, is told of each operation as it ends.
	Finished func(*Operation)
	// SearchAttributes is true while Drydock's search attributes are registered in Temporal's namespace.
	SearchAttributes *atomic.Bool
	// Pruning says which ended operations recovery deletes from the ledger.
	Pruning Pruning
}

// Load reads an operation from the ledger.
func Load(ctx context.Context, l *ledger.Ledger, id string) (*Operation, error) {
	return loaded(l.Get(ctx, id))
}

func loaded(row *ledger.Operation, err error) (*Operation, error) {
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, fmt.Errorf("%w; %w", err, api.Failed("if the ledger was lost, recovery ends what the operation left in the cluster"))
	}
	if err != nil {
		return nil, err
	}
	return decode(row)
}

// OpenInput is what a workflow knows about its operation when it starts.
type OpenInput struct {
	ID        string          `json:"id"`
	Run       string          `json:"run"`
	Workflow  string          `json:"workflow"`
	Kind      string          `json:"kind"`
	Requester string          `json:"requester,omitempty"`
	Request   json.RawMessage `json:"request,omitempty"`
	StartedAt time.Time       `json:"startedAt"`
	// Due is set if a schedule started the workflow.
	Due time.Time `json:"due,omitzero"`
}

// Opened describes an operation once it is recorded in the ledger.
type Opened struct {
	Status           api.Status `json:"status"`
	Kind             string     `json:"kind"`
	SearchAttributes bool       `json:"searchAttributes,omitempty"`
	// DryRun is set if the operation must make a plan before it takes its target.
	DryRun *DryRun `json:"dryRun,omitempty"`
}

// Open validates a request and records its operation in the ledger. A workflow run that was reset, or that was started
// again under the ID of an unfinished operation, continues that operation.
func (a *Activities) Open(ctx context.Context, in OpenInput) (Opened, error) {
	kind, err := a.kind(in.Kind)
	if err != nil {
		return Opened{}, err
	}
	own, override, err := api.CutOverride(in.Request)
	if err != nil {
		return Opened{}, err
	}
	request, err := kind.Operations().Decode(in.Workflow, own)
	if err == nil {
		err = api.ValidateID(in.ID)
	}
	if err != nil {
		return Opened{}, err
	}
	canonical, err := json.Marshal(request)
	if err != nil {
		return Opened{}, err
	}
	starter := a.startedBy(ctx, in)
	op, err := a.Ledger.Add(ctx, ledger.Operation{
		ID: in.ID, Run: in.Run, Workflow: in.Workflow, Kind: in.Kind, Target: request.TargetName(),
		Requester: cmp.Or(in.Requester, starter.Name), Request: canonical, StartedAt: in.StartedAt.UnixMilli(),
	})
	if err != nil {
		return Opened{}, err
	}
	proposed, err := proposals(a.Ledger, in.ID).Find(ctx, proposalName)
	switch {
	case err != nil:
		return Opened{}, err
	case op.Workflow != in.Workflow || !sameRequest(kind, op, canonical) && !proposed.answers(canonical):
		return Opened{}, errTakenID(in.ID)
	case op.Phase == ledger.Finished && op.Run != in.Run:
		return Opened{}, temporal.NewApplicationError("operation "+in.ID+" has already run, and did not run again; choose a new ID",
			string(api.CauseBadInput), op.Result())
	}
	if err := a.bindOverride(ctx, op, in.Run, override); err != nil {
		return Opened{}, err
	}
	opened := a.opened(op)
	if starter.Name != "" {
		opened.Status.StartedBy = &starter
	}
	if op.Snapshot != nil {
		return opened, nil
	}
	// The operation is recorded before it is turned down, so that the runs of a schedule do not fail unseen.
	if why := misread.Request(in.Workflow, in.Request); why != nil && proposed == nil {
		return opened, a.Revoke(ctx, EndInput{ID: op.ID, Why: api.AsError(why)})
	}
	if override != "" && !in.Due.IsZero() {
		return opened, a.Revoke(ctx, EndInput{ID: op.ID, Why: api.AsError(api.BadInput(
			`an override is for one run in an emergency, so a schedule cannot have one; remove "override" from its request`))})
	}
	opened.DryRun, err = a.applyRules(ctx, op, request, in.Due, proposed != nil)
	return opened, err
}

func errTakenID(id string) error {
	return api.BadInput("the ID %s belongs to another request; choose a new one", id)
}

// sameRequest encodes an operation's stored request again before it compares it, because the version that stored it may
// have written it differently.
func sameRequest(kind Kind, op *ledger.Operation, canonical []byte) bool {
	stored, err := kind.Operations().Decode(op.Workflow, op.Request)
	if err != nil {
		return false
	}
	encoded, err := json.Marshal(stored)
	return err == nil && bytes.Equal(encoded, canonical)
}

// Adopt is Open for an operation that is already in the ledger, but whose own workflow is gone.
func (a *Activities) Adopt(ctx context.Context, id string) (Opened, error) {
	op, err := Load(ctx, a.Ledger, id)
	if err != nil {
		return Opened{}, err
	}
	return a.opened(op.Operation), nil
}

func (a *Activities) opened(op *ledger.Operation) Opened {
	known := op.Result().Status
	status := api.Status{
		ID: op.ID, Operation: op.Workflow, Target: op.Target, Requester: op.Requester,
		DryRun: known.DryRun, Drill: known.Drill, StartedAt: known.StartedAt,
	}
	return Opened{Status: status, Kind: op.Kind, SearchAttributes: a.SearchAttributes.Load()}
}

func (a *Activities) kind(name string) (Kind, error) {
	kind, ok := a.Kinds[name]
	if !ok {
		return nil, api.BadInput("this worker knows no kind of target named %q; upgrade it", name)
	}
	return kind, nil
}

// Take stores a copy of the target's configuration with this operation, and locks the target for it.
func (a *Activities) Take(ctx context.Context, id string) error {
	op, err := Load(ctx, a.Ledger, id)
	if err != nil || op.Snapshot != nil {
		return err
	}
	if err := op.CheckActive(); err != nil {
		return err
	}
	plan, err := a.plan(ctx, op)
	if err != nil {
		return err
	}
	snapshot, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	op, err = loaded(a.Ledger.Take(ctx, id, snapshot, plan.Report, plan.Locks, plan.After))
	busy, ok := errors.AsType[*ledger.BusyError](err)
	if ok && plan.Queue {
		return errors.New(busy.Name + " is held by operation " + busy.Operation)
	}
	if err != nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Str("workflow", op.Workflow).Str("target", op.Target).Msg("operation started")
	// If this fails, the delivery of the operation's next event makes up for it.
	briefly, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = a.recordOverride(briefly, op)
	return op.CheckActive()
}

// plan makes the snapshot of an operation that the target's rules allow to start now.
func (a *Activities) plan(ctx context.Context, op *Operation) (Snapshot, error) {
	kind, request, err := a.decode(op)
	if err != nil {
		return Snapshot{}, err
	}
	allowed, err := a.permit(ctx, op, request)
	if err != nil {
		return Snapshot{}, err
	}
	plan, err := planOf(allowed.excusing(ctx), kind, request)
	if err != nil {
		return plan, err
	}
	if allowed.subject != "" && allowed.subject != plan.Subject.UID {
		return plan, api.Refused("nothing was changed: %s %s was replaced after the plan was made; start the operation again",
			plan.Subject.Kind, plan.Subject.Name)
	}
	allowed.storeIn(&plan)
	return plan, nil
}

func (a *Activities) decode(op *Operation) (Kind, api.Request, error) {
	kind, err := a.kind(op.Kind)
	if err != nil {
		return nil, nil, err
	}
	request, err := kind.Operations().Decode(op.Workflow, op.Request)
	return kind, request, err
}

func planOf(ctx context.Context, kind Kind, request api.Request) (Snapshot, error) {
	plan, err := kind.Operations().Plan(ctx, request)
	if err != nil {
		return plan, err
	}
	if plan.Applied != nil {
		request = plan.Applied
	}
	plan.Timeouts = plan.Timeouts.withDefaults()
	plan.Options, err = options(request)
	return plan, err
}

// EndInput says why an operation ends.
type EndInput struct {
	ID string `json:"id"`
	// Why is nil if the operation ran its course.
	Why        *api.Error      `json:"why,omitempty"`
	Resolution *api.Resolution `json:"resolution,omitempty"`
}

// Revoke records at once that no executor may start any more. The step in flight would notice a cancellation only with
// its next heartbeat.
func (a *Activities) Revoke(ctx context.Context, in EndInput) error {
	_, err := loaded(a.Ledger.Revoke(ctx, in.ID, in.Why))
	return err
}

// Finish stores the result and unlocks the target. If it is called again, the first result is kept.
func (a *Activities) Finish(ctx context.Context, status api.Status) (api.RawResult, error) {
	before, err := Load(ctx, a.Ledger, status.ID)
	if errors.Is(err, ledger.ErrNotFound) {
		return api.RawResult{Status: status}, nil
	}
	if err != nil {
		return api.RawResult{}, err
	}
	a.attribute(ctx, before, &status)
	op, err := loaded(a.Ledger.Finish(ctx, status.ID, status, event(status, "finished")))
	if err != nil {
		return api.RawResult{}, err
	}
	if before.Phase != ledger.Finished {
		zerolog.Ctx(ctx).Info().Str("outcome", string(status.Outcome)).Str("reason", status.Message).Msg("operation ended")
		if a.Finished != nil {
			a.Finished(op)
		}
	}
	a.clearDecisions(ctx, op.ID)
	return op.Result(), nil
}
