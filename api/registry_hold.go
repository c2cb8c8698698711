package api

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// These workflows place, list and end the holds of a registry target.
const (
	WorkflowRegistryHold    = "RegistryHold"
	WorkflowRegistryHolds   = "RegistryHolds"
	WorkflowRegistryRelease = "RegistryRelease"
)

// KeptHold is the reason for a held image, with its tags, children and signatures.
const KeptHold KeepReason = "hold"

// maxHoldReason is the length in bytes of the longest reason for a hold.
const maxHoldReason = 300

// RegistryHoldRequest asks to keep one image until a given time, whatever any rule or request says, or to keep it longer. It
// needs no window and no approval, and does not wait for other operations. The report is a RegistryHoldReport.
type RegistryHoldRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// Ref is a reference such as team/app:v1 or team/app@sha256:HEX. A tag stands for the digest that it has now.
	Ref string `json:"ref"`
	// Until is when the hold ends. If the image is held for longer already, the request is refused.
	Until time.Time `json:"until"`
	// Reason says why the image is held, in one line of up to 300 bytes.
	Reason string `json:"reason"`
}

func (RegistryHoldRequest) Workflow() string { return WorkflowRegistryHold }

func (r RegistryHoldRequest) TargetName() string { return r.Target }

func (r RegistryHoldRequest) Validate() error {
	switch {
	case r.Ref == "":
		return BadInput("ref (REF) is missing; name the image to hold, such as team/app:v1")
	case r.Until.IsZero():
		return BadInput("until (--until) is missing; say when the hold ends")
	case strings.TrimSpace(r.Reason) == "":
		return BadInput("reason (--reason) is missing; say why the image is held")
	case len(r.Reason) > maxHoldReason || !utf8.ValidString(r.Reason) || strings.ContainsFunc(r.Reason, unicode.IsControl):
		return BadInput("reason (--reason) must be one line of up to %d bytes", maxHoldReason)
	}
	return ValidateTarget(r.Target)
}

// RegistryHoldsRequest asks for the holds of a registry. The report is a RegistryHoldReport. The operation also stores each
// Hold, which WorkflowListItems returns.
type RegistryHoldsRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
}

func (RegistryHoldsRequest) Workflow() string { return WorkflowRegistryHolds }

func (r RegistryHoldsRequest) TargetName() string { return r.Target }

func (r RegistryHoldsRequest) Validate() error { return ValidateTarget(r.Target) }

// RegistryReleaseRequest asks to end one hold. The target's windows and approval apply. The image itself stays until a
// collection or a deletion removes it. The report is a RegistryHoldReport.
type RegistryReleaseRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// Ref is a reference to the held image, or the ID of a Hold.
	Ref string `json:"ref"`
	// DryRun only reports which hold would end.
	DryRun bool `json:"dryRun,omitempty"`
	// Records, if set, are those of the Hold that a dry run showed. The request is refused if the hold has gained one since.
	Records []string `json:"records,omitempty"`
}

func (RegistryReleaseRequest) Workflow() string { return WorkflowRegistryRelease }

func (r RegistryReleaseRequest) TargetName() string { return r.Target }

func (r RegistryReleaseRequest) Validate() error {
	if r.Ref == "" {
		return BadInput("ref (REF) is missing; name the held image, such as team/app:v1, or give the hold's ID")
	}
	return ValidateTarget(r.Target)
}

// RegistryHoldReport holds the fields that RegistryHold, RegistryHolds and RegistryRelease add to the Status in their results.
type RegistryHoldReport struct {
	// DryRun is set for a release that ended nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Holds has the one hold that was placed or released. For RegistryHolds it has every hold that is in force or cannot be
	// read, sorted by image.
	Holds []Hold `json:"holds"`
	// HoldsOmitted counts the holds that did not fit. WorkflowListItems returns them too.
	HoldsOmitted int64 `json:"holdsOmitted,omitempty"`
	// Warnings name what is damaged, unknown or surprising, with its path.
	Warnings []Warning `json:"warnings"`
	// WarningsOmitted counts the warnings that did not fit.
	WarningsOmitted int64 `json:"warningsOmitted,omitempty"`
	// Requests counts the requests that this run made, if the registry is in a bucket.
	Requests BucketRequests `json:"requests,omitzero"`
}

// Hold keeps one image of one repository. If it cannot be read, only ID, Records and Problem may be set.
type Hold struct {
	// ID stays the same when the hold is extended.
	ID         string `json:"id"`
	Repository string `json:"repository,omitempty"`
	Digest     string `json:"digest,omitempty"`
	// Tag is the tag by which the image was named, if any. It may have moved to another image since.
	Tag string `json:"tag,omitempty"`
	// Until is when the hold ends.
	Until time.Time `json:"until,omitzero"`
	// Reason has each reason that was given for the hold, oldest first.
	Reason string `json:"reason,omitempty"`
	// PlacedAt is when the hold was placed or last extended.
	PlacedAt time.Time `json:"placedAt,omitzero"`
	// By names who asked for that. Nothing verifies it.
	By string `json:"by,omitempty"`
	// Operation is the ID of the operation that did it.
	Operation string `json:"operation,omitempty"`
	// Records are the names of the hold's files: one for placing it, and one for each extension.
	Records []string `json:"records"`
	// Problem says why a record cannot be read. Every collection fails until that is mended, or the hold is released.
	Problem string `json:"problem,omitempty"`
}

// Ref returns the reference to the held image, or the hold's ID if the image is not known.
func (h Hold) Ref() string {
	if h.Digest == "" {
		return h.ID
	}
	return h.Repository + "@" + h.Digest
}
