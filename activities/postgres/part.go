package postgres

import (
	"context"
	"crypto/sha256"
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

// PartRequest asks for one Job of a running operation, on one volume. Members' volumes may lie in
// different zones, so no one pod can mount them all.
type PartRequest struct {
	Target string `json:"target"`
	Parent string `json:"parent"`
	Task   task   `json:"task"`
	Claim  string `json:"claim"`
}

// Workflow implements api.Request.
func (PartRequest) Workflow() string { return api.WorkflowPostgresPart }

// TargetName implements api.Request.
func (r PartRequest) TargetName() string { return r.Target }

// Validate implements api.Request.
func (r PartRequest) Validate() error {
	return errors.Join(api.ValidateTarget(r.Target), api.ValidateID(r.Parent))
}

// Part is a child operation.
type Part struct {
	ID      string      `json:"id"`
	Request PartRequest `json:"request"`
}

// ChildID is the ID of a workflow that an operation starts.
func ChildID(parent, role string) string {
	id := parent + "." + role
	if len(id) > api.MaxIDLength {
		return fmt.Sprintf("%x.%s", sha256.Sum256([]byte(parent)), role)
	}
	return id
}

// partsOf returns the children that an operation needs at its present stage.
func partsOf(op *activities.Operation, s spec) (parts []Part) {
	add := func(t task, claims ...string) { parts = appendParts(parts, op, t, claims...) }
	switch all := append([]string{s.Options.Claim}, s.Standbys...); {
	case s.Job.Task == taskDiscard && s.DryRun:
		add(taskList, all...)
	case s.Job.Task == taskDiscard:
		add(taskDiscard, all...)
	case s.Job.Task == taskDrill && !s.DryRun:
		// Nothing is stopped for a drill, so its own executor's check is enough.
	case op.Source == nil:
		add(taskCheck, s.Options.Claim)
		add(taskList, s.Reachable...)
	case summary(op).Data == api.PostgresRestored:
		add(taskStandby, s.Standbys...)
	}
	return parts
}

func appendParts(parts []Part, op *activities.Operation, t task, claims ...string) []Part {
	for _, claim := range claims {
		id := ChildID(op.ID, fmt.Sprintf("%s-%d", t, len(parts)))
		parts = append(parts, Part{ID: id, Request: PartRequest{Target: op.Target, Parent: op.ID, Task: t, Claim: claim}})
	}
	return parts
}

// wants reports whether an operation needs this part in its present phase.
func wants(parent *activities.Operation, s spec, r PartRequest) bool {
	var parts []Part
	switch phase := parent.Phase; {
	case phase == ledger.Restored && summary(parent).Data == api.PostgresRestored:
		parts = servingParts(parent, s)
	// A cancellation that comes after the swap must still leave the standbys able to follow.
	case phase == ledger.Active, r.Task == taskStandby && (phase == ledger.Revoked || phase == ledger.Restoring):
		parts = partsOf(parent, s)
	}
	return slices.ContainsFunc(parts, func(p Part) bool { return p.Request == r })
}

// summary is what the executor's receipt says, which needs no ledger. It is zero if there is none.
func summary(op *activities.Operation) (report api.PostgresRestoreReport) {
	if receipt := op.Termination.Receipt(); receipt != nil {
		_ = json.Unmarshal(receipt.Summary, &report) // no summary says nothing
	}
	return report
}

// planPart takes the parent's snapshot, and grants only what the parent needs now.
func (k *Kind) planPart(ctx context.Context, r PartRequest) (snapshot activities.Snapshot, err error) {
	unwanted := api.BadInput("operation %s needs no part %q on claim %q now; only a restore or a discard starts %s", r.Parent, r.Task, r.Claim, r.Workflow())
	parent, err := activities.Load(ctx, k.Env.Ledger, r.Parent)
	if errors.Is(err, ledger.ErrNotFound) {
		return snapshot, unwanted
	} else if err != nil {
		return snapshot, err
	}
	if parent.Kind != Name || parent.Snapshot == nil || parent.Workflow == api.WorkflowPostgresPart {
		return snapshot, unwanted
	}
	s, err := specOf(parent)
	if err != nil {
		return snapshot, err
	}
	if !wants(parent, s, r) {
		return snapshot, unwanted
	}
	site, err := k.survey(ctx, s.Config)
	if err != nil {
		return snapshot, err
	}
	snapshot = site.snapshot()
	snapshot.Quiet, snapshot.ReadOnly = true, r.Task == taskCheck || r.Task == taskList || r.Task == taskServing
	if !snapshot.ReadOnly {
		snapshot.Locks = []string{kube.ClaimLock(s.Config.Namespace, r.Claim)}
	}
	s.Job = jobSpec{Task: r.Task, Claim: r.Claim, Parent: r.Parent}
	switch restored := summary(parent); r.Task {
	case taskServing:
		s.Job.Serving.SystemID = restored.SystemID
		s.Job.Serving.Wait, err = k.servingWait(ctx, parent, s)
	case taskStandby:
		s.Job.Standby = postgres.StandbyOptions{NeededBytes: restored.NeededBytes, Overwrite: s.Options.Overwrite}
		if s.Options.KeepOld > 0 {
			s.Job.Standby.Until = keptUntil(restored, s)
		}
		s.Job.Set, err = stop.Survey(ctx, k.Env.Cluster, s.Config.Namespace, nil, []string{r.Claim})
	default:
		err = site.mountBeside(&s)
	}
	if err != nil {
		return snapshot, err
	}
	s.Job = site.place(s.Job, s.Backups)
	return activities.With(snapshot, s, struct{}{})
}

// mountBeside settles what a Job does about a volume that it cannot mount while the database runs. A
// check takes its size for its room, and the restore's own executor looks again.
func (s site) mountBeside(part *spec) error {
	claim := s.claims.named(part.Job.Claim)
	if claim == nil && s.template != nil {
		claim = s.firstClaim()
	}
	switch {
	case claim == nil:
		return api.Refused("claim %s/%s does not exist", s.config.Namespace, part.Job.Claim)
	case part.Options.Drill && part.Config.Drill.Size != nil:
		part.Options.Capacity = part.Config.Drill.Size.Value()
	case part.Options.Drill:
	case s.mountable(claim):
		return nil
	case part.Job.Task != taskCheck:
		return api.Refused("claim %s/%s cannot be mounted beside its pod; scale the StatefulSet to zero first, or remove the copies in %s.drydock from that pod",
			s.config.Namespace, claim.Name, s.directory)
	default:
		part.Options.Capacity = claim.Spec.Resources.Requests.Storage().Value()
	}
	part.Job.Claim = ""
	return nil
}
