package api

// WorkflowRegistryRepair is the operation that mends a registry's damaged files.
const WorkflowRegistryRepair = "RegistryRepair"

// RegistryRepairRequest asks to mend what a deep check finds. The report is a RegistryRepairReport. The operation also
// stores each RepairedFile, which WorkflowListItems returns. A real run fails if a tag still cannot be pulled.
type RegistryRepairRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// DryRun only reports what would be done, and changes nothing. It succeeds even if some damage cannot be mended.
	DryRun bool `json:"dryRun,omitempty"`
	// Plan is the ID of a dry run. If it is set, only the files that this dry run meant to change may be changed, and the
	// blobs of sound tags are not read again.
	Plan string `json:"plan,omitempty"`
	// Stop scales the registry to zero for the repair, so that it needs no gate. Pulls fail meanwhile.
	Stop bool `json:"stop,omitempty"`
}

func (RegistryRepairRequest) Workflow() string { return WorkflowRegistryRepair }

func (r RegistryRepairRequest) TargetName() string { return r.Target }

func (r RegistryRepairRequest) Validate() error {
	if r.Plan != "" {
		if err := ValidateID(r.Plan); err != nil {
			return err
		}
	}
	return ValidateTarget(r.Target)
}

// RepairAction is what a repair does about one file.
type RepairAction string

// These are the actions of a repair.
const (
	// RepairFetch writes a blob with verified bytes from another registry.
	RepairFetch RepairAction = "fetch"
	// RepairQuarantine moves a blob's wrong bytes out of the registry, so that a push can replace them.
	RepairQuarantine RepairAction = "quarantine"
	// RepairLink writes a link whose value the store proves.
	RepairLink RepairAction = "link"
	// RepairDiscard deletes quarantined bytes, because the registry has a sound copy of that blob again.
	RepairDiscard RepairAction = "discard"
	// RepairNone leaves the file as it is.
	RepairNone RepairAction = "none"
)

// RepairedFile is a faulty file, and what a repair did about it, or in a dry run would do.
type RepairedFile struct {
	// Path is relative to the registry's root.
	Path string `json:"path"`
	// Problem says what was wrong with the file.
	Problem string `json:"problem"`
	// Action is what was done.
	Action RepairAction `json:"action"`
	// From is the repository in another registry that a blob was fetched from.
	From string `json:"from,omitempty"`
	// Digest is the value that a link was given.
	Digest string `json:"digest,omitempty"`
	// Remedy says what is left for a person to do, if anything.
	Remedy string `json:"remedy,omitempty"`
	// Tags counts the tags that the file broke, and Examples names the first few.
	Tags     int64    `json:"tags"`
	Examples []string `json:"examples,omitempty"`
}

// RegistryRepairReport holds the fields that a repair adds to the Status in its result.
type RegistryRepairReport struct {
	// DryRun is set if the report says what would be done.
	DryRun bool `json:"dryRun"`
	// Tags counts the tags that were checked.
	Tags int64 `json:"tags"`
	// Broken counts the tags that could not be pulled before the repair.
	Broken int64 `json:"broken"`
	// StillBroken counts those of them that cannot be pulled after it. A real run checks them again to find out.
	StillBroken int64 `json:"stillBroken"`
	// Fetched counts the blobs that came from another registry.
	Fetched int64 `json:"fetched"`
	// Quarantined counts the blobs whose bytes were moved to the quarantine.
	Quarantined int64 `json:"quarantined"`
	// Linked counts the links that were restored.
	Linked int64 `json:"linked"`
	// Discarded counts the files that were deleted from the quarantine.
	Discarded int64 `json:"discarded"`
	// Files lists the faulty files. The one that broke the most tags comes first.
	Files []RepairedFile `json:"files,omitempty"`
	// FilesOmitted counts the files that did not fit. WorkflowListItems returns them too.
	FilesOmitted int64 `json:"filesOmitted,omitempty"`
	// Note is a sentence for people about what else the registry needs.
	Note string `json:"note,omitempty"`
	// Warnings name what is damaged, unknown or surprising, with its path.
	Warnings []Warning `json:"warnings"`
	// WarningsOmitted counts the warnings that did not fit.
	WarningsOmitted int64 `json:"warningsOmitted,omitempty"`
	// Requests counts the requests that this run made, if the registry is in a bucket.
	Requests BucketRequests `json:"requests,omitzero"`
}

// Changes counts the files that the repair changed, or in a dry run would change.
func (r RegistryRepairReport) Changes() int64 {
	return r.Fetched + r.Quarantined + r.Linked + r.Discarded
}
