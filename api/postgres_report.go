package api

import "time"

// PostgresData says what is in a target's data directory after a restore.
type PostgresData string

// These are the states in which a restore can leave the data directory. A report's Data is empty if the state is
// unknown.
const (
	// PostgresUnchanged means that the old data is still in place.
	PostgresUnchanged PostgresData = "unchanged"
	// PostgresRestored means that the restored data, or the old data that an undo puts back, is in place.
	PostgresRestored PostgresData = "restored"
	// PostgresRemoved means that a restore with overwrite removed the old data and then failed.
	PostgresRemoved PostgresData = "removed"
)

// PostgresRestoreReport describes what a restore or an undo planned, and how far it got.
type PostgresRestoreReport struct {
	// DryRun is true if the operation only showed what it would do.
	DryRun bool `json:"dryRun"`
	// Drill is true if the restore went to a scratch volume.
	Drill bool `json:"drill"`
	// Source is the target whose backups are used.
	Source string `json:"source"`
	// To is where the request asked recovery to stop.
	To string `json:"to,omitempty"`
	// Data says what is in the data directory now. It is empty if that is unknown.
	Data PostgresData `json:"data,omitempty"`

	// Backup is the label of the backup that is restored or, in an undo, of one that leads to the old data.
	Backup string `json:"backup,omitempty"`
	// SystemID is the system identifier of the backup's database.
	SystemID string `json:"systemId,omitempty"`
	// Timeline is the timeline that recovery follows.
	Timeline uint32 `json:"timeline,omitempty"`
	// NeededBytes is the free space that the restore needs on each volume.
	NeededBytes int64 `json:"neededBytes,omitempty"`
	// Overwrites is set if the old data has to be removed first to make room.
	Overwrites bool `json:"overwrites,omitempty"`

	// Unarchived is set if WAL that the archive lacks is replayed too.
	Unarchived *PostgresUnarchived `json:"unarchived,omitempty"`

	// Undoes is set in the report of an undo. It is the ID of the operation whose old data is put back.
	Undoes string `json:"undoes,omitempty"`
	// Old is that old data, once it has been found.
	Old *PostgresOldData `json:"old,omitempty"`

	// Reached is where recovery ended.
	Reached *PostgresReached `json:"reached,omitempty"`
	// Passed names the checks that the restored database has passed.
	Passed []string `json:"passed,omitempty"`
	// Took is how long each phase took.
	Took PostgresTimes `json:"took,omitzero"`
	// Kept lists the old data that was set aside, with one entry for each volume.
	Kept []PostgresCopy `json:"kept,omitempty"`
	// Warnings are problems that did not stop the operation.
	Warnings []Warning `json:"warnings"`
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
	// Claim is the PVC that has the WAL.
	Claim string `json:"claim"`
	// Segments counts the WAL segments that are taken from it.
	Segments int `json:"segments"`
}

// PostgresReached is where recovery ended.
type PostgresReached struct {
	// LSN is the position in the WAL at which recovery ended.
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
	// Restore is the time for restoring the backup's files.
	Restore Duration `json:"restore"`
	// Recover is the time for replaying the WAL.
	Recover Duration `json:"recover"`
	// Verify is the time for checking the restored database.
	Verify Duration `json:"verify"`
}

// PostgresCopy is a data directory that a restore has left on a volume, beside the one in use.
type PostgresCopy struct {
	// Operation is the ID of the restore that left the copy.
	Operation string `json:"operation"`
	// Claim is the PVC that holds the copy.
	Claim string `json:"claim,omitempty"`
	// Path is the copy's directory, relative to the root of the volume.
	Path string `json:"path"`
	// Bytes is the copy's size.
	Bytes int64 `json:"bytes"`
	// Until is when the copy is due to be discarded. It is left out if no time is set.
	Until time.Time `json:"until,omitzero"`
	// Leftover is set if the copy is not old data, but the unfinished work of a restore whose pod was killed.
	Leftover bool `json:"leftover,omitempty"`
}

// PostgresDiscardReport lists what a discard removed or, in a dry run, would remove.
type PostgresDiscardReport struct {
	// DryRun is true if the operation only showed what it would do.
	DryRun bool `json:"dryRun"`
	// Copies lists the data directories that were removed, or that a dry run would remove.
	Copies []PostgresCopy `json:"copies"`
	// Removed is their total size.
	Removed PostgresRemoval `json:"removed"`
	// Warnings are problems that did not stop the operation.
	Warnings []Warning `json:"warnings"`
}

// PostgresRemoval is the size of what was discarded.
type PostgresRemoval struct {
	// Bytes is the size on all volumes together.
	Bytes int64 `json:"bytes"`
}
