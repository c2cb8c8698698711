package postgres

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube/stop"
)

// Name is the kind's key in a target's configuration.
const Name = "postgres"

// Kind is the postgres targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// task is what one Job does.
type task string

const (
	taskRestore task = "restore"
	taskDrill   task = "drill"
	// taskCheck plans a restore while the database runs.
	taskCheck task = "check"
	// taskList finds the copies and the room on a volume, and taskDiscard removes copies.
	taskList    task = "list"
	taskDiscard task = "discard"
	// taskStandby sets a standby's data aside.
	taskStandby task = "standby"
	// taskServing waits for a member's server to be ready on its data directory.
	taskServing task = "serving"
)

// spec is the kind's part of a snapshot. A part's is its parent's, with another Job.
type spec struct {
	// Config is that of the target that is changed. Backups are its source's.
	Config  Config           `json:"config"`
	Backups Repository       `json:"backups,omitzero"`
	Options postgres.Options `json:"options"`
	// Image is drydock's.
	Image  string `json:"image"`
	DryRun bool   `json:"dryRun,omitempty"`
	// Standbys are the other members' claims, and Reachable those that can be mounted while they run.
	Standbys  []string `json:"standbys,omitempty"`
	Reachable []string `json:"reachable,omitempty"`
	// BackupsLevel is the SELinux level of the workload that writes the repository's claim, if it has one.
	BackupsLevel string `json:"backupsLevel,omitempty"`
	// Discard are the restores whose copies a discard is limited to.
	Discard  []string      `json:"discard,omitempty"`
	Warnings []api.Warning `json:"warnings,omitempty"`

	Job jobSpec `json:"job"`
}

// jobSpec is one operation's Job.
type jobSpec struct {
	Task task `json:"task"`
	// Claim is the data volume to mount. With none, a scratch volume takes its place.
	Claim string `json:"claim,omitempty"`
	// OtherClaims are mounted as well, and Container is where the database sees them all.
	OtherClaims []string           `json:"otherClaims,omitempty"`
	Container   postgres.Container `json:"container,omitzero"`
	// Node and HostNode are set where a volume in use ties the executor, or the repository host, to one.
	Node     string `json:"node,omitempty"`
	HostNode string `json:"hostNode,omitempty"`
	// Set is what must be stopped for it.
	Set stop.Set `json:"set,omitzero"`
	// Parent is the operation that it is a part of.
	Parent  string                  `json:"parent,omitempty"`
	Standby postgres.StandbyOptions `json:"standby,omitzero"`
	Serving postgres.ServingOptions `json:"serving,omitzero"`
}

func specOf(op *activities.Operation) (s spec, err error) {
	if err := json.Unmarshal(op.Plan.Spec, &s); err != nil {
		return s, fmt.Errorf("reading the snapshot of operation %s: %w", op.ID, err)
	}
	return s, nil
}

// Decode implements activities.Kind.
func (*Kind) Decode(workflow string, data []byte) (api.Request, error) {
	switch workflow {
	case api.WorkflowPostgresRestore:
		return api.Decode[api.PostgresRestoreRequest](data)
	case api.WorkflowPostgresDiscard:
		return api.Decode[api.PostgresDiscardRequest](data)
	case api.WorkflowPostgresPart:
		return api.Decode[PartRequest](data)
	}
	return nil, api.BadInput("%s is not a workflow of a postgres target", workflow)
}

// Namespace implements activities.Kind.
func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

func (k *Kind) config(target string) (Config, error) {
	config, ok := k.Targets[target]
	if !ok {
		return config, activities.UnknownTarget(Name, target, k.Targets)
	}
	return config, nil
}

// Plan implements activities.Kind.
func (k *Kind) Plan(ctx context.Context, request api.Request) (activities.Snapshot, error) {
	switch r := request.(type) {
	case api.PostgresRestoreRequest:
		return k.planRestore(ctx, r)
	case api.PostgresDiscardRequest:
		return k.planDiscard(ctx, r)
	case PartRequest:
		return k.planPart(ctx, r)
	}
	return activities.Snapshot{}, api.BadInput("%s is not a workflow of a postgres target", request.Workflow())
}

// Diagnose implements activities.Kind.
func (k *Kind) Diagnose(ctx context.Context, target string) error {
	config, err := k.config(target)
	if err != nil {
		return err
	}
	site, err := k.survey(ctx, config)
	if err != nil {
		return err
	}
	if err := site.checkRepository(ctx, config.Repository); err != nil {
		return err
	}
	set, _, err := site.stoppable(ctx)
	if err != nil {
		return err
	}
	return site.rehearse(ctx, target, set)
}

// Bind implements activities.JobKind.
func (k *Kind) Bind(op *activities.Operation) (activities.Target, error) {
	s, err := specOf(op)
	if err != nil {
		return nil, err
	}
	base := &job{spec: s, env: k.Env, op: op}
	hold := stop.Stop{Cluster: k.Env.Cluster, Set: s.Job.Set, Scope: op.Scope(), Epoch: op.Epoch, RestoreEpoch: op.RestoreEpoch(), JobUID: op.JobUID}
	switch s.Job.Task {
	case taskRestore:
		return &restore{job: base, Stop: hold}, nil
	case taskStandby:
		return &standby{job: base, Stop: hold}, nil
	}
	return beside{base}, nil
}
