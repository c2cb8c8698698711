package gate

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/store"
)

// A large buffer makes a transfer faster, but is held for as long as the client takes. So only maxCopyBuffers transfers
// get one at a time, and the others get a small one.
const (
	copyBufferSize  = 256 << 10
	maxCopyBuffers  = 64
	smallBufferSize = 16 << 10
)

func newTransport(cfg Config) *http.Transport {
	if cfg.Dial == nil {
		cfg.Dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	return &http.Transport{
		DialContext:           cfg.Dial,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   64,
		IdleConnTimeout:       90 * time.Second,
		ExpectContinueTimeout: 5 * time.Second, // This lets the registry answer 401 before a layer is sent.
	}
}

// forward relays one request, and calls answered when the registry's headers arrive.
func (g *Gate) forward(w http.ResponseWriter, r *http.Request, req request, claim store.Claim, answered func(*http.Response) error) {
	proxy := httputil.ReverseProxy{
		Transport:  claim.Guard(g.transport),
		BufferPool: &g.buffers,
		ErrorLog:   log.New(g.log, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			rewrite(p, g.upstream)
			if req.route == routeUpload && isForm(p.In.Header.Get("Content-Type")) {
				// The registry would read "digest" and "mount" from a form body, and the gate would miss claiming them.
				p.Out.Header.Set("Content-Type", "application/octet-stream")
			}
			if req.pausable() && req.writes() {
				// The registry finishes a write even if its client hangs up, so the claims must last as long.
				p.Out = p.Out.WithContext(context.WithoutCancel(p.Out.Context()))
			}
		},
		ModifyResponse: answered,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			switch {
			case r.Context().Err() != nil:
				w.WriteHeader(http.StatusBadGateway) // The client has gone, but the status must never default to 200.
			case errors.Is(err, store.ErrUnclaimed):
				g.refuse(w, r, refusalClaim, err)
			default:
				g.refuse(w, r, refusalUpstream, err)
			}
		},
	}
	if g.canSplice(r, req) {
		s := &splicer{dial: g.transport.DialContext}
		proxy.Transport = s
		defer s.finish(w)
	}
	proxy.ServeHTTP(w, r)
}

// rewrite keeps the address that the client used, from which the registry builds Location headers.
func rewrite(p *httputil.ProxyRequest, upstream *url.URL) {
	p.SetURL(upstream)
	p.Out.Host = p.In.Host
	p.Out.Header["X-Forwarded-For"] = p.In.Header["X-Forwarded-For"]
	p.SetXForwarded()
	for _, name := range []string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := p.In.Header[name]; len(values) > 0 {
			p.Out.Header[name] = values
		}
	}
	// If there is a Forwarded header, the registry ignores X-Forwarded-Proto and would build http:// URLs.
	forwarded := p.In.Header.Get("Forwarded")
	if forwarded != "" && p.In.TLS != nil && !strings.Contains(strings.ToLower(forwarded), "proto=") {
		p.Out.Header["Forwarded"] = append([]string{"proto=https;" + forwarded}, p.In.Header["Forwarded"][1:]...)
	}
}

func isForm(contentType string) bool {
	contentType = strings.ToLower(contentType)
	return strings.Contains(contentType, "x-www-form-urlencoded") || strings.Contains(contentType, "multipart/")
}

type bufferPool struct {
	pool sync.Pool
	lent atomic.Int64
}

func (b *bufferPool) Get() []byte {
	if b.lent.Add(1) > maxCopyBuffers {
		b.lent.Add(-1)
		return make([]byte, smallBufferSize)
	}
	if buffer, ok := b.pool.Get().(*[copyBufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBufferSize)
}

func (b *bufferPool) Put(buffer []byte) {
	if len(buffer) == copyBufferSize {
		b.lent.Add(-1)
		b.pool.Put((*[copyBufferSize]byte)(buffer))
	}
}
