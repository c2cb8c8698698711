//go:build e2e

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const (
	// grace is how long a use protects an image when the minimum age is zero.
	grace = claim.Slack
	// patience is how long a run waits for an event that must happen.
	patience = 3 * time.Minute
)

// soak is one run on one store.
type soak struct {
	t                *testing.T
	drydock, version string
	kills            bool
	// unclaimed makes the clients bypass the gate, so that nothing protects their pushes.
	unclaimed bool

	root, address string
	// direct bypasses the gate, so that checking an image does not protect it.
	direct st.Client

	broken, failed                  findings
	bySkopeo, byCrane, slow         atomic.Int64
	collections, removed, reprieves atomic.Int64
	gateKills, collectorKills       atomic.Int64
}

type findings struct {
	mu   sync.Mutex
	seen []string
}

func (f *findings) add(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen = append(f.seen, fmt.Sprintf(format, args...))
}

func (f *findings) list() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.seen)
}

func (s *soak) exercised() bool {
	return s.bySkopeo.Load() > 0 && s.byCrane.Load() > 0 && s.removed.Load() > 0 &&
		(!s.kills || s.gateKills.Load() > 0 && s.collectorKills.Load() > 0)
}

func (s *soak) run(enough func(elapsed time.Duration) bool) {
	s.root, s.address = s.t.TempDir(), st.FreeAddress(s.t)
	s.direct = st.Client{URL: st.Distribution(s.t, s.version, s.root, "")}
	gate := st.StartGate(s.t, s.drydock, s.root, s.direct.URL, s.address)
	if s.unclaimed {
		s.address = strings.TrimPrefix(s.direct.URL, "http://")
	}

	ctx, stop := context.WithCancel(s.t.Context())
	var actors sync.WaitGroup
	defer func() {
		stop()
		actors.Wait()
		s.t.Logf("pushes: %d by skopeo, %d by go-containerregistry, %d failed, %d outlasted the minimum age; "+
			"collections: %d, removing %d blobs, %d with a reprieve; kills: %d gates, %d collectors",
			s.bySkopeo.Load(), s.byCrane.Load(), len(s.failed.list()), s.slow.Load(),
			s.collections.Load(), s.removed.Load(), s.reprieves.Load(), s.gateKills.Load(), s.collectorKills.Load())
	}()
	for id := range pushers {
		p := newPusher(s, id)
		actors.Go(func() { p.loop(ctx) })
	}
	actors.Go(func() { s.collectLoop(ctx) })

	// The gate is killed after a number of pushes instead of after a time, because on a busy machine it takes long to
	// start.
	for began, next := time.Now(), int64(1+below(40)); !enough(time.Since(began)); time.Sleep(upTo(100 * time.Millisecond)) {
		if pushes := s.byCrane.Load() + s.bySkopeo.Load(); s.kills && pushes >= next {
			require.NoError(s.t, gate.Process.Kill())
			_ = gate.Wait()
			s.gateKills.Add(1)
			gate, next = st.StartGate(s.t, s.drydock, s.root, s.direct.URL, s.address), pushes+int64(1+below(40))
		}
	}
}

func (s *soak) requireCheckPasses() {
	report, err := registry.Check(s.t.Context(), s.root, true, nil)
	require.NoError(s.t, err, "%+v", report.BrokenTags)
}

// These are not seeded, because the scheduler affects a run so much that no seed could repeat it.

func below(n int) int { return rand.IntN(n) } //nolint:gosec // see above

func chance(oneIn int) bool { return below(oneIn) == 0 }

func upTo(limit time.Duration) time.Duration { return time.Duration(below(int(limit))) }
