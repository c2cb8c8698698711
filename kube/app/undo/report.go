package undo

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/app/undo"
)

// Objects describes the plan, or what has become of it. It lists at most the given number of objects.
func (u *Undo) Objects(most int) api.AppUndoObjects {
	report := api.AppUndoObjects{Counts: map[api.AppState]int{}, Objects: []api.AppItem{}}
	report.Warnings = append([]api.Warning{}, u.warnings[:min(len(u.warnings), most)]...)
	waves := map[undo.Stage]int{}
	for _, o := range u.objects {
		report.Counts[o.state]++
		if !o.planned {
			continue
		}
		if waves[o.Stage] == 0 {
			waves[o.Stage] = len(waves) + 1
			report.Waves = append(report.Waves, api.AppWave{Wave: len(waves), Title: o.Stage.String()})
		}
		report.Waves[len(waves)-1].Objects++
	}
	listed := slices.SortedStableFunc(slices.Values(u.objects), func(a, b *object) int { return cmp.Compare(a.dullness(), b.dullness()) })
	for _, o := range listed[:min(len(listed), most)] {
		ref := api.AppRef{APIVersion: o.Saved.GetAPIVersion(), Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
		item := api.AppItem{AppRef: ref, State: o.state, Reason: o.reason}
		if o.planned {
			item.Wave = waves[o.Stage]
		}
		if o.live != nil {
			item.UID = string(o.live.GetUID())
		}
		report.Objects = append(report.Objects, item)
	}
	report.Omitted = len(u.objects) - len(report.Objects)
	return report
}

func (o *object) dullness() int {
	switch {
	case o.state == api.AppLeft, o.state == api.AppStuck, o.state == api.AppReplaced:
		return 0
	case o.reason != "" && o.reason != undo.SkipRemade:
		return 1
	case o.planned:
		return 2
	}
	return 3
}

// Outcome says what Run has done, in words that may be stored.
func (u *Undo) Outcome() api.AppUndoOutcome {
	var behind []string
	for _, o := range u.objects {
		switch o.state {
		case api.AppLeft, api.AppStuck:
			behind = append(behind, fmt.Sprintf("%s (%s)", o.Key, o.reason))
		case api.AppPlanned:
			o.state, o.reason = api.AppLeft, ""
		}
	}
	outcome := api.AppUndoOutcome{AppUndoObjects: u.Objects(api.MaxAppListed)}
	outcome.Differs = outcome.Counts[api.AppReplaced]+len(u.set.Superseded) > 0
	if outcome.Counts[api.AppLeft]+outcome.Counts[api.AppStuck] > 0 {
		outcome.Failure = "not every object is back: " + app.Some(behind)
	}
	return outcome
}

// Errors returns what the API server said about the objects that are left. It may quote a secret, so it is only for the eyes
// of the user, who may read the saved objects anyway.
func (u *Undo) Errors() (texts []string) {
	const most = 10
	for _, o := range u.objects {
		if o.err != nil && o.err.Error() != o.reason && len(texts) < most {
			texts = append(texts, fmt.Sprintf("%s: %v", o.Key, o.err))
		}
	}
	return texts
}

func sorted(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
