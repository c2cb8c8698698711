package api

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// Removed counts what a collection removed, or in a dry run would remove.
type Removed struct {
	Tags         int64 `json:"tags"`
	Manifests    int64 `json:"manifests"`
	Blobs        int64 `json:"blobs"`
	Uploads      int64 `json:"uploads"`
	Repositories int64 `json:"repositories"`
	Bytes        int64 `json:"bytes"`
}

// RegistryGCReport is what a collection adds to the common result.
type RegistryGCReport struct {
	DryRun bool `json:"dryRun"`
	// Removed counts what left the registry. Its Bytes are only those that are free now:
	// without what was set aside, and with what was purged.
	Removed Removed `json:"removed"`
	// Note says in a sentence why no space, or less than it seems, was freed.
	Note string `json:"note,omitempty"`
	// Undo is set if anything was set aside or purged, or still waits.
	Undo *UndoSpace `json:"undo,omitempty"`

	// Repositories has those that lost the most bytes first, and then those that keep the most.
	Repositories        []RepositoryUsage `json:"repositories,omitempty"`
	RepositoriesOmitted int64             `json:"repositoriesOmitted,omitempty"`
	// Kept has the most bytes first. What stays for several reasons counts under one.
	Kept        []Kept       `json:"kept,omitempty"`
	Explanation *Explanation `json:"explanation,omitempty"`
	// Consulted names the kube contexts that were asked which images are in use.
	Consulted        []string `json:"consulted,omitempty"`
	ConsultedOmitted int64    `json:"consultedOmitted,omitempty"`
	// PullsKnownSince is when gates began to record pulls in this store. It is zero if nothing says.
	PullsKnownSince time.Time `json:"pullsKnownSince,omitzero"`

	Warnings        []Warning `json:"warnings"`
	WarningsOmitted int64     `json:"warningsOmitted,omitempty"`
	// LeadingWarnings is how many of the first Warnings are about the plan as a whole: what retention
	// could not know, and how a doubtful setting was read. Show them before anything else.
	LeadingWarnings int `json:"leadingWarnings,omitempty"`
}

// UndoSpace accounts for the bytes that undo windows hold.
type UndoSpace struct {
	// SetAsideBytes were set aside by this run, and can be put back until Until.
	SetAsideBytes int64     `json:"setAsideBytes"`
	Until         time.Time `json:"until,omitzero"`
	// HeldBytes are all that are set aside, by this run and earlier ones. They are not yet free.
	HeldBytes int64 `json:"heldBytes"`
	// PurgedBytes were freed because their window had ended.
	PurgedBytes int64 `json:"purgedBytes"`
}

// RepositoryUsage is one repository's share. A blob that several share counts for one of them.
type RepositoryUsage struct {
	Name string `json:"name"`
	// Tags, Manifests and Bytes were removed or set aside.
	Tags      int64 `json:"tags"`
	Manifests int64 `json:"manifests"`
	Bytes     int64 `json:"bytes"`
	KeptBytes int64 `json:"keptBytes"`
}

// KeepReason is why something stays.
type KeepReason string

// The reasons. What a kept thing needs stays for the same reason.
const (
	KeptTagged         KeepReason = "tagged"
	KeptRetention      KeepReason = "retention"
	KeptInUse          KeepReason = "in-use"
	KeptListed         KeepReason = "keep-from"
	KeptUntagged       KeepReason = "keep-untagged"
	KeptRecent         KeepReason = "min-age"
	KeptUnapproved     KeepReason = "not-approved"
	KeptClusterUnknown KeepReason = "cluster-unknown"
	KeptDoubt          KeepReason = "in-doubt"
	KeptUndo           KeepReason = "undo-window"
	KeptClaimed        KeepReason = "claimed"
	KeptFailed         KeepReason = "removal-failed"
	KeptCanceled       KeepReason = "canceled"
)

// Kept counts what stays for one reason.
type Kept struct {
	Reason    KeepReason `json:"reason"`
	Tags      int64      `json:"tags"`
	Manifests int64      `json:"manifests"`
	Blobs     int64      `json:"blobs"`
	Uploads   int64      `json:"uploads"`
	Bytes     int64      `json:"bytes"`
}

// Verdict is what becomes of an explained image.
type Verdict string

// The verdicts.
const (
	VerdictStays    Verdict = "stays"
	VerdictGoes     Verdict = "goes"
	VerdictNotFound Verdict = "not-found"
)

// Explanation says why one image stays or goes.
type Explanation struct {
	Ref     string     `json:"ref"`
	Verdict Verdict    `json:"verdict"`
	Reason  KeepReason `json:"reason,omitempty"`
	// Because is sentences that lead from the image to the cause.
	Because []string `json:"because"`
}

// ExpiredTag is a tag that retention removes.
type ExpiredTag struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag"`
	Digest     string `json:"digest"`
}

// Key stands for t in a confirmed plan. A tag that has moved since has another key.
func (t ExpiredTag) Key() string {
	sum := sha256.Sum256([]byte(t.Repository + ":" + t.Tag + "@" + t.Digest))
	return hex.EncodeToString(sum[:8])
}

// RegistryCheckReport is what a check adds to the common result.
type RegistryCheckReport struct {
	Deep   bool  `json:"deep"`
	Tags   int64 `json:"tags"`
	Broken int64 `json:"broken"`
	// BrokenTags lists the first of the Broken ones, by name.
	BrokenTags        []BrokenTag `json:"brokenTags,omitempty"`
	BrokenTagsOmitted int64       `json:"brokenTagsOmitted,omitempty"`
	Warnings          []Warning   `json:"warnings"`
	WarningsOmitted   int64       `json:"warningsOmitted,omitempty"`
}

// BrokenTag is a tag that would not pull, with the first file that is at fault.
type BrokenTag struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag"`
	Path       string `json:"path"`
	Problem    string `json:"problem"`
}

// RegistryUndoReport is what an undo adds to the common result.
type RegistryUndoReport struct {
	DryRun          bool      `json:"dryRun"`
	Restored        Removed   `json:"restored"`
	Warnings        []Warning `json:"warnings"`
	WarningsOmitted int64     `json:"warningsOmitted,omitempty"`
}
