package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
)

// Limits bound what a request may ask for.
type Limits struct {
	// MinAge is the least --min-age of a registry, or --unused-for of a cache. --free, --entry and "registry delete" remove
	// nothing that was used within this time.
	MinAge api.Duration `json:"minAge,omitempty"`
	// UndoWindow is the least --undo-window of a registry, where --purge-undo and --now are then refused. For PostgreSQL it is the
	// least --keep-old; --overwrite is then refused, and so is a discard of old data that is younger.
	UndoWindow api.Duration `json:"undoWindow,omitempty"`
	Caps
	// MaxDelay is how long after it was due a scheduled run may start. The default is 1h for a run that destroys or stops
	// something, and otherwise no limit. A value that you set applies to every scheduled run.
	MaxDelay api.Duration `json:"maxDelay,omitempty"`
}

// Caps are the most that one run may remove. A count of zero allows none, and nil allows any number.
type Caps struct {
	// MaxTags is the most tags that one collection or deletion may remove. With 0, no tag is ever removed.
	MaxTags *int64 `json:"maxTags,omitempty"`
	// MaxManifests is the most manifests that one collection or deletion may remove.
	MaxManifests *int64 `json:"maxManifests,omitempty"`
	// MaxEntries is the most cache entries that one clean may remove, on all nodes together. A clean then always makes a dry
	// run first.
	MaxEntries *int64 `json:"maxEntries,omitempty"`
	// MaxObjects is the most objects in the plan of one application's deletion, dependents included.
	MaxObjects *int64 `json:"maxObjects,omitempty"`
	// MaxBytes is the most that one collection, deletion of images or clean may remove, as a size such as 200GiB. What is set
	// aside for undo counts when it is set aside, and not again when a collection purges it.
	MaxBytes api.CacheSpace `json:"maxBytes,omitempty"`
}

// Amount is what one run would remove.
type Amount struct{ Tags, Manifests, Entries, Objects, Bytes int64 }

type count struct {
	setting, unit, kind string
	most                *int64
	planned             int64
}

func (c Caps) counts(a Amount) []count {
	return []count{
		{"maxTags", "tags", "registry", c.MaxTags, a.Tags},
		{"maxManifests", "manifests", "registry", c.MaxManifests, a.Manifests},
		{"maxEntries", "entries", "cache", c.MaxEntries, a.Entries},
		{"maxObjects", "objects", Apps, c.MaxObjects, a.Objects},
	}
}

// Check refuses an amount that passes any of the caps.
func (c Caps) Check(a Amount) error {
	var passed []api.Lift
	pass := func(setting, planned, most string) {
		refusal := fmt.Sprintf("this run would remove %s, and limits.%s allows %s", planned, setting, most)
		passed = append(passed, api.Lift{Rule: ruleOf(setting), Refusal: refusal})
	}
	for _, n := range c.counts(a) {
		if n.most != nil && n.planned > *n.most {
			pass(n.setting, fmt.Sprintf("%d of the target's %s", n.planned, n.unit), fmt.Sprint(*n.most))
		}
	}
	if passesSize(a.Bytes, c.MaxBytes) {
		pass("maxBytes", humanize.IBytes(uint64(a.Bytes)), string(c.MaxBytes))
	}
	return Breach("select less, or raise that limit in the worker's configuration", passed...)
}

// AtLeast refuses a request's option if it is set, and is shorter than the limit of this name.
func AtLeast(option string, asked *api.Duration, name string, least api.Duration) error {
	if asked == nil || *asked >= least {
		return nil
	}
	return Exceeds(name, "", "%s is %s, and the target's limits.%s requires at least %s", option, asked, name, least)
}

// validate rejects a limit that this kind of target would ignore, because its author would rely on it.
func (l Limits) validate(kind string) error {
	only := func(setting string, set bool, kinds ...string) error {
		if set && !slices.Contains(kinds, kind) {
			return fmt.Errorf("limits.%s applies to %s, and has no meaning for %s; remove it", setting, strings.Join(kinds, " and "), kind)
		}
		return nil
	}
	problems := []error{
		only("minAge", l.MinAge > 0, "registry", "cache"),
		only("undoWindow", l.UndoWindow > 0, "registry", "postgres"),
		only("maxBytes", l.MaxBytes != "", "registry", "cache"),
	}
	for _, n := range l.counts(Amount{}) {
		if n.most != nil && *n.most < 0 {
			return fmt.Errorf("limits.%s cannot be negative", n.setting)
		}
		problems = append(problems, only(n.setting, n.most != nil, n.kind))
	}
	if err := validateSize("limits.maxBytes", l.MaxBytes); err != nil {
		return err
	}
	return errors.Join(problems...)
}
