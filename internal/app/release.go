package app

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drydock-ops/drydock/api"
)

// HelmRelease returns the deployer that a request's helmRelease names. Its Name is empty if the request names none.
func HelmRelease(source api.AppSource) Deployer {
	return Deployer{helm, cmp.Or(source.Namespace, "default"), source.HelmRelease}
}

// RecordedIn reports whether an object is one of the deployer's own records.
func (d Deployer) RecordedIn(o *Object) bool {
	return d.Name != "" && o.Record != nil && o.Record.Deployer == d
}

// CompareRevisions orders the records of one Helm release from old to new. Their names differ only in a final number.
func CompareRevisions(a, b *Object) int {
	return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

// HelmReleases returns the Helm releases whose objects the entries delete.
func HelmReleases(entries []Entry) (releases []Deployer) {
	for _, e := range entries {
		for _, d := range e.Deployers {
			if e.Wave > 0 && d.Tool == helm && !slices.Contains(releases, d) {
				releases = append(releases, d)
			}
		}
	}
	return releases
}

// ownRecord reports whether an object is the record of a Helm release that installed the app, although the request names
// no release. If it names one, it names all of the app's records too.
func (p *planner) ownRecord(o *Object) bool {
	return p.Release.Name == "" && o.Record != nil && o.Record.Tool == helm && p.own[o.Record.Deployer]
}

// unmarked reports whether an object has a name from the release's manifest but not the release's marks, and so was made
// by someone else. A release with no marked object at all may be from before Helm 3.2, which set none.
func (p *planner) unmarked(o *Object) bool {
	return p.Templated[o.Key] && p.deployed[p.Marks] && !slices.Contains(o.Deployers, p.Marks)
}

// records returns the live records of the release that is being deleted.
func (p *planner) records() []*Object {
	return slices.DeleteFunc(slices.Clone(p.inside[p.Release.Namespace]), func(o *Object) bool { return !p.Release.RecordedIn(o) })
}

// spareForRelease keeps the release's records if some of its objects may outlast this deletion unseen, because the next
// attempt needs their list.
func (p *planner) spareForRelease(unseen bool) {
	for _, n := range p.queue {
		if unseen && p.Release.RecordedIn(n.Object) {
			p.spare(n.Object, "it lists objects that cannot be seen now")
		}
	}
}

// rankRecords deletes the release's records last, and the newest last of all, so that a deletion which stops early can
// be repeated. Only their own Namespace cannot go before them.
func (p *planner) rankRecords() {
	records := p.records()
	slices.SortFunc(records, CompareRevisions)
	for i, o := range records {
		if n := p.doomed[o]; n != nil {
			n.rank, n.depth = rankRecords, (i+1)/len(records)
			if n.contained {
				n.rank = rankContainedRecords
			}
		}
	}
}

// judgeRelease refuses a plan that was made before the release's latest upgrade, or that looked for its objects elsewhere.
func (p *planner) judgeRelease() {
	lacking := maps.Clone(p.Templated)
	for _, want := range p.Wanted {
		delete(lacking, KeyOf(want.Ref))
	}
	if len(lacking) > 0 {
		p.plan.Obstacles = append(p.plan.Obstacles,
			p.Release.String()+" has objects that the plan lacks; run drydock app preview for a new plan")
	}
	for _, o := range p.records() {
		if !p.named[o] {
			p.plan.Obstacles = append(p.plan.Obstacles, p.Release.String()+" has changed since its objects were read, "+
				"and now has the record "+o.Name+"; run drydock app preview for a new plan")
		}
	}
}
