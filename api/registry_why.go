package api

import "time"

// WorkflowRegistryWhy explains what keeps an image, or what removed it.
const WorkflowRegistryWhy = "RegistryWhy"

// VerdictRemoved explains an image that an earlier operation removed, and that no undo can put back.
const VerdictRemoved Verdict = "removed"

// RegistryWhyRequest asks what keeps a tag or a manifest in a registry, or what removed it. The report is a RegistryWhyReport.
type RegistryWhyRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// Ref is a reference such as team/app:v1 or team/app@sha256:HEX.
	Ref string `json:"ref"`
}

func (RegistryWhyRequest) Workflow() string { return WorkflowRegistryWhy }

func (r RegistryWhyRequest) TargetName() string { return r.Target }

func (r RegistryWhyRequest) Validate() error {
	if r.Ref == "" {
		return BadInput("ref (REF) is missing; name an image, such as team/app:v1")
	}
	return ValidateTarget(r.Target)
}

// RegistryWhyReport holds the fields that RegistryWhy adds to the Status in its result.
type RegistryWhyReport struct {
	// Ref is the reference of the request.
	Ref string `json:"ref"`
	// Verdict is "stays" or "goes" for an image in the registry, and says what a collection by the target's own rules would
	// do. For any other image it is "set-aside", "removed" or "not-found".
	Verdict Verdict `json:"verdict,omitempty"`
	// Reason is what keeps an image that stays or is set aside.
	Reason KeepReason `json:"reason,omitempty"`
	// Because is the answer in sentences.
	Because []string `json:"because"`
	// Removal is the latest known removal of an image that is not in the registry.
	Removal *Removal `json:"removal,omitempty"`
	// UndoCommand is the command that brings the image back, if one can.
	UndoCommand string `json:"undoCommand,omitempty"`
	// Warnings name the undo journals that cannot be read, and the holds whose images are missing.
	Warnings []Warning `json:"warnings"`
	// WarningsOmitted counts the warnings that did not fit.
	WarningsOmitted int64 `json:"warningsOmitted,omitempty"`
	// Requests counts the requests that this run made, if the registry is in a bucket.
	Requests BucketRequests `json:"requests,omitzero"`
}

// Removal says how a tag or a manifest left a registry.
type Removal struct {
	Repository string `json:"repository"`
	// Tag is empty if a manifest without a tag was removed.
	Tag    string `json:"tag,omitempty"`
	Digest string `json:"digest"`
	// Operation is the ID of the operation that removed it.
	Operation string `json:"operation"`
	// At is when that operation ended, or when it began if only its undo journal is known.
	At time.Time `json:"at,omitzero"`
	// Rule says what let it go, if that was recorded.
	Rule string `json:"rule,omitempty"`
	// InLedger is set if the worker's ledger has the operation. Only then are Requester and Approvals known.
	InLedger bool `json:"inLedger"`
	// Requester names who started the operation.
	Requester string `json:"requester,omitempty"`
	// Approvals are empty if the operation needed none.
	Approvals []Decision `json:"approvals,omitempty"`
}
