package app

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// Wanted is an object that a source names.
type Wanted struct {
	// Ref is resolved.
	Ref api.AppRef
	// UID, if set, is the only object of that name that is meant.
	UID string
	// Earlier, if set, is an approved plan's entry for it.
	Earlier *Entry
}

// Input is what a plan is made of, besides the World.
type Input struct {
	App    string
	Wanted []Wanted
	// Namespace is the one that the request gives, if it gives one.
	Namespace string
	// Selected is set if the wanted objects were found by their labels, and not in a list that may be out of date.
	Selected bool
	// Leftovers are entries that the last deletion left, and that no source names.
	Leftovers []Entry
	// Recorded has the apps in whose inventories an object is.
	Recorded map[Key][]string
	// Namespaces are those in which objects may be deleted.
	Namespaces []string
}

// Entry is one object of a plan.
type Entry struct {
	api.AppItem
	// Named objects come from the source. The others go because a named one does.
	Named bool `json:"named,omitempty"`
	// Passive objects are only waited for: they are on their way out, or go with their owner or claim.
	Passive bool `json:"passive,omitempty"`
	// Depth orders a wave, owners first.
	Depth int `json:"depth,omitempty"`
	// Destroys is set on a claim or a volume whose data goes with it.
	Destroys bool `json:"destroys,omitempty"`
	// Operator is the app's workload that probably clears the object's finalizers.
	Operator string `json:"operator,omitempty"`
	// Label is the value that its app label had. App differs from it if another deployer has adopted the object.
	Label string `json:"label,omitempty"`
	// Deployers are those that the object had when it was planned. They are nil, and not just empty, in a
	// plan that was stored by a version that did not read them.
	Deployers []Deployer `json:"deployers,omitzero"`
}

// Plan is what would happen.
type Plan struct {
	// Entries are in the order of deletion, and then come those that are not deleted.
	Entries []Entry
	Report  api.AppReport
	// Obstacles are why it may not be carried out, whatever the consent.
	Obstacles []string
	// NeedsWide is set if it cannot be judged without a World that is Wide.
	NeedsWide bool
}

// node is an object that is to go.
type node struct {
	*Object
	named bool
	// contained objects would be destroyed with their Namespace or CRD. They are deleted first, in order.
	contained bool
	reason    string

	rank     rank
	depth    int
	passive  bool
	operator string
}

type planner struct {
	*World
	Input
	named map[*Object]bool
	// own has the deployers that installed this app.
	own map[Deployer]bool
	// replaced objects have only the name of one that is wanted.
	replaced map[*Object]bool
	// stays has why an object must not be destroyed.
	stays  map[*Object]string
	doomed map[*Object]*node
	// queue has the doomed in the order in which they were found.
	queue []*node
	plan  Plan
}

// Make plans the deletion of the wanted objects.
func Make(w *World, in Input) Plan {
	p := &planner{World: w, Input: in, named: map[*Object]bool{}, replaced: map[*Object]bool{}}
	roots, others := p.find()
	p.own = p.ownDeployers()
	held := p.close(roots)
	p.order()

	p.plan.Entries = p.waves()
	for _, o := range roots {
		if p.doomed[o] == nil {
			others = append(others, p.spared(o, held))
		}
	}
	for _, e := range append(others, p.bystanders(roots)...) {
		if p.doomed[w.Get(KeyOf(e.AppRef))] == nil {
			p.plan.Entries = append(p.plan.Entries, e)
		}
	}
	p.judge()
	p.describe()
	return p.plan
}

