package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
)

// PartRequest is the request of a child operation ("part"), which runs one Job on one volume for a running restore or
// discard. Each volume needs its own Job, because the members' volumes may be in different zones.
type PartRequest struct {
	Target string `json:"target"`
	Parent string `json:"parent"`
	Task   task   `json:"task"`
	Claim  string `json:"claim"`
}

func (PartRequest) Workflow() string { return api.WorkflowPostgresPart }

func (r PartRequest) TargetName() string { return r.Target }

func (r PartRequest) Validate() error {
	return errors.Join(api.ValidateTarget(r.Target), api.ValidateID(r.Parent))
}

// Part is a child operation.
type Part struct {
	ID      string      `json:"id"`
	Request PartRequest `json:"request"`
}

// partsOf returns the children that an operation needs in one of its steps.
func partsOf(op *activities.Operation, s spec, step api.Step) (parts []Part) {
	add := func(t task, claims ...string) { parts = appendParts(parts, op, t, claims...) }
	all := append([]string{s.Options.Claim}, s.Standbys...)
	switch {
	case step == api.PostgresStepDiscard && s.DryRun:
		add(taskList, all...)
	case step == api.PostgresStepDiscard:
		add(taskDiscard, all...)
	case step == api.PostgresStepCheck && s.Job.Task == taskDrill && !s.DryRun:
		// A drill stops nothing, so it needs no check in advance. Its own executor does the same checks.
		add(taskLocate, s.Live...)
	case step == api.PostgresStepCheck && s.Options.Undo != nil:
		// Any member may have been the last primary.
		add(taskCheck, s.Options.Claim)
		add(taskCheck, s.Reachable...)
	case step == api.PostgresStepCheck:
		add(taskCheck, s.Options.Claim)
		add(taskList, s.Reachable...)
	case step == api.PostgresStepStandbys && s.Job.Task == taskRestore && summary(op).Data == api.PostgresRestored:
		add(taskStandby, s.Standbys...)
	}
	return parts
}

// stepInLedger returns the step whose children the ledger shows an operation to be ready for. It is for callers that
// have no word from the operation's workflow.
func stepInLedger(op *activities.Operation, s spec) api.Step {
	switch {
	case s.Job.Task == taskDiscard:
		return api.PostgresStepDiscard
	case op.Source == nil:
		return api.PostgresStepCheck
	default:
		return api.PostgresStepStandbys
	}
}

func appendParts(parts []Part, op *activities.Operation, t task, claims ...string) []Part {
	for _, claim := range claims {
		id := activities.ChildID(op.ID, fmt.Sprintf("%s-%d", t, len(parts)))
		parts = append(parts, Part{ID: id, Request: PartRequest{Target: op.Target, Parent: op.ID, Task: t, Claim: claim}})
	}
	return parts
}

// wants reports whether the parent needs this child operation in its current phase. It goes by the ledger, because the
// request may come from anyone.
func wants(parent *activities.Operation, s spec, r PartRequest) bool {
	var parts []Part
	phase := parent.Phase
	switch {
	case phase == ledger.Restored && summary(parent).Data == api.PostgresRestored:
		parts = servingParts(parent, s)
	// If the restore is canceled after the data was swapped, the standbys must still be emptied so that they can follow
	// the primary.
	case phase == ledger.Active, r.Task == taskStandby && (phase == ledger.Revoked || phase == ledger.Restoring):
		parts = partsOf(parent, s, stepInLedger(parent, s))
	}
	return slices.ContainsFunc(parts, func(p Part) bool { return p.Request == r })
}

// summary returns the short report in the executor's termination message, which can be read without the ledger. It
// returns the zero value if there is none.
func summary(op *activities.Operation) (report api.PostgresRestoreReport) {
	receipt := op.Termination.Receipt()
	if receipt != nil {
		_ = json.Unmarshal(receipt.Summary, &report) // An unreadable summary means that the outcome is unknown.
	}
	return report
}

