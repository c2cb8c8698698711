package server

import (
	"cmp"
	"maps"
	"math"
	"net"
	"net/http"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// defaultMemoryLimit applies where GOMEMLIMIT is not set. It leaves room for the program's own pages in
// the 256 MiB that "drydock registry attach" gives the gate.
const defaultMemoryLimit = 150 << 20

// LimitMemory gives the process a soft memory limit unless it has one, and returns the limit.
func LimitMemory() int64 {
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(defaultMemoryLimit)
	}
	return debug.SetMemoryLimit(-1)
}

const (
	// measureEvery is how many bytes may arrive between two measurements.
	measureEvery = 1 << 20
	// overhead is how many bytes a new connection or request counts as, for its goroutines and buffers.
	overhead = 64 << 10
)

// shedder is a listener that closes connections when they hold so much memory that the gate would soon be
// killed, which would end every pull. What a connection costs depends on its protocol and on where its
// client stalls, so the shedder measures the memory instead of counting connections. Nothing more is read
// while it makes room, because a burst would otherwise outrun it.
type shedder struct {
	net.Listener
	limit uint64
	log   zerolog.Logger

	arrived atomic.Int64
	// relieved is set while memory is being freed, and the channel is closed when that is done.
	relieved atomic.Pointer[chan struct{}]

	mu    sync.Mutex
	conns map[*conn]struct{}
}

func newShedder(listener net.Listener, limit int64, log zerolog.Logger) *shedder {
	return &shedder{Listener: listener, limit: uint64(limit), log: log, conns: map[*conn]struct{}{}}
}

// conn embeds *net.TCPConn instead of net.Conn, so that the kernel can still copy a large download by itself.
type conn struct {
	*net.TCPConn
	shedder  *shedder
	closed   chan struct{}
	received atomic.Int64
}

func (s *shedder) Accept() (net.Conn, error) {
	s.admit(overhead, nil)
	accepted, err := s.Listener.Accept()
	tcp, ok := accepted.(*net.TCPConn)
	if !ok {
		return accepted, err
	}
	c := &conn{TCPConn: tcp, shedder: s, closed: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	return c, nil
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	c.received.Add(int64(n))
	c.shedder.admit(n, c.closed)
	return n, err
}

func (c *conn) Close() error {
	c.shedder.mu.Lock()
	if _, open := c.shedder.conns[c]; open {
		delete(c.shedder.conns, c)
		close(c.closed)
	}
	c.shedder.mu.Unlock()
	return c.TCPConn.Close()
}

// counting counts each request's overhead, because a few bytes of HTTP/2 are enough to start one.
func (s *shedder) counting(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.admit(overhead, r.Context().Done())
		next.ServeHTTP(w, r)
	})
}

// admit counts bytes that have arrived. While memory is being freed, it waits until that is done or abandoned is
// closed.
func (s *shedder) admit(bytes int, abandoned <-chan struct{}) {
	if s.arrived.Add(int64(bytes)) >= measureEvery {
		s.arrived.Store(0)
		if memoryInUse() > s.limit/10*8 {
			s.beginRelief()
		}
	}
	if relieved := s.relieved.Load(); relieved != nil {
		select {
		case <-*relieved:
		case <-abandoned:
		}
	}
}

// beginRelief runs Go's garbage collector, and then closes connections until memory use is below 60% of the limit.
func (s *shedder) beginRelief() {
	relieved := make(chan struct{})
	if !s.relieved.CompareAndSwap(nil, &relieved) {
		return
	}
	go func() {
		for runtime.GC(); memoryInUse() > s.limit/10*6 && s.shed(); runtime.GC() {
			// The goroutines of the closed connections must end before their memory is garbage.
			time.Sleep(20 * time.Millisecond)
		}
		s.relieved.Store(nil)
		close(relieved)
	}()
}

// memoryInUse includes the garbage that has not been collected yet.
func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}

// waste ranks connections by how much memory they may hold and how long they have been silent. Only what a client sent
// can be buffered, so a pull, which sends little, ranks far below an upload that has been silent for as long.
func (c *conn) waste() float64 {
	const least, most = 4 << 10, 1 << 20
	return float64(min(least+c.received.Load(), most)) * (silence(c.TCPConn).Seconds() + 0.01)
}

// shed closes the quarter of the connections that waste the most, and reports whether there were any.
func (s *shedder) shed() bool {
	s.mu.Lock()
	all := slices.Collect(maps.Keys(s.conns))
	s.mu.Unlock()
	waste := make(map[*conn]float64, len(all))
	for _, c := range all {
		waste[c] = c.waste()
	}
	slices.SortFunc(all, func(a, b *conn) int { return cmp.Compare(waste[b], waste[a]) })
	closing := all[:(len(all)+3)/4]
	for _, c := range closing {
		_ = c.Close() // It may have closed by itself meanwhile.
	}
	s.log.Warn().Int("closed", len(closing)).Int("connections", len(all)).
		Msg("memory is short, so idle and stalled connections were closed; if this is ordinary load, give the gate more memory")
	return len(closing) > 0
}
