package api

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// Removed counts what a collection removed, or in a dry run would remove.
type Removed struct {
	Tags      int64 `json:"tags"`
	Manifests int64 `json:"manifests"`
	Blobs     int64 `json:"blobs"`
	// Uploads counts the pushes of blobs that were begun and abandoned.
	Uploads int64 `json:"uploads"`
	// Repositories counts the repositories that were left empty.
	Repositories int64 `json:"repositories"`
	// Bytes is the size of the blobs and uploads.
	Bytes int64 `json:"bytes"`
}

// RegistryGCReport holds the fields that a collection adds to the Status in its result.
type RegistryGCReport struct {
	// DryRun is set if nothing was changed. The figures then say what a real run would do.
	DryRun bool `json:"dryRun"`
	// Removed counts what was removed from the registry. Its Bytes are the bytes actually freed: they exclude what this
	// run set aside for undo, and include what it purged from expired undo windows.
	Removed Removed `json:"removed"`
	// TagKinds counts the removed tags by the form of their names.
	TagKinds TagSummary `json:"tagKinds,omitzero"`
	// Note explains, in one sentence, why the collection freed no space or less than one might expect.
	Note string `json:"note,omitempty"`
	// Undo is set if this run set anything aside or purged anything, or if earlier runs' content is still set aside.
	Undo *UndoSpace `json:"undo,omitempty"`
	// Free is set if the request had a goal of free space.
	Free *FreeGoal `json:"free,omitempty"`
	// Untagged counts the removed images that had no tag when the collection began.
	Untagged UntaggedImages `json:"untagged,omitzero"`
	// Withheld lists the space that stays in use until somebody changes a setting, or until pulls are known.
	Withheld []Withheld `json:"withheld,omitempty"`
	// WouldBeExempt is set for a dry run if approval.above exempts its plan.
	WouldBeExempt bool `json:"wouldBeExempt,omitempty"`
	// NeedsApproval says why it does not, although the request has the target's own settings.
	NeedsApproval string `json:"needsApproval,omitempty"`
	// PassedLimits are the limits that the plan of a dry run with an override passes.
	PassedLimits []Lift `json:"passedLimits,omitempty"`

	// Repositories is sorted by the bytes removed and then by the bytes kept, largest first.
	Repositories []RepositoryUsage `json:"repositories,omitempty"`
	// RepositoriesOmitted counts the repositories that did not fit.
	RepositoriesOmitted int64 `json:"repositoriesOmitted,omitempty"`
	// Kept is sorted by size, largest first. Content that is kept for several reasons is counted under only one.
	Kept []Kept `json:"kept,omitempty"`
	// Explanation is set if the request had Explain.
	Explanation *Explanation `json:"explanation,omitempty"`
	// Consulted names the kube contexts that were asked which images are in use.
	Consulted []string `json:"consulted,omitempty"`
	// ConsultedOmitted counts the contexts that did not fit.
	ConsultedOmitted int64 `json:"consultedOmitted,omitempty"`
	// PullsKnownSince is when the gate began to record pulls. It is zero if that is
	// unknown.
	PullsKnownSince time.Time `json:"pullsKnownSince,omitzero"`
	// Requests counts the requests that this run made, if the registry is in a bucket. That includes those of the dry run
	// that an operation makes for its approvers. The report that "drydock registry gc" prints also includes those of the
	// dry run that the command made before it asked.
	Requests BucketRequests `json:"requests,omitzero"`

	// Warnings name what is damaged, unknown or surprising, with its path.
	Warnings []Warning `json:"warnings"`
	// WarningsOmitted counts the warnings that did not fit.
	WarningsOmitted int64 `json:"warningsOmitted,omitempty"`
	// LeadingWarnings is the number of entries at the start of Warnings that concern the whole plan, such as
	// information that retention lacked, or how an ambiguous setting was read. Show them before anything else.
	LeadingWarnings int `json:"leadingWarnings,omitempty"`
}

