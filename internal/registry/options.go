package registry

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
)

// Request is what a user asks of a collection.
type Request = api.RegistryGCRequest

// Options says what a collection may remove.
type Options struct {
	// Request is the request that applies, with its target's defaults filled in. A duration that it leaves out is zero.
	Request
	// Confirmed says that a person agrees to the run, by the request's Yes or by an approval.
	Confirmed bool `json:"confirmed,omitempty"`
	// PullThrough says whether the registry is configured as a pull-through cache. If it is nil, the store decides.
	PullThrough *bool `json:"pullThrough,omitempty"`
	// Offline declares that the registry is stopped.
	Offline bool `json:"offline,omitempty"`
	// Remote says that the caller has confirmed that the gates on other nodes are paused, so no gate needs to run here.
	Remote bool `json:"remote,omitempty"`
	// TargetRules is how many rules at the start of Retention are the target's. The rest are the request's.
	TargetRules int `json:"targetRules,omitempty"`
	// InUse lists the images that stay because clusters use them.
	InUse InUse `json:"inUse,omitzero"`
	// Consulted names the clusters from which InUse was read, for the report.
	Consulted []string `json:"consulted,omitempty"`
	// Approved, if set, lists the api.ExpiredTag.Key of each tag that the user agreed to remove. All other tags are
	// kept. With Confirmed, the same holds for untagged images.
	Approved *[]string `json:"approved,omitempty"`
	// PlannedAt is set if Approved comes from a dry run with ListManifests, and is when that ended. Only approved
	// manifests are then removed, and ages count from that time.
	PlannedAt time.Time `json:"plannedAt,omitzero"`
	// Caps are the most that the run may remove. A plan that passes one is refused.
	Caps policy.Caps `json:"caps,omitzero"`
	// Watched are the limits that a dry run with an override reports on, instead of obeying them.
	Watched policy.Limits `json:"watched,omitzero"`
	// Above is set for a run that is exempt from approval, and is refused unless it stays within this and can be undone. A dry
	// run only reports whether it would.
	Above *policy.Threshold `json:"above,omitempty"`
	// DefaultWindow is set if nobody gave an UndoWindow. What rules remove then gets api.DefaultUndoWindow, if there is room.
	DefaultWindow bool `json:"defaultWindow,omitempty"`
	// Spent counts the requests that the operation made to a bucket before this run. The report includes them.
	Spent api.BucketRequests `json:"spent,omitzero"`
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

// storedOptions is the form in which an executor reads its Options. An operation keeps the executor's image with which it
// began, and an executor refuses fields that it does not know, so a field must be left out while it is not used.
type storedOptions struct {
	plainOptions
	// Target hides the request's field, which would be written even if it is empty.
	Target string `json:"target,omitempty"`
	// MarshalJSON hides the request's method, which would write the request alone.
	MarshalJSON struct{} `json:"-"`
}

type plainOptions Options

// MarshalJSON leaves out the fields of the request that the worker has acted on.
func (o Options) MarshalJSON() ([]byte, error) {
	o.Yes, o.Plan, o.Stop, o.Exclusive = false, "", false, false
	if o.Approved != nil && *o.Approved == nil {
		o.Approved = &[]string{} // A nil list would become null, which is read back as "every tag is approved".
	}
	return json.Marshal(storedOptions{plainOptions: plainOptions(o)})
}

// UnmarshalJSON rejects unknown fields, because an option of a newer worker might be meant to keep something.
func (o *Options) UnmarshalJSON(data []byte) error {
	var stored storedOptions
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&stored); err != nil {
		return err
	}
	*o = Options(stored.plainOptions)
	return nil
}

func (o Options) minAge() time.Duration { return orZero(o.MinAge) }

func (o Options) undoWindow() time.Duration { return orZero(o.UndoWindow) }

func orZero(d *api.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return d.Std()
}

func (o Options) validate() error {
	if o.minAge() < 0 || o.undoWindow() < 0 {
		return api.BadInput("--min-age and --undo-window cannot be negative")
	}
	for _, rule := range o.Retention {
		if err := rule.Validate(o.Free); err != nil {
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
