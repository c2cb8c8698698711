package app

import (
	"slices"

	"github.com/drydock-ops/drydock/api"
)

// Again turns an approved plan into the input for a new one. Each name is pinned to the UID that it had in that plan.
func Again(catalog Catalog, approved []Entry) []Wanted {
	wanted := make([]Wanted, len(approved))
	for i := range approved {
		e := &approved[i]
		wanted[i] = Wanted{Ref: catalog.Resolve(e.AppRef, ""), UID: e.UID, Earlier: e}
	}
	return wanted
}

// consent holds the objects that an approved plan deletes, by UID.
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

// offspring reports whether an approved object has created o since the plan, as a ReplicaSet creates pods. Such objects
// need no new approval, except for a PVC, because the plan did not warn about its data.
func (c consent) offspring(w *World, o *Object) bool {
	if o.Keep != "" || o.GroupKind == Claim {
		return false
	}
	for at, depth := o, 0; at != nil && depth < deepestOwner; at, depth = w.byUID[at.controller()], depth+1 {
		if maker := c[at.controller()]; maker != nil {
			return (o.App == "" || o.App == maker.App) && maker.adopter(o) == ""
		}
	}
	return false
}

// adopter names a deployer, such as a Helm release, that has marked o as its own since the entry was planned. It
// returns "" if there is none.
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

func belongsTo(o *Object, owner string) string { return o.String() + " now belongs to " + owner }

// Beyond describes everything that a fresh plan would destroy and that the approved plan did not cover.
func Beyond(w *World, approved, fresh []Entry) (news []string) {
	c := consentOf(approved)
	for _, e := range fresh {
		was, o := c[e.UID], w.byUID[e.UID]
		if e.Wave == 0 {
			continue
		}
		if was == nil {
			if !c.offspring(w, o) {
				news = append(news, e.String()+" ("+whoseText(e.App)+") has appeared")
			}
			continue
		}
		switch adopter := was.adopter(o); {
		case adopter != "":
			news = append(news, belongsTo(o, adopter))
		case e.Outside && e.App != "" && e.App != was.App:
			news = append(news, belongsTo(o, whoseText(e.App)))
		case e.Destroys && !was.Destroys:
			news = append(news, "the data of "+e.String()+" would now be destroyed")
		}
	}
	return news
}

// Guard compares the cluster with the approved plan just before a wave, and returns the reasons not to delete that
// wave.
func Guard(w *World, entries []Entry, wave int) (objections []string) {
	g := &guard{World: w, consent: consentOf(entries), callers: w.callers(), seen: map[*Object]bool{}, kept: map[string]bool{}}
	for _, e := range entries {
		if e.State == api.AppKept {
			g.kept[e.UID] = true
		}
	}
	g.usedBy = w.users(func(uid string) bool { return g.consent[uid] != nil && !g.kept[uid] })
	for _, e := range entries {
		o := w.byUID[e.UID]
		if e.Wave < wave || o == nil {
			continue
		}
		g.unchanged(o, e)
		for _, inner := range w.contents(o) {
			// If the Namespace or CRD is deleted in a later wave, a new object in it matters now only if its finalizer
			// needs an operator that may be deleted first.
			if e.Wave == wave || inner.awaitsOperator() {
				g.covered(inner, "would be deleted with "+o.String())
			}
		}
		g.dependentsCovered(o)
		for _, caller := range g.callers {
			if slices.Contains(caller.Calls, o.Key) && g.consent[caller.UID] == nil {
				g.objections = append(g.objections, caller.String()+" is not in the plan, and calls "+o.String())
			}
		}
		if e.Wave == wave {
			why := w.hidden(o, func(string) bool { return false })
			if why != "" {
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
	// kept holds the UIDs that the plan keeps. The live object may not show why, for example if only its manifest asks.
	kept       map[string]bool
	usedBy     map[*Object]*Object
	objections []string
}

func (g *guard) unchanged(o *Object, e Entry) {
	switch volume, adopter := g.volumeOf(o), e.adopter(o); {
	case o.Keep != "":
		g.objections = append(g.objections, o.String()+" is now marked "+o.Keep)
	case adopter != "":
		g.objections = append(g.objections, belongsTo(o, adopter))
	case o.App != "" && o.App != e.App && o.App != e.Label:
		g.objections = append(g.objections, belongsTo(o, whoseText(o.App)))
	case g.usedBy[o] != nil:
		g.objections = append(g.objections, o.String()+" is now used by "+g.usedBy[o].String()+", which stays")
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
	// An object whose owners are gone needs no approval, because Kubernetes' garbage collector deletes it anyway.
	orphaned := o.controller() != "" && o.Namespace != "" && g.byUID[o.controller()] == nil && slices.Contains(Workloads, o.GroupKind)
	garbage := len(o.Owners) > 0 &&
		!slices.ContainsFunc(o.Owners, func(owner Owner) bool { return g.consent[owner.UID] == nil || g.byUID[owner.UID] != nil })
	if (g.consent.offspring(g.World, o) && !g.kept[o.UID]) || garbage || (orphaned && o.Terminating) {
		g.dependentsCovered(o)
		return
	}
	g.objections = append(g.objections, o.String()+" ("+whoseText(o.App)+") is not in the plan, and "+how)
}
