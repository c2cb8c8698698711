package registry

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/pulls"
)

// evidence records how reliable the times were by which retention ranked the tags, so that the report can warn of gaps.
type evidence struct {
	pulls pulls.Period
	// window is the longest olderThan or abandonedAfter that applied to any tag, and windowSetting names that setting.
	window        api.Duration
	windowSetting string
	// cuts has an entry for each set of tags that keepLast or a goal of free space divided.
	cuts []cut
	// dated and unranked name the repositories whose tags' times were useless. In the first, the images' build dates
	// ranked the tags instead. In the second, nothing could.
	dated, unranked []string
	// lingering names the repositories that are abandoned by one rule, while another rule's keepLast keeps tags there.
	lingering []string
	// caveats are the warnings that come first in the report.
	caveats []api.Warning
}

// cut records where a setting divided tags into kept and expired ones.
type cut struct {
	// used is the last use of the oldest tag that was kept. A pull after that time would have saved any expired tag.
	used    int64
	tags    []*graph.Node
	setting string
}

func (e *evidence) addWindow(setting string, window api.Duration) {
	if window > e.window {
		e.window, e.windowSetting = window, setting
	}
}

// addCut takes tags with the most recently used first, and how many of them are kept.
func (e *evidence) addCut(setting string, tags []*graph.Node, places int) {
	if places < len(tags) {
		e.cuts = append(e.cuts, cut{lastUse(tags[max(places-1, 0)]), tags, setting})
	}
}

func (e *evidence) addRanking(r *ranking) {
	for _, tag := range r.byUse {
		// Copying the store has erased the pulls before that time.
		copied := time.Unix(0, tag.Used).UTC()
		if tag.LostItsPulls() && !e.pulls.Since.IsZero() && copied.After(e.pulls.Since) {
			e.pulls.Since = copied.Truncate(time.Second)
		}
	}
	if r.unranked {
		e.unranked = append(e.unranked, r.repo.Name())
	} else if r.dated {
		e.dated = append(e.dated, r.repo.Name())
	}
}

// knownFor returns for how long gates have recorded every pull.
func (e *evidence) knownFor(now time.Time) time.Duration {
	if e.pulls.Lapsed(now) {
		return 0
	}
	return now.Sub(e.pulls.Since)
}

// warnFirst adds a warning about the whole plan.
func (p *plan) warnFirst(path, message string) {
	p.evidence.caveats = append(p.evidence.caveats, api.Warning{Path: path, Message: message})
}

// addCaveats writes the warnings that a user must read before trusting the list of expired tags.
func (p *plan) addCaveats() {
	e := &p.evidence
	warn := func(message string) { p.warnFirst("retention", message) }
	notice := p.targetsRulesElsewhere()
	if notice != "" {
		warn(notice)
	}
	e.caveats = append(e.caveats, p.room.shortfall()...)
	e.caveats = append(e.caveats, p.maybePulledWarning()...)
	if slices.ContainsFunc(p.removedUntagged(), func(image *untaggedImage) bool { return image.expired }) {
		e.addWindow("untaggedAfter (--untagged-after)", *p.opts.UntaggedAfter)
	}
	if p.waitsFor(e.window) {
		e.window = 0 // That rule has waited, so it has removed nothing that may be in use.
	}
	message := e.unknownPulls(p.graph.Started)
	if message != "" && !p.pullThrough {
		warn(message)
	}
	const together = "tags were written together, as by a copy that does not preserve times, so their times cannot rank them"
	if len(e.unranked) > 0 {
		warn(fmt.Sprintf("in %s, %s. Their images' dates are missing, shared or implausible, "+
			"so all of those tags are kept until newer pushes or pulls displace them", someOf(e.unranked), together))
	}
	if len(e.dated) > 0 {
		warn(fmt.Sprintf("in %s, %s. They are ranked by their images' own dates instead", someOf(e.dated), together))
	}
	if len(e.lingering) > 0 {
		warn(fmt.Sprintf("abandonedAfter applies to %s, but another rule's keepLast still keeps tags there; "+
			"set abandonedAfter in that rule too", someOf(e.lingering)))
	}
	settings, omitted := fit(slices.Concat(p.opts.Warnings, p.unmatchedPatterns()), listBudget/4)
	e.caveats = append(e.caveats, settings...)
	p.omitted += omitted
}

// unknownPulls returns a warning if a pull that no gate saw could have saved an expired tag, and otherwise "".
func (e *evidence) unknownPulls(now time.Time) string {
	known, since := "pulls are known only since "+e.pulls.Since.Format(time.RFC3339), e.pulls.Since
	switch {
	case e.pulls.Since.IsZero():
		known, since = "there is no record of since when pulls are known: the store has had no gate, or only one of an earlier version", now
	case e.pulls.Lapsed(now):
		known, since = known+", and no gate has renewed that record since "+e.pulls.Until.Format(time.RFC3339), now
	}
	const consequence = "%s. A tag whose pulls are not known looks unused since its push, so %s may expire tags that clients still pull"
	if e.window > 0 && since.After(now.Add(-e.window.Std())) {
		return fmt.Sprintf(consequence, known, e.windowSetting+" "+e.window.String())
	}
	for _, cut := range e.cuts {
		if cut.used < since.UnixNano() && slices.ContainsFunc(cut.tags, (*graph.Node).Garbage) {
			return fmt.Sprintf(consequence, known, cut.setting)
		}
	}
	return ""
}

// someOf lists the first few repository names, and counts the rest.
func someOf(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more repositories", clip(strings.Join(names[:most], ", ")), len(names)-most)
	}
	return clip(strings.Join(names, ", "))
}
