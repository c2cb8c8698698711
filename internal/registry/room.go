package registry

import (
	"cmp"
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// room is the state of a run that expires tags until a goal of free space is met.
type room struct {
	api.FreeGoal
	// allowed is ReachableBytes without the tags that a confirmed plan did not list.
	allowed    int64
	candidates []candidate
	// preferred holds the tags that keepLast or olderThan would keep. They expire only after all others.
	preferred map[*graph.Node]*graph.Cause
}

// measureRoom returns nil if there is no goal.
func measureRoom(s store.Reader, space store.Space, goal api.CacheSpace) (r *room, err error) {
	if goal == "" {
		return r, nil
	}
	if space.Capacity == 0 {
		return nil, api.Refused("%s has no fixed size, so free (--free) has no meaning there; "+
			"expire tags with --max-size, --keep-last or --older-than instead", s.Path(""))
	}
	r = &room{FreeGoal: api.FreeGoal{BeforeBytes: space.Free}, preferred: map[*graph.Node]*graph.Cause{}}
	if r.GoalBytes, err = goal.Of(space.Capacity); err != nil {
		return nil, api.BadInput("free (--free): %v", err)
	}
	return r, nil
}

func (r *room) prefer(tag *graph.Node, cause *graph.Cause) {
	r.preferred[tag] = cmp.Or(r.preferred[tag], cause)
}

// spare keeps tags, under the reason of a rule if one would have kept them anyway.
func (r *room) spare(tags []*graph.Node, because string) {
	cause := &graph.Cause{Reason: api.KeptSpared, Detail: because}
	for _, tag := range tags {
		tag.Keep(cmp.Or(r.preferred[tag], cause))
	}
}

// makeRoom keeps every candidate that does not have to expire. It runs after every other reason to keep a tag or a
// manifest, so what is still garbage at its start is the most that can be freed.
func (p *plan) makeRoom() {
	r := p.room
	purgeable, _ := p.looseBytes()
	p.giveWay(r.GoalBytes - r.BeforeBytes - purgeable)
	r.ReachableBytes = r.BeforeBytes + p.weighGarbage()
	r.spare(where(r.ranked(), p.unapproved), "the confirmed plan did not need it to make room")
	r.allowed = r.BeforeBytes + p.weighGarbage()
	tags := r.ranked()

	// No tag expires to make up for what is set aside, or each run would expire more tags until the window ended.
	purgeable, r.AsideBytes = p.looseBytes()
	purged := r.BeforeBytes + purgeable
	switch {
	case purged >= r.GoalBytes:
		const because = "the volume has as much room as --free asks for"
		r.Verdict = api.FreeHasRoom
		if r.BeforeBytes < r.GoalBytes {
			r.Verdict = api.FreeInReach
		}
		r.spare(tags, because)
		p.keepAll(api.KeptSpared, because, func(n *graph.Node) bool { return !isBlob(n) })
		p.keepAll(api.KeptSpared, because, func(n *graph.Node) bool { return p.holders()[n] == 0 && !p.aside.purge[n] })
	case purged+r.AsideBytes >= r.GoalBytes:
		r.Verdict = api.FreeSetAside
		r.spare(tags, "what is set aside for undo would meet the goal of --free")
	case r.allowed >= r.GoalBytes:
		r.Verdict = api.FreeInReach
		p.spareSurplus(tags)
	case p.opts.Approved != nil && (len(tags) > 0 || r.ReachableBytes >= r.GoalBytes):
		// Pushes since the dry run must not cancel what the user has agreed to.
		r.Verdict = api.FreeFallsShort
	default:
		const because = "no tag expires when the goal of --free is out of reach"
		r.Verdict = api.FreeOutOfReach
		r.spare(tags, because)
		p.keepAll(api.KeptSpared, because, isTag)
	}
}

func (p *plan) weighGarbage() (total int64) {
	for n := range p.graph.Nodes() {
		if n.Garbage() {
			total += p.gain(n)
		}
	}
	return total
}

// spareSurplus keeps tags from the start of the list for as long as the rest still meet the goal.
func (p *plan) spareSurplus(tags []*graph.Node) {
	r, gains, places := p.room, graph.Weigh(tags, p.gain), 0
	for surplus := r.allowed - r.GoalBytes; places < len(tags) && gains[places] <= surplus; places++ {
		surplus -= gains[places]
	}
	r.spare(tags[:places], "the goal of --free is met without it")
	for i := places; i < len(tags); i++ {
		tag := tags[i : i+1]
		if gains[i] == 0 && graph.Weigh(tag, p.gain)[0] == 0 {
			r.spare(tag, "removing it would free nothing")
		}
	}
	p.evidence.addCut("free (--free)", tags, places)
}

// enough is the report's note if there was room already.
func (r *room) enough() string {
	return fmt.Sprintf("There is room already, so nothing is collected: the goal is %s, and %s is free.",
		size(r.GoalBytes), size(r.BeforeBytes))
}

// shortfall returns a warning if the plan does not meet the goal. r may be nil.
func (r *room) shortfall() []api.Warning {
	if r == nil || r.Verdict != api.FreeOutOfReach && r.Verdict != api.FreeFallsShort {
		return nil
	}
	goal := size(r.GoalBytes)
	message := fmt.Sprintf("the goal of %s free is out of reach, so no tag expires: "+
		"even without every tag that may expire, only %s would be free, which is %s short. "+
		"Ask for less, or lift one of the reasons for which the rest is kept",
		goal, size(r.ReachableBytes), size(r.GoalBytes-r.ReachableBytes))
	if r.Verdict == api.FreeFallsShort {
		message = fmt.Sprintf("the confirmed plan leaves the volume %s short of the goal of %s free; "+
			"for a new plan, run gc with --free again", size(r.GoalBytes-r.allowed), goal)
	}
	return []api.Warning{{Path: "free", Message: message}}
}
