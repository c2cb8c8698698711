package api

import (
	"slices"
	"time"
)

// WorkflowRegistryDelete removes named images from a registry target.
const WorkflowRegistryDelete = "RegistryDelete"

// ErasureMargin takes the place of the minimum age in a deletion with Now.
const ErasureMargin = Duration(5 * time.Minute)

// RegistryDeleteRequest asks to remove named tags, manifests or repositories. Their age and the retention rules do not
// protect them, but holds and the target's limits do. The report is a RegistryDeleteReport. The operation also stores an
// ExpiredTag for each tag and manifest that goes, which WorkflowListItems returns.
type RegistryDeleteRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// Refs name tags or manifests: team/app:v1, team/app@sha256:HEX, or sha256:HEX for that manifest in every repository.
	// An image goes with its children and signatures, unless something else needs it.
	Refs []string `json:"refs,omitempty"`
	// Repos name whole repositories. An entry that is no valid name is a pattern, matched like those of a Retention rule.
	Repos []string `json:"repos,omitempty"`
	// DryRun only reports what would be done, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// InUse allows deleting an image that a cluster uses, or deleting while a cluster cannot be read.
	InUse bool `json:"inUse,omitempty"`
	// Now erases the images' own bytes for good, also from undo windows, a bucket's cache and the quarantine. It waits until
	// they have not been used for five minutes, and fails if any remain. Without it, the deletion can be undone.
	Now bool `json:"now,omitempty"`
	// Plan is the ID of a dry run of this request. If it is set, only what that listed may be removed, and a tag that was
	// pushed since then stays.
	Plan string `json:"plan,omitempty"`
	// Stop scales the registry to zero for the deletion, so that it needs no gate. Pulls fail meanwhile.
	Stop bool `json:"stop,omitempty"`
}

func (RegistryDeleteRequest) Workflow() string { return WorkflowRegistryDelete }

func (r RegistryDeleteRequest) TargetName() string { return r.Target }

func (r RegistryDeleteRequest) Validate() error {
	if err := ValidateTarget(r.Target); err != nil {
		return err
	}
	if len(r.Refs)+len(r.Repos) == 0 {
		return BadInput("nothing is named; give an image such as team/app:v1 (refs), or a repository with --repo (repos)")
	}
	if slices.Contains(r.Refs, "") {
		return BadInput("an image's name is empty; write it like team/app:v1")
	}
	if r.Plan != "" {
		if err := ValidateID(r.Plan); err != nil {
			return err
		}
	}
	return ValidateRepoPatterns(r.Repos)
}

// RegistryDeleteReport holds the fields that a deletion adds to the Status in its result. The field after each list counts
// the entries that did not fit.
type RegistryDeleteReport struct {
	// DryRun is set if nothing was changed. The figures then say what a real run would do.
	DryRun bool `json:"dryRun"`
	// Now repeats the request's field.
	Now bool `json:"now,omitempty"`
	// PlannedAt is when the plan was made, by the store's clock. Whatever was pushed later stays.
	PlannedAt time.Time `json:"plannedAt,omitzero"`
	// Removed counts what left the registry. Its Bytes are those that were erased, and so are zero without Now.
	Removed Removed `json:"removed"`
	// Undo is set if the deletion can be undone.
	Undo *UndoSpace `json:"undo,omitempty"`
	// Quarantined counts the files that were erased from the quarantine.
	Quarantined int64 `json:"quarantined,omitempty"`
	// Note says what else the user should expect, such as a wait.
	Note string `json:"note,omitempty"`
	// PassedLimits are the limits that the plan of a dry run with an override passes.
	PassedLimits []Lift `json:"passedLimits,omitempty"`

	// Images are the tags and manifests that go. With Now, they include those that are erased from undo windows.
	Images        []ExpiredTag `json:"images,omitempty"`
	ImagesOmitted int64        `json:"imagesOmitted,omitempty"`
	// Notices point out who else has the images, what would usually protect them, and what stays although it was named.
	Notices        []DeleteNotice `json:"notices,omitempty"`
	NoticesOmitted int64          `json:"noticesOmitted,omitempty"`
	// SharedLayers are the images' blobs that stay because other images need them, largest first.
	SharedLayers        []SharedLayer `json:"sharedLayers,omitempty"`
	SharedLayersOmitted int64         `json:"sharedLayersOmitted,omitempty"`
	// Remaining names the files that a deletion with Now should erase and cannot, each with the reason.
	Remaining        []Warning `json:"remaining,omitempty"`
	RemainingOmitted int64     `json:"remainingOmitted,omitempty"`

	// Consulted names the kube contexts that were asked which images are in use.
	Consulted        []string `json:"consulted,omitempty"`
	ConsultedOmitted int64    `json:"consultedOmitted,omitempty"`
	// Warnings name what is damaged, unknown or surprising, with its path.
	Warnings        []Warning `json:"warnings"`
	WarningsOmitted int64     `json:"warningsOmitted,omitempty"`
	// Requests counts the requests that this run made, if the registry is in a bucket.
	Requests BucketRequests `json:"requests,omitzero"`
}

// DeleteNotice is something that whoever confirms a deletion should know.
type DeleteNotice struct {
	Kind NoticeKind `json:"kind"`
	// Ref is the tag or manifest that the notice is about, or the reference by which a workload uses it.
	Ref string `json:"ref"`
	// Message is a whole sentence.
	Message string `json:"message"`
}

// NoticeKind says what a DeleteNotice points out.
type NoticeKind string

// These are the possible kinds, in the order of a report's list.
const (
	// NoticeStays is about something that was named or planned, and stays.
	NoticeStays NoticeKind = "stays"
	// NoticeInUse names a workload that uses an image.
	NoticeInUse NoticeKind = "in-use"
	// NoticeShared names a tag or index that has the same image, and was not named.
	NoticeShared NoticeKind = "shared"
	// NoticeKeepTags is about a tag that a rule's keepTags protects from collections.
	NoticeKeepTags NoticeKind = "keep-tags"
	// NoticeNewest is about a repository's newest push.
	NoticeNewest NoticeKind = "newest-push"
	// NoticeRecent is about something that was pushed or pulled within the minimum age.
	NoticeRecent NoticeKind = "min-age"
)

// SharedLayer is a blob of a deleted image that another image needs.
type SharedLayer struct {
	Digest string `json:"digest"`
	Bytes  int64  `json:"bytes"`
	// NeededBy names one of those images.
	NeededBy string `json:"neededBy"`
}
