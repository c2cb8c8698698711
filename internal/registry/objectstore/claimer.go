package objectstore

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/sleep"
)

const (
	// spacing is the least time between two new claims, which limits what a busy gate costs. Requests that arrive
	// meanwhile share the next one.
	spacing = 20 * time.Millisecond
	// tick is how often a gate checks whether claims must be renewed, or uses recorded.
	tick = 500 * time.Millisecond
	// maxUnrecorded limits the uses that wait in memory while claims cannot be written.
	maxUnrecorded = 100_000
)

// These are the kinds of claims. Both sort before a summary.
const (
	gateClaim = "claim"
	undoClaim = "restore"
)

// round is one claim, and the listing of notices that follows it.
type round struct {
	leases []*lease
	// done is closed once the fields below, and each lease's blockers, are set.
	done chan struct{}
	err  error
	// listed is when the notices had been read.
	listed time.Time
}

// lease is an unbroken series of claims on some names. The claimer's mutex guards holders and until.
type lease struct {
	names []id
	round *round
	// blockers are the notices that held one of the names when the lease began. Any later notice's collector sees the claim.
	blockers []*notice
	holders  int
	// until is when the last claim runs out, by the monotonic clock. It is zero until the first one has been written.
	until time.Time
}

func (r *round) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// claimer writes the claims of one process.
type claimer struct {
	*client
	notices notices
	// kind begins the name of each claim.
	kind string
	// summarizer is nil unless the claims are a gate's.
	summarizer *summarizer
	// failed is told of each claim that could not be written while no request was waiting for it.
	failed  func(error)
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// leases has the newest lease on each name. held has every lease that a request holds, which may be an older one.
	leases map[id]*lease
	held   map[*lease]bool
	// next is the round that still takes names, or nil. lastStart is when the latest one began or will begin.
	next      *round
	lastStart time.Time
	// busy counts the requests in flight for each upload. Uploads are claimed, but nothing waits for that.
	busy map[id]int
	// unrecorded holds the uses that join the next claim. The first of them has waited since unrecordedSince.
	unrecorded      history
	unrecordedSince time.Time
}

func (c *client) startClaimer(kind string, failed func(error)) *claimer {
	ctx, cancel := context.WithCancel(context.Background())
	started := &claimer{
		client: c, notices: notices{client: c, known: map[string]*notice{}}, kind: kind, failed: failed, ctx: ctx, cancel: cancel,
		leases: map[id]*lease{}, held: map[*lease]bool{}, busy: map[id]int{}, unrecorded: newHistory(),
	}
	if kind == gateClaim {
		started.summarizer = &summarizer{client: c}
		started.running.Go(func() { started.summarizer.run(ctx) })
	}
	started.running.Go(func() {
		for sleep.For(ctx, tick) == nil {
			if held, due := started.review(); due {
				started.running.Go(func() { started.renew(held) })
			}
		}
	})
	return started
}

// stop records the uses that are still waiting.
func (c *claimer) stop() error {
	c.cancel()
	c.running.Wait()
	c.mu.Lock()
	waiting := !c.unrecordedSince.IsZero()
	c.mu.Unlock()
	if !waiting {
		return nil
	}
	return c.write(context.Background(), nil)
}

// hold returns a lease on each name, and begins a round for those that need one. It does not wait.
func (c *claimer) hold(names []string) []*lease {
	leases := make([]*lease, len(names))
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, text := range names {
		name := idOf(text)
		l := c.leases[name]
		if l == nil || !l.reusable() {
			l = &lease{names: []id{name}, round: c.nextRound()}
			c.leases[name], l.round.leases = l, append(l.round.leases, l)
		}
		l.holders++
		leases[i], c.held[l] = l, true
	}
	return leases
}

// holdAll is hold with one lease for many names, which no other request shares. It returns an earlier such lease if that is
// still of use.
func (c *claimer) holdAll(names []id, earlier *lease) *lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := earlier
	if l == nil || !l.reusable() {
		l = &lease{names: names, round: c.nextRound()}
		l.round.leases = append(l.round.leases, l)
	}
	l.holders++
	c.held[l] = true
	return l
}

