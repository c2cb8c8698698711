//go:build e2e

package bed

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy forwards TCP connections. A test can cut it to simulate a network outage.
type Proxy struct {
	Address string
	// Refused counts the connections that were rejected while the proxy was cut.
	Refused atomic.Int64

	mu   sync.Mutex
	open context.Context
	cut  context.CancelFunc
}

// NewProxy listens on the node's address, which pods can reach too, and forwards to target.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", NodeIP+":0")
	require.NoError(t, err)
	p := &Proxy{Address: listener.Addr().String()}
	p.Mend()
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client, target)
		}
	}()
	return p
}

// Cut closes every open connection, and rejects new ones until Mend is called.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Mend lets new connections through again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open, p.cut = context.WithCancel(context.Background())
}

func (p *Proxy) forward(client net.Conn, target string) {
	defer client.Close()
	p.mu.Lock()
	ctx, end := context.WithCancel(p.open)
	p.mu.Unlock()
	defer end()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		p.Refused.Add(1)
		return
	}
	defer server.Close()
	pipe := func(to, from net.Conn) {
		defer end()
		_, _ = io.Copy(to, from) // when either side closes, both connections are closed
	}
	go pipe(server, client)
	go pipe(client, server)
	<-ctx.Done()
}