// find sorts the wanted into live objects and entries for the rest.
func (p *planner) find() (roots []*Object, rest []Entry) {
	wanted := slices.SortedStableFunc(slices.Values(p.Wanted), func(a, b Wanted) int { return KeyOf(a.Ref).compare(KeyOf(b.Ref)) })
	for _, want := range slices.CompactFunc(wanted, func(a, b Wanted) bool { return KeyOf(a.Ref) == KeyOf(b.Ref) }) {
		o := p.Get(KeyOf(want.Ref))
		named := want.Earlier == nil || want.Earlier.Named
		switch state, reason := p.standing(want); {
		case state == api.AppPresent && (named || o.Terminating || want.Earlier.Kind == PersistentVolume.Kind):
			// What was to follow an owner or a claim is still waited for, once that is gone.
			roots, p.named[o] = append(roots, o), named
		case state != api.AppPresent && (named || o == nil):
			rest = append(rest, Entry{AppItem: api.AppItem{AppRef: want.Ref, UID: want.UID, State: state, Reason: reason}, Named: named})
			p.replaced[o] = state == api.AppReplaced
		}
	}
	for _, e := range p.Leftovers {
		if o := p.byUID[e.UID]; o != nil && !p.named[o] && (o.Terminating || (o.Volume != nil && o.Volume.Released && p.destroyed(o))) {
			roots = append(roots, o)
		}
	}
	return roots, rest
}

// Standing says whether the object of a reference is there. uid, if set, is what it had when it was last seen.
func (w *World) Standing(ref api.AppRef, uid string) (api.AppState, string) {
	key := KeyOf(ref)
	_, served := w.Kinds[key.GroupKind]
	switch o := w.Get(key); {
	case o != nil && uid != "" && o.UID != uid:
		return api.AppReplaced, "it was deleted and made again under the same name; the new one is left alone"
	case o != nil:
		return api.AppPresent, ""
	case w.Blind(key.GroupKind) != "":
		return api.AppUnknown, w.Blind(key.GroupKind)
	case !served:
		return api.AppMissing, "the cluster has no such kind"
	case uid != "":
		return api.AppMissing, "it is already gone"
	}
	return api.AppSkipped, "it is not in the cluster"
}

func (p *planner) standing(want Wanted) (api.AppState, string) {
	state, reason := p.Standing(want.Ref, want.UID)
	if state != api.AppPresent || want.Earlier == nil {
		return state, reason
	}
	switch want.Earlier.State {
	case api.AppPlanned, api.AppKept:
		return state, reason
	case api.AppUnknown:
		return api.AppUnknown, "it could not be seen when the plan was made; preview again"
	}
	return api.AppReplaced, "it was made after the plan, and is left alone"
}

func (p *planner) spared(o *Object, held map[*Object]string) Entry {
	item := api.AppItem{AppRef: p.ref(o), UID: o.UID, State: api.AppKept, Reason: p.stays[o]}
	if why := held[o]; why != "" {
		item.State, item.Reason = api.AppUnknown, why
	}
	return Entry{AppItem: item, Named: p.named[o]}
}

// bystanders are the marked objects that nobody named, for whose sake a Namespace or a CRD stays.
func (p *planner) bystanders(roots []*Object) (entries []Entry) {
	seen := map[*Object]bool{}
	for _, root := range roots {
		for _, o := range slices.Concat(p.contents(root), p.dependents[root.UID]) {
			if o.Keep != "" && !p.named[o] && !seen[o] {
				entries, seen[o] = append(entries, p.spared(o, nil)), true
			}
		}
	}
	return entries
}