// planPart plans a child operation from its parent's settings. It rejects any request that the parent does not need
// now, because anyone with access to Temporal can start this workflow.
func (k *Kind) planPart(ctx context.Context, r PartRequest) (plan activities.Plan[spec, struct{}], err error) {
	unwanted := api.BadInput("operation %s does not need a %q Job on PVC %q now; only a restore or a discard starts %s",
		r.Parent, r.Task, r.Claim, r.Workflow())
	parent, err := activities.Load(ctx, k.Env.Ledger, r.Parent)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return plan, err
	}
	if err != nil || parent.Kind != KindName || parent.Snapshot == nil || parent.Workflow == api.WorkflowPostgresPart {
		return plan, unwanted
	}
	s, err := activities.SpecOf[spec](parent)
	if err != nil {
		return plan, err
	}
	if !wants(parent, s, r) {
		return plan, unwanted
	}
	site, err := k.survey(ctx, s.Config, s.Options.Drill)
	if err != nil {
		return plan, err
	}
	plan.Snapshot = site.snapshot()
	plan.Quiet, plan.ReadOnly = true, r.Task != taskStandby && r.Task != taskDiscard
	if !plan.ReadOnly {
		plan.Locks = []string{kube.ClaimLock(s.Config.Namespace, r.Claim)}
	}
	s.Job = jobSpec{Task: r.Task, Claim: r.Claim, Parent: r.Parent}
	restored := summary(parent)
	switch r.Task {
	case taskServing:
		s.Job.Serving.SystemID = restored.SystemID
		s.Job.Serving.Wait, err = k.servingWait(ctx, parent, s)
	case taskArchived:
		s.Options.Known = postgres.Known{SystemID: restored.SystemID, Timeline: restored.Reached.NewTimeline}
		s.Options.Undo.Fork = restored.Reached.LSN
		s.Options.Undo.Wait, err = k.servingWait(ctx, parent, s)
	case taskStandby:
		s.Job.Standby = postgres.StandbyOptions{
			NeededBytes: restored.NeededBytes, Overwrite: s.Options.Overwrite, PutBack: restored.Old, Undoes: restored.Undoes,
		}
		if s.Options.KeepOld > 0 {
			s.Job.Standby.Until = keptUntil(restored, s)
		}
		s.Job.Set, err = stop.Survey(ctx, k.Env.Cluster, s.Config.Namespace, nil, []string{r.Claim})
	case taskLocate: // The parent has chosen PVCs that can be mounted.
	default:
		err = site.mountBeside(&s)
	}
	if err != nil {
		return plan, err
	}
	if r.Task == taskCheck && r.Claim != s.Options.Claim {
		// The repository need not be within reach of a standby's node.
		s.Backups, s.Access, s.Options.Repository = Repository{}, Access{}, postgres.Repository{}
	}
	s.Job = site.place(s.Job, s.Backups)
	plan.Spec = s
	return plan, nil
}

// mountBeside adjusts a Job whose PVC cannot be mounted while the database runs. A check then assumes that the PVC's
// whole size is free; the restore's own executor measures the free space later. Other Jobs are refused.
func (s site) mountBeside(part *spec) error {
	claim := s.claims.named(part.Job.Claim)
	if claim == nil && s.template != nil {
		claim = s.firstClaim()
	}
	switch {
	case part.Options.Drill && part.Config.Drill.Size != nil:
		part.Options.Capacity = part.Config.Drill.Size.Value()
	case part.Options.Drill:
	case claim == nil:
		return api.Refused("PVC %s/%s does not exist", s.config.Namespace, part.Job.Claim)
	case s.mountable(claim):
		return nil
	case part.Job.Task != taskCheck:
		return api.Refused("PVC %s/%s cannot be mounted by a second pod; "+
			"scale the StatefulSet to zero first, or remove the copies in %s.drydock from inside the database's pod",
			s.config.Namespace, claim.Name, s.directory)
	default:
		part.Options.Capacity = claim.Spec.Resources.Requests.Storage().Value()
	}
	part.Job.Claim = ""
	return nil
}
