package objectstore

import (
	"context"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// role is a kind of process that announces itself with a marker. Markers only let Drydock refuse a second collection, or
// one without a gate. Safety does not rest on them.
type role struct {
	name string
	// interval is how often the marker is written again.
	interval time.Duration
}

var (
	roleGate      = role{"gate", time.Minute}
	roleCollector = role{"collector", 10 * time.Second}
	// roleProbe names the keys on which a run tries deletes.
	roleProbe = role{name: "probe"}
)

// life is how long a marker counts after its process was killed.
func (r role) life() time.Duration { return 3 * r.interval }

func (r role) wrote(o object) bool { return strings.HasPrefix(o.name, markersDir+"/"+r.name+"-") }

// marker is an object that says that this process is running.
type marker struct {
	*client
	name    string
	stop    context.CancelFunc
	stopped chan struct{}
}

// announce writes a marker, and keeps writing it until withdraw, even if this first attempt returns an error.
func (c *client) announce(ctx context.Context, r role) (*marker, error) {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	m := &marker{c, newKey(markersDir, r.name), stop, make(chan struct{})}
	write := func(ctx context.Context) error { return c.WriteFile(ctx, m.name, []byte(r.name+"\n")) }
	first := write(ctx)
	go func() {
		defer close(m.stopped)
		for err := first; ; err = write(running) {
			wait := r.interval
			if err != nil {
				wait = 5 * time.Second
			}
			if sleep.For(running, wait) != nil {
				return
			}
		}
	}()
	return m, first
}

func (m *marker) withdraw() error {
	m.stop()
	<-m.stopped
	ctx, cancel := context.WithTimeout(context.Background(), gatePatience.Call)
	defer cancel()
	return m.Delete(ctx, m.name)
}

// lockedError is a refusal that matches store.ErrLocked.
type lockedError struct{ error }

func (e lockedError) Unwrap() []error { return []error{e.error, store.ErrLocked} }

// Lock sees gates and collectors on any machine.
func (s *Store) Lock(ctx context.Context, vouched bool) (_ store.Writer, err error) {
	if s.marker, err = s.announce(ctx, roleCollector); err != nil {
		return nil, s.refusal(ctx, err)
	}
	markers, err := s.listDir(ctx, markersDir)
	if err != nil {
		return nil, s.refusal(ctx, err)
	}
	gates := 0
	var stale []string
	for _, o := range markers.objects {
		switch age := s.now().Sub(o.modified); {
		case o.name == s.marker.name:
		case roleCollector.wrote(o) && age < roleCollector.life():
			return nil, lockedError{api.Refused("another collection is running on %s; wait for it to end, or for %s if it was killed",
				s.Path(""), api.Duration(roleCollector.life()))}
		case roleGate.wrote(o) && age < roleGate.life():
			gates++
		case roleCollector.wrote(o), roleGate.wrote(o), roleProbe.wrote(o):
			stale = append(stale, o.name)
		}
	}
	if gates == 0 && !vouched {
		return nil, api.Refused("no gate is running on %s, so a push could lose its layers; put \"drydock gate\" "+
			"in front of every replica of the registry, or stop them all and add --offline", s.Path(""))
	}
	s.alone, s.vouched = gates == 0, vouched
	s.discard(ctx, stale)
	return s, nil
}
