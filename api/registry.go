package api

import "time"

// These workflows are the operations on a registry target.
const (
	WorkflowRegistryGC    = "RegistryGC"
	WorkflowRegistryCheck = "RegistryCheck"
	WorkflowRegistryUndo  = "RegistryUndo"
)

// WorkflowRegistryRules takes a target's name and returns its Retention rules. It is not an operation.
const WorkflowRegistryRules = "RegistryRules"

// DefaultMinAge is how long a collection keeps anything after its last push or pull, unless the target or the request
// sets another minimum age.
const DefaultMinAge = Duration(24 * time.Hour)

// DefaultUndoWindow is how long a collection sets aside what its rules remove, if nobody gave a window and the volume
// has room.
const DefaultUndoWindow = Duration(7 * 24 * time.Hour)

// RegistryGCRequest asks to collect a registry's garbage. The operation's report is a RegistryGCReport. It also stores
// an ExpiredTag for each tag that retention removes, which WorkflowListItems returns. With Yes or UntaggedAfter, it
// stores one for each untagged image too.
type RegistryGCRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// DryRun only reports what would be done, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// MinAge overrides the minimum age in the target's configuration.
	MinAge *Duration `json:"minAge,omitempty"`
	// KeepUntagged keeps every manifest that has no tag.
	KeepUntagged bool `json:"keepUntagged,omitempty"`
	// UntaggedAfter overrides the target's rule for images without a tag. Such an image goes once this long has passed
	// since its last push, pull or loss of a tag, and no sooner than the minimum age.
	UntaggedAfter *Duration `json:"untaggedAfter,omitempty"`
	// Yes says that a person has agreed to this run. If there is no UntaggedAfter, untagged images then go unless they
	// were pulled in the last 30 days. Rules also do not wait until pulls are known. A schedule cannot say yes.
	Yes bool `json:"yes,omitempty"`
	// JudgeByPushes lets OlderThan, AbandonedAfter and UntaggedAfter act although no gate has recorded pulls for that long.
	JudgeByPushes bool `json:"judgeByPushes,omitempty"`
	// AllowMostlyUntagged allows collecting a registry in which most content belongs to no tag. That is refused by
	// default, because a registry that keeps its tags in a database looks the same and would lose its images.
	AllowMostlyUntagged bool `json:"allowMostlyUntagged,omitempty"`
	// Exclusive pauses pushes even where an online collection is possible.
	Exclusive bool `json:"exclusive,omitempty"`
	// Retention holds rules that apply in addition to the target's. A tag stays if any rule keeps it.
	Retention []Retention `json:"retention,omitempty"`
	// Only expires tags by this request's Retention alone. Of the target's rules, only KeepTags still applies.
	Only bool `json:"only,omitempty"`
	// Free is how much of the volume should be free. The least recently used tags then expire until it is, and no
	// others, whatever KeepLast and OlderThan say. If there are such rules, only tags that they judge can expire.
	// Nothing is removed while there is room, and no tag expires if the goal is out of reach.
	Free CacheSpace `json:"free,omitempty"`
	// KeepRefs are image references that stay, whatever the rules say.
	KeepRefs []string `json:"keepRefs,omitempty"`
	// Plan is the ID of a dry run. If it is set, only the tags that this dry run listed may be removed. With Yes, the
	// same holds for untagged images.
	Plan string `json:"plan,omitempty"`
	// ListManifests makes a dry run also list each manifest, as an ExpiredTag without a tag. A run with such a Plan removes
	// no other manifest, and nothing that was too recent for the dry run.
	ListManifests bool `json:"listManifests,omitempty"`
	// Explain is an image reference. The report then explains why that image is kept or removed.
	Explain string `json:"explain,omitempty"`
	// UndoWindow overrides the target's undo window: how long removed content is set aside before it is deleted.
	// Zero means no window. If neither has one, DefaultUndoWindow applies.
	UndoWindow *Duration `json:"undoWindow,omitempty"`
	// PurgeUndo frees what earlier collections set aside, although their undo windows have not ended.
	PurgeUndo bool `json:"purgeUndo,omitempty"`
	// Stop scales the registry to zero for the collection, so that it needs no gate. Pulls fail meanwhile.
	Stop bool `json:"stop,omitempty"`
}

func (RegistryGCRequest) Workflow() string { return WorkflowRegistryGC }

func (r RegistryGCRequest) TargetName() string { return r.Target }

func (r RegistryGCRequest) Validate() error {
	for _, rule := range r.Retention {
		if err := rule.Validate(r.Free); err != nil {
			return err
		}
	}
	if _, err := r.Free.Of(0); err != nil {
		return BadInput("free (--free): %v", err)
	}
	if r.Only && len(r.Retention) == 0 {
		return BadInput("only (--only) applies the request's own rule alone, and there is none; " +
			"add one, such as --repo 'ci/.*' --keep-last 10")
	}
	if r.KeepUntagged && r.UntaggedAfter != nil {
		return BadInput("keepUntagged (--keep-untagged) keeps every untagged image, " +
			"and untaggedAfter (--untagged-after) removes them; choose one of them")
	}
	if r.Stop && r.Exclusive {
		return BadInput("stop (--stop) takes the registry down, and exclusive (--exclusive) only pauses its pushes; choose one of them")
	}
	if r.Plan != "" {
		if err := ValidateID(r.Plan); err != nil {
			return err
		}
	}
	return ValidateTarget(r.Target)
}

// RegistryCheckRequest asks to find the tags that cannot be pulled. The report is a RegistryCheckReport.
type RegistryCheckRequest struct {
	// Target is the name of a registry in the worker's configuration.
	Target string `json:"target"`
	// Deep also verifies the content of every blob against its digest.
	Deep bool `json:"deep,omitempty"`
}

func (RegistryCheckRequest) Workflow() string { return WorkflowRegistryCheck }

func (r RegistryCheckRequest) TargetName() string { return r.Target }

func (r RegistryCheckRequest) Validate() error { return ValidateTarget(r.Target) }
