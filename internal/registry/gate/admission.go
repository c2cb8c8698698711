package gate

import (
	"context"
	"errors"
	"sync"
)

var errResumed = errors.New("the gate was resumed before its writes had finished")

// admission decides whether writers may write. It counts the pausable requests in flight, and makes new ones wait while
// the gate is paused.
type admission struct {
	mu       sync.Mutex
	paused   bool
	inFlight int
	changed  chan struct{} // changed is closed and set to nil to wake the waiters after a change.
}

// await calls done, with the mutex held, until it returns true.
func (a *admission) await(ctx context.Context, done func() bool) error {
	for {
		a.mu.Lock()
		if done() {
			a.mu.Unlock()
			return nil
		}
		if a.changed == nil {
			a.changed = make(chan struct{})
		}
		changed := a.changed
		a.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *admission) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}

func (a *admission) enter(ctx context.Context) error {
	return a.await(ctx, func() bool {
		if !a.paused {
			a.inFlight++
		}
		return !a.paused
	})
}

func (a *admission) leave() { a.update(func() { a.inFlight-- }) }

// Pause makes new writes and HEADs by digest wait, and returns once those in flight have finished. It may be called
// repeatedly. If ctx ends first, the gate stays paused.
func (g *Gate) Pause(ctx context.Context) error {
	a := &g.admission
	a.update(func() { a.paused = true })
	resumed := false
	err := a.await(ctx, func() bool {
		resumed = !a.paused
		return resumed || a.inFlight == 0
	})
	if resumed {
		return errResumed
	}
	return err
}

// Resume admits the waiting requests, and new ones.
func (g *Gate) Resume() { g.admission.update(func() { g.admission.paused = false }) }