// reusable reports whether a further request can rely on the lease. One that nobody holds is not being renewed, so half
// of its lifetime must be left.
func (l *lease) reusable() bool {
	if !l.round.ended() {
		return true
	}
	left := time.Until(l.until)
	return l.round.err == nil && (left > lifetime/2 || left > lifetime/4 && l.holders > 0)
}

func (c *claimer) release(leases []*lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range leases {
		l.holders--
		if l.holders == 0 {
			delete(c.held, l)
		}
	}
}

// live reports whether no lease has run out. One that has is never renewed.
func (c *claimer) live(leases []*lease) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, l := range leases {
		if !now.Before(l.until) {
			return false
		}
	}
	return true
}

// nextRound must be called with the mutex held.
func (c *claimer) nextRound() *round {
	if c.next == nil {
		r := &round{done: make(chan struct{})}
		wait := max(time.Millisecond, time.Until(c.lastStart.Add(spacing)))
		c.next, c.lastStart = r, time.Now().Add(wait)
		time.AfterFunc(wait, func() { c.run(r) })
	}
	return c.next
}

// run writes a round's claim, and only then lists the notices.
func (c *claimer) run(r *round) {
	defer close(r.done)
	c.mu.Lock()
	c.next = nil
	c.mu.Unlock()
	if r.err = c.write(c.ctx, r.leases); r.err != nil {
		return
	}
	var standing []*notice
	if standing, r.err = c.notices.standing(c.ctx); r.err != nil {
		return
	}
	for _, n := range standing {
		for _, l := range r.leases {
			if slices.ContainsFunc(l.names, n.holds) {
				l.blockers = append(l.blockers, n)
			}
		}
	}
	r.listed, r.leases = time.Now(), nil
}

// write writes one claim, for some leases and for the uses that are waiting.
func (c *claimer) write(ctx context.Context, leases []*lease) error {
	var names []id
	for _, l := range leases {
		names = append(names, l.names...)
	}
	c.mu.Lock()
	uses := c.unrecorded
	c.unrecorded, c.unrecordedSince = newHistory(), time.Time{}
	c.mu.Unlock()

	until := time.Now().Add(lifetime) // The bucket's LastModified, from which collectors count, can only be later.
	key, content := newKey(claimsDir, c.kind), encode(names, lifetime, uses)
	if err := c.WriteFile(ctx, key, content); err != nil {
		if len(uses.uses) > 0 {
			c.record(func(h history) { h.add(uses) })
		}
		return err
	}
	if c.summarizer != nil {
		c.summarizer.add(key, content)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, l := range leases {
		// If the last claim ran out before this one was answered, a collector may have seen neither.
		unbroken := l.until.IsZero() || now.Before(l.until)
		if unbroken && until.After(l.until) {
			l.until = until
		}
	}
	return nil
}

// record adds uses to the next claim.
func (c *claimer) record(add func(history)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recordLocked(add)
}

func (c *claimer) recordLocked(add func(history)) {
	if len(c.unrecorded.uses) < maxUnrecorded {
		add(c.unrecorded)
	}
	if c.unrecordedSince.IsZero() {
		c.unrecordedSince = time.Now()
	}
}

// review forgets the leases that are of no more use, and returns those that are held. due is set if one of them has
// passed half of its lifetime, or if uses have waited nearly that long.
func (c *claimer) review() (held []*lease, due bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.leases, func(_ id, l *lease) bool { return !l.reusable() })
	for l := range c.held {
		if left := time.Until(l.until); left > 0 {
			held, due = append(held, l), due || left < lifetime/2
		}
	}
	for name := range c.busy {
		c.recordLocked(func(h history) { h.addUse(name, use{claimed: c.now().Add(lifetime).UnixNano()}) })
	}
	return held, due || !c.unrecordedSince.IsZero() && time.Since(c.unrecordedSince) > lifetime/2-tick
}

func (c *claimer) renew(held []*lease) {
	if err := c.write(c.ctx, held); err != nil && c.ctx.Err() == nil {
		c.failed(err)
	}
}
