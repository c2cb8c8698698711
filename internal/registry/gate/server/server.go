// Package server runs the gate, the registry's proxy, as a process. It handles listening, TLS, memory limits and
// shutdown.
package server

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/gate"
)

// shutdownPatience is how long requests may take to finish. It is less than the 30 s after which Kubernetes kills a
// pod.
const shutdownPatience = 25 * time.Second

// Config says which registry a gate is in front of, and how the gate listens.
type Config struct {
	Root     string
	Upstream *url.URL
	Listen   string
	// MetricsListen, if set, serves /metrics and /readyz.
	MetricsListen string
	TLS           TLS
	// MemoryLimit, if set, makes the gate close connections rather than use that many bytes.
	MemoryLimit int64
	// CacheIsOff sets the field of that name in gate.Config.
	CacheIsOff bool
	// Follow, if set, pauses and resumes the gate's writes. The gate then starts paused, until Follow resumes it.
	Follow func(context.Context, *gate.Gate)
	Log    zerolog.Logger
}

// Run serves until ctx ends, and then lets the requests in flight finish.
func Run(ctx context.Context, cfg Config) error {
	secure, err := cfg.TLS.config(cfg.Log)
	if err != nil {
		return err
	}
	// Listening comes first, because a gate that cannot listen must not tell collectors that it is running.
	listener, err := listen(ctx, cfg.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	metrics := prometheus.NewRegistry()
	g, err := gate.New(gate.Config{
		Root: cfg.Root, Upstream: cfg.Upstream, Log: cfg.Log, Metrics: metrics, StartPaused: cfg.Follow != nil, CacheIsOff: cfg.CacheIsOff,
	})
	if err != nil {
		return err
	}
	defer g.Close()

	serving, ctx := errgroup.WithContext(ctx)
	if cfg.MetricsListen != "" {
		listener, err := listen(ctx, cfg.MetricsListen)
		if err != nil {
			return err
		}
		serving.Go(func() error { return serve(ctx, newServer(probes(metrics, cfg.Upstream), cfg.Log), listener) })
	}
	if cfg.Follow != nil {
		// Follow keeps running after ctx ends, so that waiting writes can still be admitted during the shutdown.
		following, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		go cfg.Follow(following, g)
	}
	proxy, accepting := newServer(g, cfg.Log), listener
	proxy.TLSConfig = secure
	if cfg.MemoryLimit > 0 {
		shedder := newShedder(listener, cfg.MemoryLimit, cfg.Log)
		proxy.Handler, accepting = shedder.counting(g), shedder
	}
	cfg.Log.Info().Stringer("listen", listener.Addr()).Str("upstream", cfg.Upstream.Redacted()).Str("root", cfg.Root).
		Bool("tls", secure != nil).Msg("the gate is listening")
	serving.Go(func() error { return serve(ctx, proxy, accepting) })
	return serving.Wait()
}

func listen(ctx context.Context, addr string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, api.BadInput("%q is not an address to listen on; write it like :5000 or 127.0.0.1:5000", addr)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", addr)
}

// newServer sets no time limit on bodies, because transferring a layer may take hours.
func newServer(handler http.Handler, logger zerolog.Logger) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler: handler, Protocols: &protocols, ErrorLog: log.New(logger, "", 0),
		ReadHeaderTimeout: time.Minute, IdleTimeout: 10 * time.Minute,
		// By default a client can make the server hold a megabyte for each of these.
		MaxHeaderBytes: 64 << 10, HTTP2: &http.HTTP2Config{MaxReadFrameSize: 16 << 10},
	}
}

func serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() {
		if server.TLSConfig != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownPatience)
	defer cancel()
	err := server.Shutdown(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return server.Close()
	}
	return err
}

// probes serves /metrics and /readyz. The gate is ready once the registry accepts connections, even while writes are
// paused, because pulls still work then.
func probes(metrics prometheus.Gatherer, upstream *url.URL) http.Handler {
	port := upstream.Port()
	if port == "" {
		port = upstream.Scheme
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", net.JoinHostPort(upstream.Hostname(), port))
		if err != nil {
			http.Error(w, "the registry does not answer", http.StatusServiceUnavailable)
			return
		}
		_ = conn.Close()
	})
	return mux
}
