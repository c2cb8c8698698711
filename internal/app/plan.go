package app

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// Wanted is an object that the request names, directly or through a selector or an inventory.
type Wanted struct {
	// Ref has been through Catalog.Resolve.
	Ref api.AppRef
	// If UID is set, an object with the same name and another UID is left alone.
	UID string
	// Offer, if set, keeps the object, and tells the user how to have it deleted too.
	Offer string
	// Earlier is the object's entry in the approved plan, if the request names a plan.
	Earlier *Entry
}

// Input is everything that Make needs besides the state of the cluster.
type Input struct {
	App    string
	Wanted []Wanted
	// Namespace is the request's namespace (-n), or "".
	Namespace string
	// Release is the Helm release whose record lists the wanted objects, if it has a name.
	Release Deployer
	// Marks is that release as its objects name it: in the namespace that the record gives, which need not be the record's own.
	Marks Deployer
	// Templated holds the objects of that release's manifest. Helm puts its marks on each of them.
	Templated map[Key]bool
	// Selected is set if the wanted objects were found by their labels, and not in a list that may be out of date.
	Selected bool
	// Leftovers are dependents and volumes that the app's last deletion failed to remove.
	Leftovers []Entry
	// Recorded lists, for each object, the apps that have it in their inventory.
	Recorded map[Key][]string
	// Namespaces are those in which objects may be deleted.
	Namespaces []string
}

// Entry is one object of a plan.
type Entry struct {
	api.AppItem
	// Named is set if the request names the object. Other objects are deleted as a consequence of a named one.
	Named bool `json:"named,omitempty"`
	// Passive is set if Drydock sends no delete and only waits, because the object is already terminating or will be
	// removed with its owner or PVC.
	Passive bool `json:"passive,omitempty"`
	// Depth orders the objects within a wave, owners first.
	Depth int `json:"depth,omitempty"`
	// Destroys is set on a PVC or a volume whose deletion destroys its data.
	Destroys bool `json:"destroys,omitempty"`
	// Operator is the app's workload that probably clears the object's finalizers.
	Operator string `json:"operator,omitempty"`
	// Label is the value of the object's app label. App differs from it if another deployer has adopted the object.
	Label string `json:"label,omitempty"`
	// Deployers are those that the object had when it was planned. They are nil, and not just empty, in a
	// plan that was stored by a version that did not read them.
	Deployers []Deployer `json:"deployers,omitzero"`
}

// Plan describes what deleting the app would do.
type Plan struct {
	// Entries lists the objects to delete, in order, followed by those that are not deleted.
	Entries []Entry
	Report  api.AppReport
	// Obstacles are the reasons why the plan must be refused even with --cascade.
	Obstacles []string
	// NeedsWide is set if the plan deletes cluster-scoped objects, but was made without reading every namespace.
	NeedsWide bool
}

// node is an object that the plan deletes.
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
	// replaced holds the objects that have a wanted object's name but another UID.
	replaced map[*Object]bool
	// stays holds the reason why an object must not be deleted, and doomed holds the objects to delete.
	stays  map[*Object]string
	doomed map[*Object]*node
	// used holds the objects that stay because a workload uses them.
	used map[*Object]bool
	// queue lists the doomed objects in the order in which they were found.
	queue []*node
	plan  Plan
}

// Make plans the deletion of the wanted objects.
func Make(w *World, in Input) Plan {
	p := &planner{World: w, Input: in, named: map[*Object]bool{}, replaced: map[*Object]bool{}, used: map[*Object]bool{}}
	roots, others := p.find()
	p.own = p.ownDeployers()
	held := p.close(roots, slices.ContainsFunc(others, func(e Entry) bool { return e.State == api.AppUnknown }))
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
	p.judgeRelease()
	p.describe()
	return p.plan
}

