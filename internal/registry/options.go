package registry

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
)

// Options says what a collection may remove.
type Options struct {
	DryRun bool `json:"dryRun,omitempty"`
	// MinAge spares whatever was pushed or pulled within this time.
	MinAge       time.Duration `json:"minAge"`
	KeepUntagged bool          `json:"keepUntagged,omitempty"`
	// UntaggedAfter and JudgeByPushes are the fields of those names in api.RegistryGCRequest.
	UntaggedAfter *api.Duration `json:"untaggedAfter,omitempty"`
	JudgeByPushes bool          `json:"judgeByPushes,omitempty"`
	// Confirmed says that a person agrees to the run, by a yes or an approval.
	Confirmed bool `json:"confirmed,omitempty"`
	// AllowMostlyUntagged allows collecting a store in which no tag accounts for most of the blobs.
	AllowMostlyUntagged bool `json:"allowMostlyUntagged,omitempty"`
	// PullThrough says whether the registry is configured as a pull-through cache. If it is nil, the store decides.
	PullThrough *bool `json:"pullThrough,omitempty"`
	// Offline declares that the registry is stopped.
	Offline bool `json:"offline,omitempty"`
	// Remote says that the caller has confirmed that the gates on other nodes are paused, so no gate needs to run here.
	Remote    bool            `json:"remote,omitempty"`
	Retention []api.Retention `json:"retention,omitempty"`
	// TargetRules is how many rules at the start of Retention are the target's. The rest are the request's.
	TargetRules int `json:"targetRules,omitempty"`
	// Only and Free are the fields of those names in api.RegistryGCRequest.
	Only  bool           `json:"only,omitempty"`
	Free  api.CacheSpace `json:"free,omitempty"`
	InUse InUse          `json:"inUse,omitzero"`
	// KeepRefs are references of images to keep. Their hosts are ignored.
	KeepRefs []string `json:"keepRefs,omitempty"`
	// Consulted names the clusters from which InUse was read, for the report.
	Consulted []string `json:"consulted,omitempty"`
	// Approved, if set, lists the api.ExpiredTag.Key of each tag that the user agreed to remove. All other tags are
	// kept. With Confirmed, the same holds for untagged images.
	Approved *[]string `json:"approved,omitempty"`
	// ListManifests lists the removed manifests after the tags, as entries without a tag.
	ListManifests bool `json:"listManifests,omitempty"`
	// PlannedAt is set if Approved comes from a dry run with ListManifests, and is when that ended. Only approved
	// manifests are then removed, and ages count from that time.
	PlannedAt time.Time `json:"plannedAt,omitzero"`
	// Caps are the most that the run may remove. A plan that passes one is refused.
	Caps policy.Caps `json:"caps,omitzero"`
	// Explain is an image reference. The report says why that image is kept or removed.
	Explain string `json:"explain,omitempty"`
	// UndoWindow is how long Undo can put back what this collection removes.
	UndoWindow time.Duration `json:"undoWindow,omitempty"`
	// DefaultWindow is set if nobody gave an UndoWindow. What rules remove then gets api.DefaultUndoWindow, if there is room.
	DefaultWindow bool `json:"defaultWindow,omitempty"`
	// PurgeUndo ends the undo windows of all earlier collections.
	PurgeUndo bool `json:"purgeUndo,omitempty"`
	// Operation is the collection's ID, by which Undo can select what it set aside.
	Operation string `json:"operation,omitempty"`
	// Warnings point out settings that the user may have meant differently, such as 6m for six months. The report
	// repeats them.
	Warnings []api.Warning `json:"warnings,omitempty"`
}

// InUse lists the images that clusters run or may run.
type InUse struct {
	// Hosts are the registry's host names. If there are none, a tag matches under any host.
	Hosts  []string `json:"hosts,omitempty"`
	Images []Image  `json:"images,omitempty"`
	// Unknown says why a cluster could not be read. If it is set, all tags and manifests are kept.
	Unknown string `json:"unknown,omitempty"`
}

// Image is an image reference or resolved image ID, and the Kubernetes object that uses it.
type Image struct {
	Ref    string `json:"ref"`
	UsedBy string `json:"usedBy,omitempty"`
}

// MarshalJSON writes the durations as strings such as "24h", like the rest of Drydock's JSON.
func (o Options) MarshalJSON() ([]byte, error) {
	if o.Approved != nil && *o.Approved == nil {
		o.Approved = &[]string{} // A nil list would become null, which is read back as "every tag is approved".
	}
	return json.Marshal(optionsJSON{plainOptions(o), api.Duration(o.MinAge), api.Duration(o.UndoWindow)})
}

// UnmarshalJSON rejects unknown fields, because an option of a newer worker might be meant to keep something.
func (o *Options) UnmarshalJSON(data []byte) error {
	var wire optionsJSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&wire); err != nil {
		return err
	}
	*o = Options(wire.plainOptions)
	o.MinAge, o.UndoWindow = wire.MinAge.Std(), wire.UndoWindow.Std()
	return nil
}

type plainOptions Options

type optionsJSON struct {
	plainOptions
	MinAge     api.Duration `json:"minAge"`
	UndoWindow api.Duration `json:"undoWindow,omitempty"`
}

func (o Options) validate() error {
	if o.MinAge < 0 || o.UndoWindow < 0 {
		return api.BadInput("--min-age and --undo-window cannot be negative")
	}
	for _, rule := range o.Retention {
		if err := rule.ValidateWith(o.Free); err != nil {
			return err
		}
	}
	for _, text := range o.KeepRefs {
		if _, err := parseRef(text); err != nil {
			return api.BadInput("--keep-from: %v", err)
		}
	}
	if _, err := parseRef(o.Explain); o.Explain != "" && err != nil {
		return api.BadInput("--explain: %v", err)
	}
	return nil
}

func (o Options) approvedKeys() map[string]bool {
	if o.Approved == nil {
		return nil
	}
	keys := make(map[string]bool, len(*o.Approved))
	for _, key := range *o.Approved {
		keys[key] = true
	}
	return keys
}
