package postgres

import (
	"context"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube/stop"
)

// KindName is the kind's key in a target's configuration.
const KindName = "postgres"

// Kind holds the postgres targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// task is what one Job does.
type task string

const (
	// taskRestore replaces the data, with that of a backup or, in an undo, with old data.
	taskRestore task = "restore"
	taskDrill   task = "drill"
	// taskCheck finds out whether a restore can succeed, while the database still runs.
	taskCheck task = "check"
	// taskList lists the old copies and the free space on a volume, and taskDiscard removes such copies.
	taskList    task = "list"
	taskDiscard task = "discard"
	// taskStandby sets a standby's data aside.
	taskStandby task = "standby"
	// taskServing waits until a member's server is ready on the restored data directory.
	taskServing task = "serving"
	// taskLocate finds out how far a member of the live database has come, for a drill.
	taskLocate task = "locate"
	// taskArchived waits until the archive leads to the data that an undo has put back.
	taskArchived task = "archived"
	// taskBackups lists what the repository holds.
	taskBackups task = "backups"
)

func (t task) readsBackups() bool {
	return t == taskRestore || t == taskDrill || t == taskCheck || t == taskArchived || t == taskBackups
}

// spec holds the settings that an operation uses from start to end. A child operation reuses its parent's settings, but
// runs a Job of its own.
type spec struct {
	// Config describes the target that is changed. Backups is the repository of the target whose backups are restored.
	Config  Config           `json:"config"`
	Backups Repository       `json:"backups,omitzero"`
	Options postgres.Options `json:"options"`
	// Access belongs to the same target as Backups.
	Access Access `json:"access,omitzero"`
	// Image is the image from which the drydock program is copied.
	Image  string `json:"image"`
	DryRun bool   `json:"dryRun,omitempty"`
	// Standbys lists the PVCs of all members but the first. Reachable lists those that a Job can mount while their
	// member runs.
	Standbys  []string `json:"standbys,omitempty"`
	Reachable []string `json:"reachable,omitempty"`
	// Unseen is set if an undo's checks cannot mount every member's PVC.
	Unseen bool `json:"unseen,omitempty"`
	// Live lists the PVCs on which a drill looks for the live database, and LiveDirectory is PGDATA on them.
	Live          []string `json:"live,omitempty"`
	LiveDirectory string   `json:"liveDirectory,omitempty"`
	// BackupsLevel is the SELinux level of the workload that writes the repository's PVC, if it has one.
	BackupsLevel string `json:"backupsLevel,omitempty"`
	// Discard, if set, limits a discard to the copies that these restores left.
	Discard  []string      `json:"discard,omitempty"`
	Warnings []api.Warning `json:"warnings,omitempty"`

	Job jobSpec `json:"job"`
}

// jobSpec describes the Job of one operation.
type jobSpec struct {
	Task task `json:"task"`
	// Claim names the PVC with the data. If it is empty, a scratch volume is mounted instead.
	Claim string `json:"claim,omitempty"`
	// OtherClaims are further PVCs to mount, and Container says where the database's container has each volume.
	OtherClaims []string           `json:"otherClaims,omitempty"`
	Container   postgres.Container `json:"container,omitzero"`
	// Peers are other members' data directories, which may have WAL that is not archived. PeerClaims are their PVCs.
	Peers      []postgres.Peer `json:"peers,omitempty"`
	PeerClaims []string        `json:"peerClaims,omitempty"`
	// Node and HostNode are set if the executor, or the repository host, must run on the node to which a volume is
	// attached.
	Node     string `json:"node,omitempty"`
	HostNode string `json:"hostNode,omitempty"`
	// Set lists the workloads to stop, and the PVCs to keep writers away from, while the Job runs.
	Set stop.Set `json:"set,omitzero"`
	// Parent is the ID of the parent operation, if this is a child.
	Parent  string                  `json:"parent,omitempty"`
	Standby postgres.StandbyOptions `json:"standby,omitzero"`
	Serving postgres.ServingOptions `json:"serving,omitzero"`
}

func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

func (k *Kind) Diagnose(ctx context.Context, target string) error {
	config, err := activities.TargetConfig(KindName, target, k.Targets)
	if err != nil {
		return err
	}
	site, err := k.survey(ctx, config, config.StatefulSet == "")
	if err != nil {
		return err
	}
	err = site.checkRepository(ctx, config)
	if err != nil || config.StatefulSet == "" {
		return err
	}
	set, _, err := site.stoppable(ctx)
	if err != nil {
		return err
	}
	return site.rehearse(ctx, target, set)
}

func (k *Kind) bind(op *activities.Operation, s spec) (activities.Target, error) {
	base := &job{spec: s, env: k.Env, op: op}
	hold := stop.Stop{
		Cluster: k.Env.Cluster, Set: s.Job.Set, Scope: op.Scope(), Epoch: op.Epoch, RestoreEpoch: op.RestoreEpoch(), JobUID: op.JobUID,
	}
	switch s.Job.Task {
	case taskRestore:
		return &restore{job: base, Stop: hold}, nil
	case taskStandby:
		return &standby{job: base, Stop: hold}, nil
	}
	return beside{base}, nil
}
