package filesystem

import (
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// forecast estimates the total of a phase whose units lie in parts, such as shards or repositories, from the parts that
// have been opened so far.
type forecast struct {
	observer graph.Observer

	mu                   sync.Mutex
	parts, opened, units int
}

func (f *forecast) addParts(parts int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.parts += parts
}

// add counts parts that have been opened, and units that have been found in any open part.
func (f *forecast) add(opened, units int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opened += opened
	f.units += units
	if units > 0 {
		f.observer.Estimate(f.units * f.parts / f.opened)
	}
}
