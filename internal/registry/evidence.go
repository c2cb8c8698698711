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

// evidence records how reliable the times were by which retention ranked the tags, so that the report can warn of gaps.
type evidence struct {
	pulls pulls.Period
	// copied is the latest time, in Unix nanoseconds, at which copying the store erased a tag's pull time.
	copied int64
	// window is the longest olderThan that applied to any tag.
	window api.Duration
	// cuts has an entry for each repository that has more tags than keepLast keeps.
	cuts []cut
	// dated and unranked name the repositories whose tags' times were useless. In the first, the images' build dates
	// ranked the tags instead. In the second, nothing could.
	dated, unranked []string
	// caveats are the warnings that come first in the report.
	caveats []api.Warning
}

// cut records where keepLast divided a repository's tags into kept and expired ones.
type cut struct {
	// used is the last use of the oldest tag that was kept. A pull after that time would have saved any expired tag.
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

// addCaveats writes the warnings that a user must read before trusting the list of expired tags.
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
			"so all of those tags are kept until newer pushes or pulls displace them", someOf(e.unranked), together))
	}
	if len(e.dated) > 0 {
		warn(fmt.Sprintf("in %s, %s. They are ranked by their images' own dates instead", someOf(e.dated), together))
	}
	settings, omitted := fit(p.opts.Warnings, listBudget/4)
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
		return fmt.Sprintf(consequence, known, "olderThan (--older-than) "+e.window.String())
	}
	for _, cut := range e.cuts {
		if cut.used < since.UnixNano() && slices.ContainsFunc(cut.tags, (*graph.Node).Garbage) {
			return fmt.Sprintf(consequence, known, "keepLast (--keep-last)")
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
