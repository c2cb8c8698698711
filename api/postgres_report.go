package api

import "time"

// PostgresData says what is in a target's data directory after a restore.
type PostgresData string

// These are the states in which a restore can leave the data directory. A report's Data is empty if the state is
// unknown.
const (
	PostgresUnchanged PostgresData = "unchanged"
	PostgresRestored  PostgresData = "restored"
	// PostgresRemoved means that a restore with Overwrite removed the old data and then failed.
	PostgresRemoved PostgresData = "removed"
)

// PostgresRestoreReport describes what a restore planned, and how far it got.
type PostgresRestoreReport struct {
	DryRun bool `json:"dryRun"`
	Drill  bool `json:"drill"`
	// Source is the target whose backups are used.
	Source string       `json:"source"`
	To     string       `json:"to,omitempty"`
	Data   PostgresData `json:"data,omitempty"`

	Backup   string `json:"backup,omitempty"`
	SystemID string `json:"systemId,omitempty"`
	// Timeline is the timeline that recovery follows.
	Timeline    uint32 `json:"timeline,omitempty"`
	NeededBytes int64  `json:"neededBytes,omitempty"`
	// Overwrites is set if the old data has to be removed first to make room.
	Overwrites bool `json:"overwrites,omitempty"`

	// Unarchived is set if WAL that the archive lacks is replayed too.
	Unarchived *PostgresUnarchived `json:"unarchived,omitempty"`

	Reached *PostgresReached `json:"reached,omitempty"`
	// Passed names the checks that the restored database has passed.
	Passed []string      `json:"passed,omitempty"`
	Took   PostgresTimes `json:"took,omitzero"`
	// Kept lists the old data that was set aside, with one entry for each volume.
	Kept     []PostgresCopy `json:"kept,omitempty"`
	Warnings []Warning      `json:"warnings"`
}

// Destination says in words where recovery stops.
func (r PostgresRestoreReport) Destination() string {
	switch {
	case r.Unarchived != nil:
		return "the last commit"
	case r.To == "" || r.To == PostgresToArchive:
		return "the end of the archive"
	}
	return r.To
}

// PostgresUnarchived is the WAL that a restore in place takes from the last primary's volume.
type PostgresUnarchived struct {
	Claim    string `json:"claim"`
	Segments int    `json:"segments"`
}

// PostgresReached is where recovery ended.
type PostgresReached struct {
	LSN PostgresLSN `json:"lsn"`
	// Time is the time of the last replayed commit, or of the backup's end if that is later.
	Time time.Time `json:"time"`
	// Age is the interval from Time to the start of the restore.
	Age Duration `json:"age"`
	// NewTimeline is the timeline on which the restored database continues.
	NewTimeline uint32 `json:"newTimeline"`
}

// PostgresTimes is how long the executor's phases took.
type PostgresTimes struct {
	Restore Duration `json:"restore"`
	Recover Duration `json:"recover"`
	Verify  Duration `json:"verify"`
}

// PostgresCopy is a data directory that a restore has left on a volume, beside the one in use.
type PostgresCopy struct {
	// Operation is the ID of the restore that left the copy.
	Operation string `json:"operation"`
	Claim     string `json:"claim,omitempty"`
	// Path is relative to the root of the volume.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	// Until is when the copy is due to be discarded. It is zero if no time is set.
	Until time.Time `json:"until,omitzero"`
	// Leftover is set if the copy is not old data, but the unfinished work of a restore whose pod was killed.
	Leftover bool `json:"leftover,omitempty"`
}

// PostgresDiscardReport lists what a discard removed or, in a dry run, would remove.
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
