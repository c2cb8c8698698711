package api

import "time"

// The operations of a postgres target.
const (
	WorkflowPostgresRestore = "PostgresRestore"
	WorkflowPostgresDiscard = "PostgresDiscard"
	// WorkflowPostgresPart is one Job of either, on one volume. Only they start it.
	WorkflowPostgresPart = "PostgresPart"
)

// Workflows of a postgres target that are not operations.
const (
	// WorkflowPostgresState takes a target's name and returns its PostgresState.
	WorkflowPostgresState = "PostgresState"
	// WorkflowPostgresExpire takes a PostgresExpiry, and discards old data when its time has come.
	// The cancel signal keeps the data.
	WorkflowPostgresExpire = "PostgresExpire"
)

// The steps that a restore adds to the six.
const (
	PostgresStepCheck    Step = "check"
	PostgresStepStop     Step = "stop"
	PostgresStepStandbys Step = "standbys"
	PostgresStepMembers  Step = "members"
	PostgresStepDiscard  Step = "discard"
)

// PostgresRestoreRequest restores a target's backups. Its report is a PostgresRestoreReport.
type PostgresRestoreRequest struct {
	Target string `json:"target"`
	// To is a time with its zone, an LSN or a backup's label. Empty is the end of the archive.
	To string `json:"to,omitempty"`
	// Timeline is the one to follow, where the archive has several that could be the target's.
	Timeline uint32 `json:"timeline,omitempty"`
	// Into is another target, which gets the data. Target is then left alone.
	Into string `json:"into,omitempty"`
	// Drill restores to a scratch volume, verifies, and discards the result.
	Drill  bool `json:"drill,omitempty"`
	DryRun bool `json:"dryRun,omitempty"`
	// Overwrite removes the old data first, if there is no room for both.
	Overwrite bool `json:"overwrite,omitempty"`
	// KeepOld overrides the target's. Zero keeps the old data until it is discarded.
	KeepOld *Duration `json:"keepOld,omitempty"`
}

// Workflow implements Request.
func (PostgresRestoreRequest) Workflow() string { return WorkflowPostgresRestore }

// TargetName is the target that is changed.
func (r PostgresRestoreRequest) TargetName() string {
	if r.Into != "" {
		return r.Into
	}
	return r.Target
}

// Validate implements Request.
func (r PostgresRestoreRequest) Validate() error {
	if err := ValidateTarget(r.Target); err != nil {
		return err
	}
	if _, err := ParsePostgresPoint(r.To); err != nil {
		return err
	}
	switch {
	case r.Drill && (r.Into != "" || r.Overwrite || r.KeepOld != nil):
		return BadInput("a drill replaces no data, so it takes none of into, overwrite and keepOld (--into, --overwrite, --keep-old)")
	case r.Into == r.Target:
		return BadInput("into (--into) names another target; leave it out to restore %s in place", r.Target)
	}
	return ValidateTarget(r.TargetName())
}

// PostgresDiscardRequest removes the data that restores have set aside. Its report is a PostgresDiscardReport.
type PostgresDiscardRequest struct {
	Target string `json:"target"`
	DryRun bool   `json:"dryRun,omitempty"`
	// Operations are the restores whose old data goes. With none, all of it does.
	Operations []string `json:"operations,omitempty"`
}

// Workflow implements Request.
func (PostgresDiscardRequest) Workflow() string { return WorkflowPostgresDiscard }

// TargetName implements Request.
func (r PostgresDiscardRequest) TargetName() string { return r.Target }

// Validate implements Request.
func (r PostgresDiscardRequest) Validate() error {
	for _, id := range r.Operations {
		if err := ValidateID(id); err != nil {
			return err
		}
	}
	return ValidateTarget(r.Target)
}

// PostgresExpiry says when the old data of one restore goes.
type PostgresExpiry struct {
	Target    string    `json:"target"`
	Operation string    `json:"operation"`
	At        time.Time `json:"at"`
}

// PostgresPhase is how a target's latest restore stands.
type PostgresPhase string

// The phases. A target that was never restored has none.
const (
	PostgresBootstrapping PostgresPhase = "bootstrapping"
	PostgresBootstrapped  PostgresPhase = "bootstrapped"
	PostgresFailed        PostgresPhase = "failed"
)

// PostgresState is what the ledger knows of a target.
type PostgresState struct {
	Target    string        `json:"target"`
	State     PostgresPhase `json:"state,omitempty"`
	Operation string        `json:"operation,omitempty"`
	// Source is the target whose backups were used.
	Source  string    `json:"source,omitempty"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// SystemID and Timeline are those that the last successful restore left.
	SystemID string `json:"systemId,omitempty"`
	Timeline uint32 `json:"timeline,omitempty"`
}