// UntaggedImages counts images without a tag. An index is one image together with its children and signatures.
type UntaggedImages struct {
	Images int64 `json:"images"`
	// MaybePulled counts those that were used in the last 30 days, where an older gate did not record whether that use
	// was a pull or the loss of the tag.
	MaybePulled int64 `json:"maybePulled,omitempty"`
}

// Withheld counts what a collection left in place although its owner probably wants the space.
type Withheld struct {
	// Reason is KeptNoRule, KeptPullsUnknown, or KeptUndo if undo windows stand between the volume and its goal.
	Reason    KeepReason `json:"reason"`
	Tags      int64      `json:"tags"`
	Manifests int64      `json:"manifests"`
	Bytes     int64      `json:"bytes"`
	// Message says how much stays, why, and what to set.
	Message string `json:"message"`
}

// FreeGoal says how a collection planned for RegistryGCRequest.Free.
type FreeGoal struct {
	Verdict FreeVerdict `json:"verdict"`
	// GoalBytes should be free, and BeforeBytes were free when the collection began.
	GoalBytes   int64 `json:"goalBytes"`
	BeforeBytes int64 `json:"beforeBytes"`
	// AsideBytes were not free, but set aside by earlier collections. No tag expires to make up for them.
	AsideBytes int64 `json:"asideBytes,omitempty"`
	// ReachableBytes would be free if all garbage were removed, with every tag that may expire and all that is set aside.
	ReachableBytes int64 `json:"reachableBytes"`
}

// FreeVerdict says whether a goal of free space can be met.
type FreeVerdict string

// These are the possible verdicts.
const (
	// FreeHasRoom means that the goal was met already, so nothing is removed.
	FreeHasRoom FreeVerdict = "has-room"
	// FreeSetAside means that the goal is met only once earlier undo windows have ended, so no tag expires.
	FreeSetAside FreeVerdict = "set-aside"
	// FreeInReach means that the plan meets the goal.
	FreeInReach FreeVerdict = "in-reach"
	// FreeOutOfReach means that no plan could meet the goal, so no tag expires.
	FreeOutOfReach FreeVerdict = "out-of-reach"
	// FreeFallsShort means that the tags of a confirmed plan expire, but are not enough to meet the goal.
	FreeFallsShort FreeVerdict = "falls-short"
)

// UndoSpace counts the bytes that are set aside so that a collection can be undone.
type UndoSpace struct {
	// SetAsideBytes were set aside by this run, and can be put back until Until.
	SetAsideBytes int64     `json:"setAsideBytes"`
	Until         time.Time `json:"until,omitzero"`
	// HeldBytes is the total that this run and earlier ones have set aside. That space is not free yet.
	HeldBytes int64 `json:"heldBytes"`
	// PurgedBytes were freed because their undo window had expired or was given up.
	PurgedBytes int64 `json:"purgedBytes"`
	// GaveWay counts the earlier collections whose default windows this run ended, because the volume needed the room.
	GaveWay int64 `json:"gaveWay,omitempty"`
}

// RepositoryUsage is what a collection removed and kept in one repository. A blob that several repositories share is
// counted in only one of them.
type RepositoryUsage struct {
	Name string `json:"name"`
	// Tags, Manifests and Bytes count what was removed or set aside.
	Tags      int64 `json:"tags"`
	Manifests int64 `json:"manifests"`
	Bytes     int64 `json:"bytes"`
	// KeptBytes is the size of what stays.
	KeptBytes int64 `json:"keptBytes"`
}

// KeepReason is the reason why a collection keeps a tag, manifest, blob or upload.
type KeepReason string

