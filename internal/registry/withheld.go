package registry

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// forever stands in for a period that cannot be judged yet. Nothing in a store is this old.
const forever = api.Duration(100 * 365 * 24 * time.Hour)

var causePullsUnknown = &graph.Cause{
	Reason: api.KeptPullsUnknown, Detail: "pulls are not known for as long as the rule looks back, and nobody said yes",
}

// Period returns the name of a setting that removes what was not used for some time, and so depends on known pulls. It
// returns "" if there is none, if somebody has accepted unknown pulls, or if a goal of free space overrides the periods.
func (o Options) Period() string {
	if o.Confirmed || o.JudgeByPushes || o.Free != "" {
		return ""
	}
	for _, r := range compileRules(o) {
		switch {
		case r.OlderThan > 0:
			return "olderThan (--older-than)"
		case r.AbandonedAfter > 0:
			return "abandonedAfter (--abandoned-after)"
		}
	}
	if o.UntaggedAfter != nil && *o.UntaggedAfter > 0 && !o.KeepUntagged {
		return "untaggedAfter (--untagged-after)"
	}
	return ""
}

// ErrNoPulls is the refusal of a run whose setting would wait for ever, because the registry has no gate.
func ErrNoPulls(setting string) error {
	return api.Refused("nothing was changed: %s removes what was not pulled, but this registry has no gate that records pulls; "+
		"attach one, confirm the run with --yes, or set judgeByPushes (--judge-by-pushes) to go by the times of pushes alone", setting)
}

// refuseWithoutPulls refuses an offline run that would wait for pulls which nobody records.
func (p *plan) refuseWithoutPulls() error {
	setting := p.opts.Period()
	if setting != "" && p.opts.Offline && !*p.opts.PullThrough && p.evidence.pulls.Lapsed(p.graph.Started) {
		return ErrNoPulls(setting)
	}
	return nil
}

// waitsFor reports whether a rule that looks back over this period must wait until pulls are known for that long.
func (p *plan) waitsFor(period api.Duration) bool {
	if period == 0 || p.opts.Confirmed || p.opts.JudgeByPushes || p.pullThrough {
		return false
	}
	return p.evidence.knownFor(p.graph.Started) < period.Std()
}

// waitingRules returns the rules with each period that must wait made endless, and whether there was such a period.
func (p *plan) waitingRules() (stretched rules, changed bool) {
	for _, r := range p.rules {
		waiting := *r
		if p.room == nil && p.waitsFor(r.OlderThan) { // With a goal of free space, olderThan only orders the tags.
			waiting.OlderThan, changed = forever, true
		}
		if p.waitsFor(r.AbandonedAfter) {
			waiting.AbandonedAfter, changed = forever, true
		}
		stretched = append(stretched, &waiting)
	}
	return stretched, changed
}

// keepWhilePullsAreUnknown applies the rules a second time, with endless periods. Whatever only that keeps is withheld.
func (p *plan) keepWhilePullsAreUnknown(applyRules func()) {
	waiting, changed := p.waitingRules()
	if !changed {
		return
	}
	doomed := p.graph.Garbage()
	written, evidence := p.rules, p.evidence
	p.rules = waiting
	applyRules()
	p.rules, p.evidence = written, evidence
	for _, n := range doomed {
		if !n.Garbage() {
			n.Cause = causePullsUnknown
		}
	}
}

// withheld says what stays only for want of a setting, and which setting that is.
func (p *plan) withheld(report *api.RegistryGCReport) (all []api.Withheld) {
	for _, kept := range report.Kept {
		w := api.Withheld{Reason: kept.Reason, Tags: kept.Tags, Manifests: kept.Manifests, Bytes: kept.Bytes}
		switch kept.Reason {
		case api.KeptNoRule:
			images := len(where(p.untagged, func(image *untaggedImage) bool { return image.root.Cause == causeNoRule }))
			w.Message = fmt.Sprintf("%s stays in %s, because no rule and no yes lets them go. "+
				"To remove them, set untaggedAfter (--untagged-after 30d) or add --yes; "+
				"to keep them, set keepUntagged (--keep-untagged).", size(w.Bytes), english.Plural(images, "untagged image", ""))
		case api.KeptPullsUnknown:
			known := "no gate has recorded pulls yet"
			if p.evidence.knownFor(p.graph.Started) > 0 {
				known = "pulls are known only since " + p.evidence.pulls.Since.Format(time.RFC3339)
			}
			w.Message = fmt.Sprintf("%s in %s and %s stays until pulls are known for as long as the rules look back; %s. "+
				"To go by the times of pushes meanwhile, set judgeByPushes (--judge-by-pushes) or add --yes.",
				size(w.Bytes), english.Plural(int(w.Tags), "tag", ""), english.Plural(int(w.Manifests), "manifest", ""), known)
		default:
			continue
		}
		all = append(all, w)
	}
	goal, undo := report.Free, cmp.Or(report.Undo, &api.UndoSpace{})
	if goal == nil || undo.HeldBytes == 0 || goal.BeforeBytes+report.Removed.Bytes >= goal.GoalBytes {
		return all
	}
	remedy := "--purge-undo"
	if undo.SetAsideBytes > 0 {
		remedy += " --undo-window 0s"
	}
	return append(all, api.Withheld{Reason: api.KeptUndo, Bytes: undo.HeldBytes, Message: fmt.Sprintf(
		"This run leaves %s free, and the goal is %s. Another %s is set aside for undo; to free it now, add %s.",
		size(goal.BeforeBytes+report.Removed.Bytes), size(goal.GoalBytes), size(undo.HeldBytes), remedy)})
}
