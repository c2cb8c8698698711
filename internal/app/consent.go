package app

import (
	"slices"

	"github.com/drydock-ops/drydock/api"
)

// Again is what an approved plan wants, each name pinned to the object that had it then.
func Again(catalog Catalog, approved []Entry) []Wanted {
	wanted := make([]Wanted, len(approved))
	for i := range approved {
		e := &approved[i]
		wanted[i] = Wanted{Ref: catalog.Resolve(e.AppRef, ""), UID: e.UID, Earlier: e}
	}
	return wanted
}

// consent is the objects that a plan lets go, by UID.
type consent map[string]*Entry

func consentOf(entries []Entry) consent {
	c := consent{}
	for i, e := range entries {
		if e.Wave > 0 {
			c[e.UID] = &entries[i]
		}
	}
	return c
}

// offspring reports whether o is something that an approved object made for itself since, as a
// ReplicaSet makes pods. A claim is not let through: nobody was told of its data.
func (c consent) offspring(w *World, o *Object) bool {
	if o.Keep != "" || o.GroupKind == Claim {
		return false
	}
	const deepest = 32
	for at, depth := o, 0; at != nil && depth < deepest; at, depth = w.byUID[at.controller()], depth+1 {
		if maker := c[at.controller()]; maker != nil {
			return (o.App == "" || o.App == maker.App) && maker.adopter(o) == ""
		}
	}
	return false
}

// adopter names a deployer that o has, and that the entry did not have when it was planned. It returns "" if
// there is none.
func (e *Entry) adopter(o *Object) string {
	for _, d := range o.Deployers {
		if e.Deployers != nil && !slices.Contains(e.Deployers, d) {
			return d.String()
		}
	}
	return ""
}

func whoseText(app string) string {
	if app == "" {
		return "no app"
	}
	return "app " + app
}

// Beyond returns what a fresh plan would destroy that the approved one did not cover.
func Beyond(w *World, approved, fresh []Entry) (news []string) {
	c := consentOf(approved)
	for _, e := range fresh {
		switch was := c[e.UID]; {
		case e.Wave == 0:
		case was == nil && !c.offspring(w, w.byUID[e.UID]):
			news = append(news, e.String()+" ("+whoseText(e.App)+") has appeared")
		case was == nil:
		case was.adopter(w.byUID[e.UID]) != "":
			news = append(news, e.String()+" now belongs to "+was.adopter(w.byUID[e.UID]))
		case e.Outside && e.App != "" && e.App != was.App:
			news = append(news, e.String()+" now belongs to app "+e.App)
		case e.Destroys && !was.Destroys:
			news = append(news, "the data of "+e.String()+" would now be destroyed")
		}
	}
	return news
}

// Guard returns why a wave may not be deleted in the World as it is now.
func Guard(w *World, entries []Entry, wave int) (objections []string) {
	g := &guard{World: w, consent: consentOf(entries), callers: w.callers(), seen: map[*Object]bool{}, kept: map[string]bool{}}
	for _, e := range entries {
		if e.State == api.AppKept {
			g.kept[e.UID] = true
		}
	}
	for _, e := range entries {
		o := w.byUID[e.UID]
		if e.Wave < wave || o == nil {
			continue
		}
		g.unchanged(o, e)
		for _, inner := range w.contents(o) {
			// Until its holder's turn, a newcomer matters only if it will need an operator that is about to go.
			if e.Wave == wave || inner.awaitsOperator() {
				g.covered(inner, "would go with "+o.String())
			}
		}
		g.dependentsCovered(o)
		for _, caller := range g.callers {
			if slices.Contains(caller.Calls, o.Key) && g.consent[caller.UID] == nil {
				g.objections = append(g.objections, caller.String()+" is not in the plan, and calls "+o.String())
			}
		}
		if e.Wave == wave {
			if why := w.hidden(o, func(string) bool { return false }); why != "" {
				g.objections = append(g.objections, "the contents of "+o.String()+" cannot all be seen: "+why)
			}
		}
	}
	return g.objections
}

type guard struct {
	*World
	consent consent
	callers []*Object
	seen    map[*Object]bool
	// kept has the UIDs that the plan keeps, also for reasons that the live objects do not show.
	kept       map[string]bool
	objections []string
}

func (g *guard) unchanged(o *Object, e Entry) {
	switch volume := g.volumeOf(o); {
	case o.Keep != "":
		g.objections = append(g.objections, o.String()+" is now marked "+o.Keep)
	case e.adopter(o) != "":
		g.objections = append(g.objections, o.String()+" now belongs to "+e.adopter(o))
	case o.App != "" && o.App != e.App && o.App != e.Label:
		g.objections = append(g.objections, o.String()+" now belongs to app "+o.App)
	case volume == nil, !g.destroyed(volume):
	case !e.Destroys:
		g.objections = append(g.objections, "the data of "+o.String()+" would now be destroyed")
	case volume.Keep != "":
		g.objections = append(g.objections, "deleting "+o.String()+" would destroy "+volume.String()+", which is now marked "+volume.Keep)
	}
}

func (g *guard) dependentsCovered(o *Object) {
	for _, dependent := range g.dependents[o.UID] {
		survives := slices.ContainsFunc(dependent.Owners, func(owner Owner) bool {
			return owner.UID != o.UID && g.byUID[owner.UID] != nil && g.consent[owner.UID] == nil
		})
		if !survives {
			g.covered(dependent, "is owned by "+o.String())
		}
	}
}

func (g *guard) covered(o *Object, how string) {
	if g.consent[o.UID] != nil || g.seen[o] || g.furniture(o) {
		return
	}
	g.seen[o] = true
	// What has lost its owners is the garbage collector's already.
	orphaned := o.controller() != "" && o.Namespace != "" && g.byUID[o.controller()] == nil && slices.Contains(Workloads, o.GroupKind)
	garbage := len(o.Owners) > 0 && !slices.ContainsFunc(o.Owners, func(owner Owner) bool { return g.consent[owner.UID] == nil || g.byUID[owner.UID] != nil })
	if (g.consent.offspring(g.World, o) && !g.kept[o.UID]) || garbage || (orphaned && o.Terminating) {
		g.dependentsCovered(o)
		return
	}
	g.objections = append(g.objections, o.String()+" ("+whoseText(o.App)+") is not in the plan, and "+how)
}
