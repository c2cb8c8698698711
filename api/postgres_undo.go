package api

import "cmp"

// WorkflowPostgresUndo puts back the old data that a restore has kept.
const WorkflowPostgresUndo = "PostgresUndo"

// PostgresUndoRequest puts back the old data that a restore has kept, and keeps the data that it replaces. Its report is
// a PostgresRestoreReport.
type PostgresUndoRequest struct {
	// Target is the name of the target in the worker's configuration.
	Target string `json:"target"`
	// Operation is the ID of the restore, or of the undo, that set the data aside. The default is the target's latest
	// restore.
	Operation string `json:"operation,omitempty"`
	// DryRun makes the checks that are possible while the database runs, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// WithoutBackups puts the old data back even if no backup leads to it, or the repository cannot be read.
	WithoutBackups bool `json:"withoutBackups,omitempty"`
	// KeepOld overrides the target's keepOld, the time for which the replaced data is kept. Zero keeps it until it is
	// discarded.
	KeepOld *Duration `json:"keepOld,omitempty"`
}

func (PostgresUndoRequest) Workflow() string { return WorkflowPostgresUndo }

func (r PostgresUndoRequest) TargetName() string { return r.Target }

func (r PostgresUndoRequest) Validate() error {
	if r.Operation == "" {
		return ValidateTarget(r.Target)
	}
	return cmp.Or(ValidateTarget(r.Target), ValidateID(r.Operation))
}

// MarshalJSON writes a period of some minutes in seconds, which is the only form in which a worker accepts it.
func (r PostgresUndoRequest) MarshalJSON() ([]byte, error) {
	type plain PostgresUndoRequest
	return marshalPeriods(plain(r))
}

// PostgresOldData is one member's copy of the database, as it was before a restore.
type PostgresOldData struct {
	// Claim is the PVC that holds the copy.
	Claim string `json:"claim"`
	// Path is the copy's directory, relative to the root of the volume.
	Path string `json:"path"`
	// Bytes is the copy's size.
	Bytes int64 `json:"bytes"`
	// Primary is set if the member was the primary.
	Primary bool `json:"primary"`
	// Timeline is the timeline that the member was on.
	Timeline uint32 `json:"timeline"`
	// LSN is the start of the last page of its WAL.
	LSN PostgresLSN `json:"lsn"`
}

// Compare orders the members' copies by how far they had come. The last primary's is the greatest.
func (d PostgresOldData) Compare(other PostgresOldData) int {
	rank := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(d.Timeline, other.Timeline), cmp.Compare(d.LSN, other.LSN), cmp.Compare(rank[d.Primary], rank[other.Primary]))
}
