package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"math"
	"net"
	"net/http"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// defaultMemoryLimit applies where GOMEMLIMIT is not set. It leaves room for the program's own pages in
// the 256 MiB that "drydock registry attach" gives the gate.
const defaultMemoryLimit = 160 << 20

// LimitMemory gives the process a soft memory limit unless it has one, and returns the limit.
func LimitMemory() int64 {
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(defaultMemoryLimit)
	}
	return debug.SetMemoryLimit(-1)
}

// shedder closes connections when they hold so much memory that the gate would soon be killed, which would
// end every pull. What a connection costs depends on its protocol and on where its client stalls, so the
// shedder measures the memory instead of counting connections.
type shedder struct {
	// crowded reports whether too much memory is in use.
	crowded func() bool
	log     zerolog.Logger

	mu    sync.Mutex
	conns map[net.Conn]struct{}
}

// usesMoreThan returns a test of the memory that garbage collection cannot free.
func usesMoreThan(bytes int64) func() bool {
	return func() bool {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		metrics.Read(samples)
		return samples[0].Value.Uint64()+samples[1].Value.Uint64() > uint64(bytes)
	}
}

// track is a server's ConnState.
func (s *shedder) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state {
	case http.StateNew:
		s.conns[conn] = struct{}{}
	case http.StateClosed, http.StateHijacked:
		delete(s.conns, conn)
	}
}

func (s *shedder) run(ctx context.Context) {
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if !s.crowded() {
			continue
		}
		// The figure is from the last garbage collection, and may count connections that have gone since.
		runtime.GC()
		if s.crowded() {
			s.shed()
		}
	}
}

// shed closes the quarter of the connections that has been silent for longest. Those are idle or stalled,
// while a transfer that is under way comes last.
func (s *shedder) shed() {
	type candidate struct {
		conn    net.Conn
		silence time.Duration
	}
	var all []candidate
	s.mu.Lock()
	for conn := range s.conns {
		// Closing a TLS connection would first write to a client that may not read.
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn()
		}
		all = append(all, candidate{conn, silence(conn)})
	}
	s.mu.Unlock()
	slices.SortFunc(all, func(a, b candidate) int { return cmp.Compare(b.silence, a.silence) })
	closing := all[:(len(all)+3)/4]
	for _, c := range closing {
		_ = c.conn.Close() // It may have closed by itself meanwhile.
	}
	s.log.Warn().Int("closed", len(closing)).Int("connections", len(all)).
		Msg("memory is short, so the connections that had been silent for longest were closed; if this is ordinary load, give the gate more memory")
}
