package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/pulls"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// evidence is what retention had to go by.
type evidence struct {
	pulls pulls.Period
	// copied is the latest time at which a copy lost a tag's pulls, in Unix nanoseconds.
	copied int64
	// window is the longest olderThan that applied to any tag.
	window api.Duration
	// cuts has an entry for each repository in which keepLast left tags out.
	cuts []cut
	// dated and unranked name the repositories whose times could not rank their tags.
	dated, unranked []string
	// caveats are the warnings that lead the report.
	caveats []api.Warning
}

// cut is where keepLast divided a repository's tags.
type cut struct {
	// used is the time of the last tag that got a place. A later pull would have saved any other.
	used int64
	tags []*graph.Node
}

func (e *evidence) add(r *ranking, places int, window api.Duration) {
	if len(r.byUse) > 0 {
		e.window = max(e.window, window)
	}
	if places > 0 && places < len(r.byUse) {
		e.cuts = append(e.cuts, cut{lastUse(r.byUse[places-1]), r.byUse})
	}
	for _, tag := range r.byUse {
		if lostItsPulls(tag) {
			e.copied = max(e.copied, tag.Used)
		}
	}
	if r.unranked {
		e.unranked = append(e.unranked, r.repo.Name())
	} else if r.dated {
		e.dated = append(e.dated, r.repo.Name())
	}
}

// qualifyPlan words what a person must know before trusting the list of expired tags.
func (p *plan) addCaveats(ctx context.Context, s store.Reader) {
	e := &p.evidence
	e.pulls = pulls.Read(ctx, s)
	if copied := time.Unix(0, e.copied).UTC(); !e.pulls.Since.IsZero() && copied.After(e.pulls.Since) {
		e.pulls.Since = copied.Truncate(time.Second)
	}
	warn := func(message string) { e.caveats = append(e.caveats, api.Warning{Path: "retention", Message: message}) }
	if message := e.unknownPulls(p.graph.Started); message != "" {
		warn(message)
	}
	const together = "tags were written together, as by a copy that does not preserve times, so their times cannot rank them"
	if len(e.unranked) > 0 {
		warn(fmt.Sprintf("in %s, %s. Their images' dates are missing, shared or implausible, "+
			"so none of those tags expires until newer ones have taken the places", someOf(e.unranked), together))
	}
	if len(e.dated) > 0 {
		warn(fmt.Sprintf("in %s, %s. The latest of them by their images' own dates stay", someOf(e.dated), together))
	}
	settings, omitted := fit(p.opts.Warnings, listBudget/4)
	e.caveats = append(e.caveats, settings...)
	p.omitted += omitted
}

// unknownPulls is empty if no pull that a gate has missed could have saved a tag.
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
		return fmt.Sprintf(consequence, known, "olderThan (--older-than) "+e.window.String())
	}
	for _, cut := range e.cuts {
		if cut.used < since.UnixNano() && slices.ContainsFunc(cut.tags, (*graph.Node).Garbage) {
			return fmt.Sprintf(consequence, known, "keepLast (--keep-last)")
		}
	}
	return ""
}

// someOf names a few repositories, and counts the rest.
func someOf(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more repositories", clip(strings.Join(names[:most], ", ")), len(names)-most)
	}
	return clip(strings.Join(names, ", "))
}
