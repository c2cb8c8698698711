package api

import "time"

// These workflows are the operations on a postgres target.
const (
	WorkflowPostgresRestore = "PostgresRestore"
	WorkflowPostgresDiscard = "PostgresDiscard"
	// WorkflowPostgresPart is a child operation that runs one Job on one volume. Only a restore, an undo or a discard
	// may start it.
	WorkflowPostgresPart = "PostgresPart"
)

// These workflows concern a postgres target, but are not operations: they take no lock and store no result.
const (
	// WorkflowPostgresState takes a target's name and returns its PostgresState.
	WorkflowPostgresState = "PostgresState"
	// WorkflowPostgresExpire takes a PostgresExpiry, and discards a restore's old data at the given time. Send it the
	// cancel signal to keep the data.
	WorkflowPostgresExpire = "PostgresExpire"
)

// A restore or a discard shows these steps in its status, besides the six that every Job has.
const (
	// PostgresStepCheck checks the backups and the volumes while the database still runs.
	PostgresStepCheck Step = "check"
	// PostgresStepStop stops the executor of a restore that is ending early.
	PostgresStepStop Step = "stop"
	// PostgresStepStandbys sets the standbys' old data aside.
	PostgresStepStandbys Step = "standbys"
	// PostgresStepMembers waits until the database's pods serve the restored data.
	PostgresStepMembers Step = "members"
	// PostgresStepDiscard removes old data from each volume.
	PostgresStepDiscard Step = "discard"
)

// PostgresRestoreRequest restores a target's backups. Its report is a PostgresRestoreReport.
type PostgresRestoreRequest struct {
	// Target is the name of the target whose backups are restored.
	Target string `json:"target"`
	// To is where recovery stops: a time with its zone, an LSN, a backup's label or PostgresToArchive. If it is empty,
	// all archived WAL is replayed and, in a restore in place, also the WAL that only the last primary has.
	To string `json:"to,omitempty"`
	// Timeline selects the timeline to follow, if the archive has several that could be the target's.
	Timeline uint32 `json:"timeline,omitempty"`
	// Into names another target that receives the restored data. Target is then not changed.
	Into string `json:"into,omitempty"`
	// Drill restores to a scratch volume, verifies, and discards the result.
	Drill bool `json:"drill,omitempty"`
	// DryRun makes the checks that are possible while the database runs, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Overwrite allows the old data to be removed first, if the volume has no room for both the old and the restored
	// data.
	Overwrite bool `json:"overwrite,omitempty"`
	// KeepOld overrides the target's keepOld, the time for which the old data is kept. Zero keeps it until it is
	// discarded.
	KeepOld *Duration `json:"keepOld,omitempty"`
}

func (PostgresRestoreRequest) Workflow() string { return WorkflowPostgresRestore }

// TargetName returns the target that is changed, which is Into if that is set.
func (r PostgresRestoreRequest) TargetName() string {
	if r.Into != "" {
		return r.Into
	}
	return r.Target
}

func (r PostgresRestoreRequest) Validate() error {
	if err := ValidateTarget(r.Target); err != nil {
		return err
	}
	if _, err := ParsePostgresPoint(r.To); err != nil {
		return err
	}
	switch {
	case r.Drill && (r.Into != "" || r.Overwrite || r.KeepOld != nil):
		return BadInput("a drill replaces no data, so it takes none of into, overwrite and keepOld " +
			"(--into, --overwrite, --keep-old)")
	case r.Into == r.Target:
		return BadInput("into (--into) names another target, not the source itself; leave it out to restore %s in place", r.Target)
	}
	return ValidateTarget(r.TargetName())
}

// PostgresDiscardRequest removes the data that restores have set aside. Its report is a PostgresDiscardReport.
type PostgresDiscardRequest struct {
	// Target is the name of the target in the worker's configuration.
	Target string `json:"target"`
	// DryRun lists the old data, and removes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Operations lists the IDs of the restores and undos whose old data is removed. If it is left out, all old data is removed.
	Operations []string `json:"operations,omitzero"`
}

func (PostgresDiscardRequest) Workflow() string { return WorkflowPostgresDiscard }

func (r PostgresDiscardRequest) TargetName() string { return r.Target }

func (r PostgresDiscardRequest) Validate() error {
	for _, id := range r.Operations {
		if err := ValidateID(id); err != nil {
			return err
		}
	}
	return ValidateTarget(r.Target)
}

// PostgresExpiry says when the old data of one restore is to be discarded.
type PostgresExpiry struct {
	// Target is the name of the target that has the old data.
	Target string `json:"target"`
	// Operation is the ID of the restore that set it aside.
	Operation string `json:"operation"`
	// At is when the data is discarded.
	At time.Time `json:"at"`
}

// PostgresPhase says whether a target's latest restore is under way, has succeeded or has failed.
type PostgresPhase string

// These are the phases of a restore. The phase of a target that was never restored is empty.
const (
	// PostgresBootstrapping means that a restore is under way.
	PostgresBootstrapping PostgresPhase = "bootstrapping"
	// PostgresBootstrapped means that the latest restore has succeeded.
	PostgresBootstrapped PostgresPhase = "bootstrapped"
	// PostgresFailed means that the latest restore has failed.
	PostgresFailed PostgresPhase = "failed"
)

// PostgresState is the state of a target's latest restore.
type PostgresState struct {
	// Target is the target's name.
	Target string `json:"target"`
	// State is empty if the target was never restored.
	State PostgresPhase `json:"state,omitempty"`
	// Operation is the ID of the latest restore.
	Operation string `json:"operation,omitempty"`
	// Source is the target whose backups were used.
	Source string `json:"source,omitempty"`
	// Message says why that restore failed, if it did.
	Message string `json:"message,omitempty"`
	// Since is when the state last changed.
	Since time.Time `json:"since,omitzero"`
	// SystemID is the database's system identifier, as the last successful restore left it.
	SystemID string `json:"systemId,omitempty"`
	// Timeline is the timeline on which that restore left the database.
	Timeline uint32 `json:"timeline,omitempty"`
}
