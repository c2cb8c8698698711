package api

import "time"

// PostgresData says what is in a target's data directory after a restore.
type PostgresData string

// What a restore can leave. A report has none if that is unknown.
const (
	PostgresUnchanged PostgresData = "unchanged"
	PostgresRestored  PostgresData = "restored"
	// PostgresRemoved is left by a restore that overwrote the old data and then failed.
	PostgresRemoved PostgresData = "removed"
)

// PostgresRestoreReport is a restore's plan, and as much as was done of it.
type PostgresRestoreReport struct {
	DryRun bool `json:"dryRun"`
	Drill  bool `json:"drill"`
	// Source is the target whose backups are used.
	Source string       `json:"source"`
	To     string       `json:"to,omitempty"`
	Data   PostgresData `json:"data,omitempty"`

	Backup   string `json:"backup,omitempty"`
	SystemID string `json:"systemId,omitempty"`
	// Timeline is the one that recovery follows.
	Timeline    uint32 `json:"timeline,omitempty"`
	NeededBytes int64  `json:"neededBytes,omitempty"`
	// Overwrites is set if the old data has to go first.
	Overwrites bool `json:"overwrites,omitempty"`

	Reached *PostgresReached `json:"reached,omitempty"`
	// Passed names the checks that the restored database has passed.
	Passed []string      `json:"passed,omitempty"`
	Took   PostgresTimes `json:"took,omitzero"`
	// Kept is the old data, on each volume that has it.
	Kept     []PostgresCopy `json:"kept,omitempty"`
	Warnings []Warning      `json:"warnings"`
}

// PostgresReached is where recovery ended.
type PostgresReached struct {
	LSN PostgresLSN `json:"lsn"`
	// Time is that of the last commit, or of the backup's end if that is later.
	Time time.Time `json:"time"`
	// Age is how long before the restore began that was.
	Age Duration `json:"age"`
	// NewTimeline is the one that the restored database writes.
	NewTimeline uint32 `json:"newTimeline"`
}

// PostgresTimes is how long the executor's phases took.
type PostgresTimes struct {
	Restore Duration `json:"restore"`
	Recover Duration `json:"recover"`
	Verify  Duration `json:"verify"`
}

// PostgresCopy is a data directory that lies beside the one in use.
type PostgresCopy struct {
	// Operation is the restore that left it.
	Operation string `json:"operation"`
	Claim     string `json:"claim,omitempty"`
	// Path is from the root of the volume.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	// Until is when it is due to be discarded, if ever.
	Until time.Time `json:"until,omitzero"`
	// Leftover is set if it is not old data, but the work of an executor that was killed.
	Leftover bool `json:"leftover,omitempty"`
}

// PostgresDiscardReport is what a discard removed, or would.
type PostgresDiscardReport struct {
	DryRun   bool            `json:"dryRun"`
	Copies   []PostgresCopy  `json:"copies"`
	Removed  PostgresRemoval `json:"removed"`
	Warnings []Warning       `json:"warnings"`
}

// PostgresRemoval is the size of what was discarded.
type PostgresRemoval struct {
	Bytes int64 `json:"bytes"`
}
