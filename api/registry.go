package api

import "time"

// The workflows of a registry target.
const (
	WorkflowRegistryGC    = "RegistryGC"
	WorkflowRegistryCheck = "RegistryCheck"
	WorkflowRegistryUndo  = "RegistryUndo"
)

// WorkflowRegistryRules takes a target's name and returns its Retention rules. It is not an operation.
const WorkflowRegistryRules = "RegistryRules"

// DefaultMinAge is how long a collection spares whatever was pushed or pulled, unless told otherwise.
const DefaultMinAge = Duration(24 * time.Hour)

// RegistryGCRequest collects a registry's garbage. Its report is a RegistryGCReport, and its long
// list holds an ExpiredTag for each tag that retention removes.
type RegistryGCRequest struct {
	Target string `json:"target"`
	DryRun bool   `json:"dryRun,omitempty"`
	// MinAge overrides the target's.
	MinAge       *Duration `json:"minAge,omitempty"`
	KeepUntagged bool      `json:"keepUntagged,omitempty"`
	// AllowMostlyUntagged collects a store although no tag accounts for most of it. A registry that keeps
	// its tags in a database looks like that, and would lose its images.
	AllowMostlyUntagged bool `json:"allowMostlyUntagged,omitempty"`
	// Exclusive pauses pushes even where an online collection is possible.
	Exclusive bool `json:"exclusive,omitempty"`
	// Retention is added to the target's rules. Any rule that keeps a tag wins.
	Retention []Retention `json:"retention,omitempty"`
	// KeepRefs are image references that stay, whatever the rules say.
	KeepRefs []string `json:"keepRefs,omitempty"`
	// Plan is the ID of a dry run. If set, only tags that it listed may go.
	Plan string `json:"plan,omitempty"`
	// Explain is an image reference whose fate the report explains.
	Explain string `json:"explain,omitempty"`
	// UndoWindow overrides the target's.
	UndoWindow *Duration `json:"undoWindow,omitempty"`
}

// Workflow implements Request.
func (RegistryGCRequest) Workflow() string { return WorkflowRegistryGC }

// TargetName implements Request.
func (r RegistryGCRequest) TargetName() string { return r.Target }

// Validate implements Request.
func (r RegistryGCRequest) Validate() error {
	for _, rule := range r.Retention {
		if err := rule.Validate(); err != nil {
			return err
		}
	}
	if r.Plan != "" {
		if err := ValidateID(r.Plan); err != nil {
			return err
		}
	}
	return ValidateTarget(r.Target)
}

// RegistryCheckRequest finds tags that would not pull. Its report is a RegistryCheckReport.
type RegistryCheckRequest struct {
	Target string `json:"target"`
	// Deep also hashes every blob.
	Deep bool `json:"deep,omitempty"`
}

// Workflow implements Request.
func (RegistryCheckRequest) Workflow() string { return WorkflowRegistryCheck }

// TargetName implements Request.
func (r RegistryCheckRequest) TargetName() string { return r.Target }

// Validate implements Request.
func (r RegistryCheckRequest) Validate() error { return ValidateTarget(r.Target) }

// RegistryUndoRequest puts back what collections set aside. Its report is a RegistryUndoReport.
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
