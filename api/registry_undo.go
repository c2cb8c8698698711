package api

// RegistryUndoRequest asks to restore what collections with an undo window have set aside. The report is a
// RegistryUndoReport.
type RegistryUndoRequest struct {
	Target string `json:"target"`
	DryRun bool   `json:"dryRun,omitempty"`
}

// Workflow implements Request.
func (RegistryUndoRequest) Workflow() string { return WorkflowRegistryUndo }

// TargetName implements Request.
func (r RegistryUndoRequest) TargetName() string { return r.Target }

// Validate implements Request.
func (r RegistryUndoRequest) Validate() error { return ValidateTarget(r.Target) }

// RegistryUndoReport holds the fields that an undo adds to the Status in its result.
type RegistryUndoReport struct {
	DryRun          bool      `json:"dryRun"`
	Restored        Removed   `json:"restored"`
	Warnings        []Warning `json:"warnings"`
	WarningsOmitted int64     `json:"warningsOmitted,omitempty"`
}
