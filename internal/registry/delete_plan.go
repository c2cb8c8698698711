package registry

import (
	"context"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

var (
	causeUnnamed     = &graph.Cause{Reason: api.KeptTagged, Detail: "it was not named"}
	causePushedAgain = &graph.Cause{Reason: api.KeptUnapproved, Detail: "it was pushed again since the plan"}
)

// round is a collection's plan with the opposite default: everything stays but the named images.
type round struct {
	*plan
	d     *deletion
	began time.Time
	// confirmed is set if an earlier plan or round has decided which tags and manifests may go.
	confirmed bool

	// named is what the request names. That is every node of the repositories in wholly.
	named   []*graph.Node
	isNamed map[*graph.Node]bool
	wholly  map[*graph.Repository]bool
	// meant has the digest for which each of the request's references stands.
	meant []layout.Digest
	// parts are the nodes of the images, with their children and signatures. They go unless something keeps them.
	parts map[*graph.Node]bool
	// neededBy names, for each of the images' blobs, one other image that needs it.
	neededBy map[layout.Digest]string
	// erasure is empty unless the request has Now.
	erasure erasure
}

// planRound scans the store and decides what goes, apart from the margin of the layers. It writes nothing.
func (d *deletion) planRound(ctx context.Context, first bool) (_ *round, err error) {
	p := &plan{observer: d.observer, opts: d.Settings, rules: compileRules(d.Settings), namedBy: "registry delete"}
	p.opts.PlannedAt = time.Time{} // Ages count from each scan, or the margin would never pass.
	if d.Request.Now {
		p.opts.MinAge, p.namedBy = new(max(api.ErasureMargin, d.LeastAge)), "registry delete --now"
	}
	r := &round{
		plan: p, d: d, began: time.Now(), confirmed: d.planned != nil, neededBy: map[layout.Digest]string{},
		isNamed: map[*graph.Node]bool{}, wholly: map[*graph.Repository]bool{}, parts: map[*graph.Node]bool{},
	}
	if p.graph, err = d.store.Scan(ctx, d.observer); err != nil {
		return nil, err
	}
	d.Begin("planning", 0)
	if err := p.readJournals(ctx, d.store); err != nil {
		return nil, err
	}
	absent := r.findNamed()
	if !r.confirmed {
		if err := r.refuseUnknownNames(absent); err != nil {
			return nil, err
		}
	}
	r.findParts()
	if first {
		r.noteDigests()
	}
	if d.Request.Now {
		if err := r.findCopies(ctx, absent, first); err != nil {
			return nil, err
		}
	}
	r.keepTheRest()
	r.order()
	r.splitBlobWave()
	if !r.confirmed {
		r.bindLaterRounds()
	}
	return r, nil
}

// journals returns all undo journals, the newest first. Those whose windows have ended can still be undone.
func (p *plan) journals() []*journal.Journal {
	all := slices.Concat(p.aside.ended, p.aside.open)
	slices.SortStableFunc(all, func(a, b *journal.Journal) int { return b.Started().Compare(a.Started()) })
	return all
}

// isPlanned reports whether n is a tag or manifest that the confirmed plan lists.
func (r *round) isPlanned(n *graph.Node) bool {
	return r.confirmed && isTagOrManifest(n) && r.d.planned[expiredTag(n).Key()]
}

// findParts also starts from what a plan lists, because the tag by which an image was named may have moved or gone since.
func (r *round) findParts() {
	for _, n := range r.named {
		r.addPart(n)
	}
	if !r.confirmed {
		return
	}
	for n := range r.graph.Nodes() {
		if r.isPlanned(n) {
			r.addPart(n)
		}
	}
}

func (r *round) addPart(n *graph.Node) {
	// A manifest that cannot be read is taken to need its whole repository. That is a reason to keep things, never to remove them.
	if r.parts[n] || n.Kind == graph.Everything || r.confirmed && isTagOrManifest(n) && !r.isPlanned(n) {
		return
	}
	r.parts[n] = true
	for _, part := range slices.Concat(n.Needs(), n.Followers()) {
		r.addPart(part)
	}
}

func (r *round) noteDigests() {
	inner := map[*graph.Node]bool{}
	for n := range r.parts {
		for _, part := range slices.Concat(n.Needs(), n.Followers()) {
			inner[part] = true
		}
	}
	for n := range r.parts {
		if isManifest(n) && !inner[n] {
			r.d.tops[n.Target()] = true // The tag by which the plan found it may have moved since.
		}
		if n.Kind == graph.Upload || n.Kind == graph.Tag || n.Kind == graph.Revision && n.State != graph.Present {
			continue
		}
		r.d.blobs[n.Target()] = true
		if isManifest(n) {
			r.d.manifests[n.Target()] = true
		}
	}
	for _, n := range r.named {
		if r.parts[n] && isTagOrManifest(n) && n.Target() != "" {
			r.d.tops[n.Target()] = true
		}
	}
}

// keepTheRest marks what stays. The first cause of a node is the one that the user is told.
func (r *round) keepTheRest() {
	r.keepHolds()
	// A signature that is named goes although its image stays.
	r.graph.Detach(func(subject, follower *graph.Node) bool { return r.isNamed[follower] && !r.parts[subject] })
	for _, doubt := range r.graph.Doubts {
		doubt.Node.Keep(&graph.Cause{Reason: api.KeptDoubt, Detail: "of " + doubt.Path + ": " + doubt.Problem})
	}
	r.keepPushedAgain()
	for n := range r.graph.Nodes() {
		if isTagOrManifest(n) && !r.parts[n] {
			n.Keep(causeUnnamed)
		}
	}
	r.findOtherUsers()
	if r.d.Request.Now {
		r.keepForOtherWindows()
		r.noteHeld()
		r.addStrayLinks()
	}
	for n := range r.graph.Nodes() {
		switch {
		case r.parts[n] || !n.Garbage():
		case n.Kind == graph.Revision:
			n.Cause = causeUnnamed // This is only the trace of a manifest, which keeps none of its signatures.
		default:
			n.Keep(causeUnnamed)
		}
	}
	r.keepBlobsIfUnreadable(r.graph.Blind)
	r.keepBlobsIfUnreadable(r.aside.unreadable)
}

func (r *round) keepPushedAgain() {
	plannedAt := r.d.result.PlannedAt
	for n := range r.parts {
		if !plannedAt.IsZero() && isTagOrManifest(n) && n.Pushed() > plannedAt.UnixNano() {
			n.Keep(causePushedAgain)
		}
	}
}

// findOtherUsers fills in neededBy for the images in the registry.
func (r *round) findOtherUsers() {
	for _, repo := range r.graph.Repositories {
		for _, user := range repo.Revisions {
			if isManifest(user) && !user.Garbage() && !r.parts[keeperOf(user)] {
				r.noteUser(user)
			}
		}
	}
}

func (r *round) noteUser(manifest *graph.Node) {
	for _, need := range manifest.Needs() {
		if need.Kind == graph.Everything {
			continue
		}
		d := need.Target()
		if r.d.blobs[d] && r.neededBy[d] == "" {
			r.neededBy[d] = describe(keeperOf(manifest))
		}
	}
}

// keeperOf returns the tag or manifest for whose sake a tag or manifest stays, which may be that node itself.
func keeperOf(n *graph.Node) *graph.Node {
	for n.By() != nil {
		n = n.By()
	}
	return n
}

// bindLaterRounds makes this round the plan for those that follow, and for a run that repeats a dry run.
func (r *round) bindLaterRounds() {
	r.d.planned = map[string]bool{}
	plannedAt := r.graph.Started.UnixNano()
	for _, n := range where(r.garbage, isTagOrManifest) {
		r.d.planned[expiredTag(n).Key()] = true
		// A bucket learns the exact time of a push some seconds late, which must not look like another push.
		plannedAt = max(plannedAt, n.Pushed()+int64(claim.Slack))
	}
	for _, item := range r.erasure.items {
		r.d.planned[item.Key()] = true
	}
	r.d.result.PlannedAt = time.Unix(0, plannedAt).UTC()
}

// emptiedRepositories leaves out those that were empty before, unless they are named.
func (r *round) emptiedRepositories() []*graph.Repository {
	return where(r.emptyRepositories(), func(repo *graph.Repository) bool {
		return r.wholly[repo] || len(repo.Tags)+len(repo.Revisions)+len(repo.Layers) > 0
	})
}