// These are the possible reasons. Whatever a kept tag or manifest refers to is kept for the same reason.
const (
	KeptTagged         KeepReason = "tagged"
	KeptRetention      KeepReason = "retention"
	KeptSpared         KeepReason = "spared"
	KeptInUse          KeepReason = "in-use"
	KeptListed         KeepReason = "keep-from"
	KeptUntagged       KeepReason = "keep-untagged"
	KeptNoRule         KeepReason = "untagged-no-rule"
	KeptPulled         KeepReason = "pulled-untagged"
	KeptPullsUnknown   KeepReason = "pulls-unknown"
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

// Verdict says whether a collection keeps or removes the image named in RegistryGCRequest.Explain.
type Verdict string

// These are the possible verdicts.
const (
	VerdictStays    Verdict = "stays"
	VerdictGoes     Verdict = "goes"
	VerdictNotFound Verdict = "not-found"
)

// Explanation says why a collection keeps or removes one image.
type Explanation struct {
	Ref     string     `json:"ref"`
	Verdict Verdict    `json:"verdict"`
	Reason  KeepReason `json:"reason,omitempty"`
	// Because is a chain of sentences that leads from the image to the reason for the verdict.
	Because []string `json:"because"`
}

// ExpiredTag is a tag that retention removes, or an image or manifest without a tag.
type ExpiredTag struct {
	Repository string `json:"repository"`
	// Tag is empty for an untagged image or a manifest.
	Tag string `json:"tag"`
	// Digest is that of the manifest.
	Digest string `json:"digest"`
	// LastUsed is the tag's last known push or pull. It and the fields below are empty in the lists of older versions.
	LastUsed time.Time `json:"lastUsed,omitzero"`
	// Bytes is what removing the tag frees or sets aside. Content that stays is not counted, and content that several
	// expired tags share is counted for the most recently used of them.
	Bytes int64 `json:"bytes"`
	// Rule says what expired the tag.
	Rule string `json:"rule,omitempty"`
}

// Key returns a short hash that identifies t in a confirmed plan. It covers the digest, so a tag that has since been
// pushed with other content no longer matches the plan.
func (t ExpiredTag) Key() string {
	sum := sha256.Sum256([]byte(t.Repository + ":" + t.Tag + "@" + t.Digest))
	return hex.EncodeToString(sum[:8])
}

// RegistryCheckReport holds the fields that a check adds to the Status in its result.
type RegistryCheckReport struct {
	// Deep is set if the content of every blob was verified.
	Deep bool `json:"deep"`
	// Tags counts the tags that were checked.
	Tags int64 `json:"tags"`
	// Broken counts the tags that cannot be pulled.
	Broken int64 `json:"broken"`
	// BrokenTags lists the first broken tags, sorted by name. BrokenTagsOmitted counts the rest.
	BrokenTags        []BrokenTag `json:"brokenTags,omitempty"`
	BrokenTagsOmitted int64       `json:"brokenTagsOmitted,omitempty"`
	// Damage groups the broken tags by the file that breaks them. The file that breaks the most comes first.
	Damage []DamagedFile `json:"damage,omitempty"`
	// DamageOmitted counts the files that did not fit.
	DamageOmitted int64 `json:"damageOmitted,omitempty"`
	// Warnings name what is damaged, unknown or surprising, with its path.
	Warnings []Warning `json:"warnings"`
	// WarningsOmitted counts the warnings that did not fit.
	WarningsOmitted int64 `json:"warningsOmitted,omitempty"`
	// Requests counts the requests that this run made, if the registry is in a bucket.
	Requests BucketRequests `json:"requests,omitzero"`
}

// DamagedFile is a missing or damaged file, and what mends it. Path is relative to the registry's root.
type DamagedFile struct {
	Path    string `json:"path"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
	// Tags counts the tags that the file breaks, and Examples names the first few.
	Tags     int64    `json:"tags"`
	Examples []string `json:"examples"`
}

// BrokenTag is a tag that cannot be pulled. Path is the first missing or damaged file that it needs.
type BrokenTag struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag"`
	Path       string `json:"path"`
	Problem    string `json:"problem"`
}
