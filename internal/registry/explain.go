package registry

import (
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

func (p *plan) explain() *api.Explanation {
	e := &api.Explanation{Ref: clip(p.opts.Explain)}
	n := p.explained()
	switch {
	case n == nil:
		p.explainMissing(e)
	case n.Cause != nil:
		e.Verdict, e.Reason, e.Because = api.VerdictStays, n.Cause.Reason, whyStays(n)
	default:
		e.Verdict, e.Because = api.VerdictGoes, p.whyGoes(n)
	}
	for i, sentence := range e.Because {
		e.Because[i] = clip(sentence)
	}
	long := len(e.Because)
	if long > 12 { // A long chain is shortened to its two ends.
		e.Because = slices.Replace(e.Because, 6, long-5, "…")
	}
	return e
}

// explained returns the node that --explain names. If a digest exists in several repositories, it prefers one that is
// kept.
func (p *plan) explained() *graph.Node {
	r, _ := parseRef(p.opts.Explain) // Options.validate has checked it.
	found := nodesNamed(p.graph, r)
	if len(found) == 0 {
		return nil
	}
	return found[max(0, slices.IndexFunc(found, func(n *graph.Node) bool { return n.Cause != nil }))]
}

// nodesNamed returns the tags or manifests that r names. A digest in r takes precedence over its tag.
func nodesNamed(g *graph.Graph, r ref) []*graph.Node {
	x := newIndex(g, []ref{r})
	if r.digest == "" {
		return x.byTag(r, r.repositories()...)
	}
	return slices.DeleteFunc(x.byDigest(r), func(n *graph.Node) bool {
		isItsName := func(name string) bool { return slices.Contains(n.Repo.Names, name) }
		return r.path != "" && !slices.ContainsFunc(r.repositories(), isItsName)
	})
}

// explainMissing explains an image that is not in the registry, but that an undo journal may list.
func (p *plan) explainMissing(e *api.Explanation) {
	r, _ := parseRef(p.opts.Explain) // Options.validate has checked it.
	journals := slices.Concat(p.aside.ended, p.aside.open)
	slices.Reverse(journals)
	j, repository, found := findSetAside(p.aside.store, journals, r)
	if j == nil {
		e.Verdict, e.Because = api.VerdictNotFound, []string{"The store has no such tag or manifest, and none is set aside."}
		return
	}
	name := setAsideImage(j, repository, found.tag, found.digest).Ref()
	until := j.Until.Format(time.RFC3339)
	e.Because = []string{fmt.Sprintf("%s is not in the registry. Operation %s set it aside until %s.", name, j.ID(), until)}
	putBack := fmt.Sprintf("\"drydock registry undo\" with --ref %s puts it back.", name)
	if slices.Contains(p.aside.open, j) {
		e.Verdict, e.Reason, e.Because = api.VerdictSetAside, api.KeptUndo, append(e.Because, putBack)
		return
	}
	why := "That undo window has ended"
	if slices.Contains(p.aside.gaveWay, j) {
		why = "That undo window gives way, because the volume needs the room"
	} else if j.Until.After(p.graph.Started) {
		why = "--purge-undo gives up that undo window"
	}
	e.Verdict = api.VerdictGoes
	if p.opts.DryRun {
		e.Because = append(e.Because, why+", so a real run would purge it.", "Until then, "+putBack)
	} else {
		e.Because = append(e.Because, why+", so this collection purges it.")
	}
}

func whyStays(n *graph.Node) (because []string) {
	for ; n.By() != nil; n = n.By() {
		by := n.By()
		switch {
		case by.Kind == graph.Everything:
			because = append(because, fmt.Sprintf("%s may be needed by %s, which cannot be read.", describe(n), describe(by.By())))
			n = by
		case slices.Contains(by.Followers(), n):
			because = append(because, fmt.Sprintf("%s follows its subject, %s.", describe(n), describe(by)))
		case by.Kind == graph.Tag:
			because = append(because, fmt.Sprintf("%s is tagged %s.", describe(n), describe(by)))
		default:
			because = append(because, fmt.Sprintf("%s is listed by %s.", describe(n), describe(by)))
		}
	}
	return append(because, fmt.Sprintf("%s stays because %s.", describe(n), n.Cause.Detail))
}

func (p *plan) whyGoes(n *graph.Node) (because []string) {
	if n.Subject() != nil {
		because = append(because, fmt.Sprintf("%s follows its subject, %s, which does not stay.", describe(n), describe(n.Subject())))
	}
	switch {
	case n.Kind == graph.Tag && n.Subject() == nil && p.room != nil:
		because = append(because, fmt.Sprintf("%s expires to meet the goal of --free, which overrides keepLast and olderThan, "+
			"and it is not known to be in use.", describe(n)))
	case p.rules.overBudget(n) != nil:
		because = append(because, fmt.Sprintf("%s is among the least recently used tags of a budget that is exceeded (%s), "+
			"and it is not known to be in use.", describe(n), p.rules.overBudget(n).label))
	case n.Kind == graph.Tag:
		because = append(because, fmt.Sprintf("No retention rule keeps %s, and it is not known to be in use.", describe(n)))
	default:
		because = append(because, fmt.Sprintf("No tag or manifest that stays names %s, and it is not known to be in use.", describe(n)))
	}
	used := time.Unix(0, n.Used).UTC().Format(time.RFC3339)
	because = append(because, fmt.Sprintf("Its last known push or pull was at %s, which is longer ago than the minimum age.", used))
	if n.Kind == graph.Tag && len(n.Needs()) > 0 && n.Needs()[0].Cause != nil {
		because = append(append(because, "Only the tag goes."), whyStays(n.Needs()[0])...)
	}
	return because
}

func describe(n *graph.Node) string {
	switch {
	case n.Kind == graph.Tag:
		return n.Repo.Name() + ":" + n.Name()
	case !n.HasRepo():
		return n.Name()
	}
	return n.Repo.Name() + "@" + n.Name()
}