// find returns the wanted objects that exist, and a finished entry for each of the others.
func (p *planner) find() (roots []*Object, rest []Entry) {
	wanted := slices.SortedStableFunc(slices.Values(p.Wanted), func(a, b Wanted) int { return KeyOf(a.Ref).compare(KeyOf(b.Ref)) })
	for _, want := range slices.CompactFunc(wanted, func(a, b Wanted) bool { return KeyOf(a.Ref) == KeyOf(b.Ref) }) {
		o := p.Get(KeyOf(want.Ref))
		named := want.Earlier == nil || want.Earlier.Named
		switch state, reason := p.standing(want); {
		case state == api.AppPresent && (named || o.Terminating || want.Earlier.Kind == PersistentVolume.Kind):
			// A dependent or a volume from the approved plan is still waited for, even if its owner or PVC is already
			// gone.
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

// Standing says whether the referenced object exists, and gives a reason if not. uid is its last known UID, or "".
func (w *World) Standing(ref api.AppRef, uid string) (api.AppState, string) {
	key := KeyOf(ref)
	_, served := w.Kinds[key.GroupKind]
	switch o := w.Get(key); {
	case o != nil && uid != "" && o.UID != uid:
		return api.AppReplaced, reasonReplaced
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
		return api.AppUnknown, "it could not be seen when the plan was made; run drydock app preview for a new plan"
	}
	return api.AppReplaced, "it was created after the plan, and is left alone"
}

func (p *planner) spared(o *Object, held map[*Object]string) Entry {
	item := api.AppItem{AppRef: p.ref(o), UID: o.UID, State: api.AppKept, Reason: p.stays[o]}
	if why := held[o]; why != "" {
		item.State, item.Reason = api.AppUnknown, why
	}
	return Entry{AppItem: item, Named: p.named[o]}
}

// bystanders returns the objects that the request does not name, but that save their Namespace, CRD or owner from
// deletion, by a mark to be kept or by being in use.
func (p *planner) bystanders(roots []*Object) (entries []Entry) {
	seen := map[*Object]bool{}
	for _, root := range roots {
		for _, o := range slices.Concat(p.contents(root), p.dependents[root.UID]) {
			if o.Keep != "" && !p.named[o] && !seen[o] {
				entries, seen[o] = append(entries, p.spared(o, nil)), true
			}
		}
	}
	for _, o := range slices.SortedFunc(maps.Keys(p.used), func(a, b *Object) int { return a.compare(b.Key) }) {
		if !slices.Contains(roots, o) {
			entries = append(entries, p.spared(o, nil))
		}
	}
	return entries
}

// waves sorts the objects to delete, groups them into numbered waves by rank, and returns their entries.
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
			AppItem: api.AppItem{
				AppRef: p.ref(n.Object), UID: n.UID, State: api.AppPlanned, Wave: len(*waves), App: owner, Reason: n.reason,
			},
			Named: n.named, Passive: n.passive || n.Terminating, Depth: n.depth, Operator: n.operator,
			Label: n.App, Deployers: append([]Deployer{}, n.Deployers...),
		}
		if d, foreign := p.foreignDeployer(n.Object); foreign {
			e.Reason = strings.TrimPrefix(e.Reason+"; it belongs to "+p.title(d), "; ")
		}
		if owner == "" && p.unmarked(n.Object) {
			e.Reason = strings.TrimPrefix(e.Reason+"; the release names it, but it lacks the release's marks", "; ")
		}
		// An object that belongs to no app and is already terminating needs no --cascade.
		e.Outside = owner != p.App && (owner != "" || !n.Terminating)
		e.Finalizers = Finalizers(n.Object, n.operator, false)
		if volume := p.volumeOf(n.Object); volume != nil {
			e.Destroys = p.destroyed(volume)
		}
		entries = append(entries, e)
	}
	return entries
}

// Finalizers lists an object's finalizers with their likely owners. It includes Kubernetes' own only if all is set.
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
	case p.unmarked(o) && o.App == "":
		return ""
	case p.named[o], len(recorded) > 0 && !p.replaced[o], p.furniture(o):
		return p.App
	case p.ownRecord(o):
		return p.App
	}
	maker := p.byUID[o.controller()]
	if o.Volume != nil {
		maker = p.claimOf(o)
		if maker == nil {
			return p.App // An unnamed volume whose PVC is gone can only have come from this app's earlier plan.
		}
	}
	if maker == nil || depth == deepestOwner {
		return ""
	}
	return p.whose(maker, depth+1)
}

// judge records the obstacles: the reasons to refuse the plan even with --cascade.
func (p *planner) judge() {
	object := func(format string, args ...any) {
		p.plan.Obstacles = append(p.plan.Obstacles, fmt.Sprintf(format, args...))
	}
	for _, n := range p.queue {
		switch home := n.Home(); {
		case home != "" && !slices.Contains(p.Namespaces, home):
			object("%s would be deleted, but the worker may not delete in namespace %s", n.Key, home)
		case n.System && len(n.Calls) == 0:
			// An APIService that calls a Service belongs to an add-on, even if it has copied Kubernetes' own label.
			object("%s is part of Kubernetes itself", n.Key)
		}
		p.plan.NeedsWide = p.plan.NeedsWide || (n.Namespace == "" && !n.passive && !p.Wide)
	}
	// If the plan deleted the operator, a custom resource that could not be read might never be finalized.
	for _, e := range p.plan.Entries {
		kind := KeyOf(e.AppRef).GroupKind
		if e.State == api.AppUnknown && e.Named && p.Kinds[kind].CRD != "" && p.Unreadable[kind] != "" {
			object("%s cannot be seen: %s", e.AppRef, e.Reason)
		}
	}
	for _, n := range p.queue {
		if n.GroupKind == CRD && p.hidden(n.Object, nil) != "" {
			object("the instances of %s cannot be seen: %s", n.Key, p.hidden(n.Object, nil))
		}
	}
}

// Some joins the first ten items for a message, and says how many more there are.
func Some(things []string) string { return strings.Join(Few(things), "; ") }

// Few returns the first ten items, followed by one that says how many more there are.
func Few(things []string) []string {
	const few = 10
	if len(things) > few {
		return append(things[:few:few], fmt.Sprintf("and %d more", len(things)-few))
	}
	return things
}
