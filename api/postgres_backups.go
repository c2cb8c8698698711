package api

import "time"

// WorkflowPostgresBackups is the operation that lists a target's backups, and the times to which they can be restored.
const WorkflowPostgresBackups = "PostgresBackups"

// WorkflowPostgresDrills takes a ListRequest and returns a Page of PostgresDrill. It is not an operation.
const WorkflowPostgresDrills = "PostgresDrills"

// PostgresBackupsRequest lists a target's backups. It reads only the repository, so the database may be down. Its report
// is a PostgresBackupsReport.
type PostgresBackupsRequest struct {
	// Target is the name of the target in the worker's configuration.
	Target string `json:"target"`
}

func (PostgresBackupsRequest) Workflow() string { return WorkflowPostgresBackups }

func (r PostgresBackupsRequest) TargetName() string { return r.Target }

func (r PostgresBackupsRequest) Validate() error { return ValidateTarget(r.Target) }

// PostgresBackupsReport lists what a restore can go back to.
type PostgresBackupsReport struct {
	// Backups are the newest 1,000 backups of the stanza's current database, oldest first.
	Backups []PostgresBackup `json:"backups"`
	// BackupsOmitted counts the older ones.
	BackupsOmitted int `json:"backupsOmitted,omitempty"`
	// Timeline is the database's own timeline. It is left out if the archive does not show which that is.
	Timeline uint32 `json:"timeline,omitempty"`
	// Reachable lists the times to which a restore can recover, by timeline and then oldest first.
	Reachable []PostgresTimeRange `json:"reachable"`
	// Warnings are problems that did not stop the operation.
	Warnings []Warning `json:"warnings"`
}

// PostgresBackup is one backup in the repository.
type PostgresBackup struct {
	// Label names the backup. A restore accepts it as its To.
	Label string `json:"label"`
	// Type is full, diff or incr.
	Type string `json:"type"`
	// Timeline is the timeline on which the backup was taken.
	Timeline uint32 `json:"timeline"`
	// FinishedAt is when the backup ended, rounded up to the second.
	FinishedAt time.Time `json:"finishedAt"`
	// Bytes is the size of the database that the backup restores.
	Bytes int64 `json:"bytes"`
	// MissingWAL is set if the backup cannot be restored. It names a WAL segment that it needs and the archive lacks.
	MissingWAL string `json:"missingWal,omitempty"`
}

// PostgresTimeRange is a span of time for which the repository has a backup and all the WAL after it.
type PostgresTimeRange struct {
	// Timeline is the timeline that a restore must follow.
	Timeline uint32 `json:"timeline"`
	// From is the earliest time that a restore accepts as its To.
	From time.Time `json:"from"`
	// Until is the latest, which is just before the last archived commit. It is left out if that commit was not found.
	Until time.Time `json:"until,omitzero"`
	// MissingWAL is set if the span ends at a gap in the archive. It names the first missing segment.
	MissingWAL string `json:"missingWal,omitempty"`
}

// PostgresDrill is one drill, as the ledger has it.
type PostgresDrill struct {
	// ID is the drill's operation.
	ID string `json:"id"`
	// Target is the target whose backups were tested.
	Target string `json:"target"`
	// StartedAt is when the drill began.
	StartedAt time.Time `json:"startedAt"`
	// Outcome is empty while the drill runs.
	Outcome Outcome `json:"outcome,omitempty"`
	// Message says why the drill did not succeed.
	Message string `json:"message,omitempty"`
	// Backup is the label of the backup that was restored.
	Backup string `json:"backup,omitempty"`
	// DataAge is how old the restored data was when the drill began. It is left out if recovery did not finish.
	DataAge *Duration `json:"dataAge,omitempty"`
	// TimeToRestore is how long it took to restore the files, replay the WAL and verify the database, which a real restore
	// also does while the database is down. It is left out if the drill did not get through all three.
	TimeToRestore *Duration `json:"timeToRestore,omitempty"`
}