// waves numbers the ranks that have objects.
func (p *planner) waves() (entries []Entry) {
	nodes := slices.SortedFunc(slices.Values(p.queue), func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.depth, b.depth), a.compare(b.Key))
	})
	waves := &p.plan.Report.Waves
	for i, n := range nodes {
		if i == 0 || n.rank != nodes[i-1].rank {
			*waves = append(*waves, api.AppWave{Wave: len(*waves) + 1, Title: titles[n.rank]})
		}
		(*waves)[len(*waves)-1].Objects++
		owner := p.whose(n.Object, 0)
		e := Entry{
			AppItem: api.AppItem{AppRef: p.ref(n.Object), UID: n.UID, State: api.AppPlanned, Wave: len(*waves), App: owner, Reason: n.reason},
			Named:   n.named, Passive: n.passive || n.Terminating, Depth: n.depth, Operator: n.operator,
			Label: n.App, Deployers: append([]Deployer{}, n.Deployers...),
		}
		if d, foreign := p.foreignDeployer(n.Object); foreign {
			e.Reason = strings.TrimPrefix(e.Reason+"; it belongs to "+p.title(d), "; ")
		}
		// An object of no app that is already on its way out loses nothing.
		e.Outside = owner != p.App && (owner != "" || !n.Terminating)
		e.Finalizers = Finalizers(n.Object, n.operator, false)
		if volume := p.volumeOf(n.Object); volume != nil {
			e.Destroys = p.destroyed(volume)
		}
		entries = append(entries, e)
	}
	return entries
}

// Finalizers names an object's finalizers with their likely owners, and Kubernetes' own only if all is set.
func Finalizers(o *Object, operator string, all bool) (named []api.AppFinalizer) {
	for _, f := range o.Finalizers {
		if all || builtInFinalizers[f.Name] == "" {
			named = append(named, api.AppFinalizer{Name: f.Name, LikelyOwner: f.LikelyOwner(operator)})
		}
	}
	return named
}

// whose returns the app that an object belongs to, or "".
func (p *planner) whose(o *Object, depth int) string {
	const deepest = 32 // owner references can form a cycle
	recorded := p.Recorded[o.Key]
	other := slices.IndexFunc(recorded, func(app string) bool { return app != p.App })
	deployer, foreign := p.foreignDeployer(o)
	switch {
	case o.App != "" && (o.App != p.App || !foreign):
		return o.App
	case other >= 0 && o.App == "":
		return recorded[other]
	case foreign:
		return p.appOf(deployer)
	case p.named[o], len(recorded) > 0 && !p.replaced[o], p.furniture(o):
		return p.App
	case o.Record != nil && o.Record.Tool == helm && p.own[o.Record.Deployer]:
		return p.App
	}
	maker := p.byUID[o.controller()]
	if o.Volume != nil {
		if maker = p.claimOf(o); maker == nil {
			return p.App // only an earlier plan leads to a volume that nobody named and whose claim is gone
		}
	}
	if maker == nil || depth == deepest {
		return ""
	}
	return p.whose(maker, depth+1)
}

// judge finds what no consent makes up for.
func (p *planner) judge() {
	object := func(format string, args ...any) {
		p.plan.Obstacles = append(p.plan.Obstacles, fmt.Sprintf(format, args...))
	}
	for _, n := range p.queue {
		switch home := n.Home(); {
		case home != "" && !slices.Contains(p.Namespaces, home):
			object("%s would go, and the worker may not delete in namespace %s", n.Key, home)
		case n.System && len(n.Calls) == 0:
			// An APIService that calls a Service is an extension's, whatever label it has copied.
			object("%s is part of Kubernetes itself", n.Key)
		}
		p.plan.NeedsWide = p.plan.NeedsWide || (n.Namespace == "" && !n.passive && !p.Wide)
	}
	// Without its operator, a custom resource that could not be seen might never go.
	for _, e := range p.plan.Entries {
		if kind := KeyOf(e.AppRef).GroupKind; e.State == api.AppUnknown && e.Named && p.Kinds[kind].CRD != "" && p.Unreadable[kind] != "" {
			object("%s cannot be seen: %s", e.AppRef, e.Reason)
		}
	}
	for _, n := range p.queue {
		if n.GroupKind == CRD && p.hidden(n.Object, nil) != "" {
			object("the instances of %s cannot be seen: %s", n.Key, p.hidden(n.Object, nil))
		}
	}
}

// Some lists the first few of many things.
func Some(things []string) string {
	const few = 10
	if len(things) > few {
		things = append(things[:few:few], fmt.Sprintf("and %d more", len(things)-few))
	}
	return strings.Join(things, "; ")
}
