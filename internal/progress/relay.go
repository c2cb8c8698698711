package progress

import (
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
)

const tick = 100 * time.Millisecond

// Relay passes what the work reports to show, with its rate and estimate. The calls of show never overlap.
//
// The first report of each phase reaches show before report returns. PostgreSQL's restore relies on that: its log must name
// the phase that changes the data before any data changes. After that, show gets the latest count ten times a second, even
// if the work reports nothing, so the rate of stalled work falls. show is not called once stop has returned.
func Relay(show func(api.Progress)) (report func(api.Progress), stop func()) {
	r := &relay{show: show}
	stopped := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() { r.repeat(stopped) })
	return r.report, func() {
		close(stopped)
		ticking.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.show = func(api.Progress) {}
	}
}

type relay struct {
	mu     sync.Mutex
	show   func(api.Progress)
	meter  Meter
	latest api.Progress
}

func (r *relay) report(p api.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	begins := p.Phase != r.latest.Phase
	r.latest = p
	if begins {
		r.show(r.meter.Measure(p, time.Now()))
	}
}

func (r *relay) repeat(stopped <-chan struct{}) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-stopped:
			return
		case <-ticker.C:
		}
		r.mu.Lock()
		if r.latest.Phase != "" {
			r.show(r.meter.Measure(r.latest, time.Now()))
		}
		r.mu.Unlock()
	}
}
