// Package gate is the reverse proxy that makes it safe to collect a registry while it runs. It claims the tags, links
// and blobs that each request relies on, which keeps the collector from removing them, and it can pause writes. It
// knows nothing of Kubernetes.
package gate

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/pulls"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

var errPaused = errors.New("writes are paused while garbage is collected; try again shortly")

// Config says which registry a gate is in front of.
type Config struct {
	// Root is the registry's rootdirectory, or s3://BUCKET/PREFIX. A directory is created if only its last element is
	// missing.
	Root     string
	Upstream *url.URL
	// Dial connects to the upstream. If it is nil, the gate uses TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	Log  zerolog.Logger
	// Metrics may be nil.
	Metrics     prometheus.Registerer
	StartPaused bool
	// CacheIsOff says that the registry is known to have no descriptor cache, so its answers need no check.
	CacheIsOff bool
}

// Gate is the proxy's handler.
type Gate struct {
	store     store.Gate
	upstream  *url.URL
	transport *http.Transport
	buffers   bufferPool
	manifests manifestBuffers
	// largeManifests has an entry for each large manifest that is being parsed or holds claims.
	largeManifests chan struct{}
	admission      admission
	patience       time.Duration
	log            zerolog.Logger
	pullLog        zerolog.Logger
	metrics        metrics
	cacheIsOff     bool
	stopRecording  func()
}

// New announces the gate to collectors. It succeeds even if nothing can be claimed, as on a full volume, because pulls
// must keep working.
func New(cfg Config) (*Gate, error) {
	if u := cfg.Upstream; u == nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, api.BadInput("the upstream must be the registry's URL, such as http://127.0.0.1:5080")
	}
	root := stores.At(cfg.Root)
	s, err := root.OpenGate(cfg.Log)
	if api.CauseOf(err) != "" {
		return nil, err
	} else if err != nil {
		return nil, api.BadInput("cannot open the root, which must be the registry's rootdirectory: %v", err)
	}
	registerVolume(cfg.Metrics, root)
	stopRecording := pulls.Record(s, func(err error) {
		cfg.Log.Warn().Err(err).Msg("cannot write .drydock/pulls.json, which says since when pulls are known; the gate keeps trying")
	})
	return &Gate{
		store: s, upstream: cfg.Upstream, transport: newTransport(cfg), cacheIsOff: cfg.CacheIsOff, stopRecording: stopRecording,
		largeManifests: make(chan struct{}, maxLargeManifests),
		admission:      admission{paused: cfg.StartPaused}, patience: store.WritePatience, metrics: newMetrics(cfg.Metrics),
		log: cfg.Log, pullLog: cfg.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
	}, nil
}

// Close tells collectors that the gate has stopped. Call it after the server has shut down.
func (g *Gate) Close() error {
	g.stopRecording()
	g.transport.CloseIdleConnections()
	return g.store.Close()
}

// ServeHTTP admits a request, claims what it relies on, and forwards it.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req := parseRequest(r.Method, r.URL)
	if req.putsManifest() {
		g.serveManifestPut(w, r, req)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), g.patience)
	defer cancel()
	g.serve(ctx, w, r, req, nil, func() {})
}

// serve waits until ctx ends for the request to be admitted and claimed, and then forwards it. It calls released once
// the request holds neither admission nor claims any more.
func (g *Gate) serve(ctx context.Context, w http.ResponseWriter, r *http.Request, req request, put *putManifest, released func()) {
	if req.pausable() && !g.admit(ctx) {
		g.refuse(w, r, refusalPaused, errPaused)
		return
	}
	claim := g.store.Begin()
	finish := sync.OnceFunc(func() {
		if err := claim.Release(); err != nil {
			g.pullLog.Warn().Err(err).Str("path", r.URL.Path).
				Msg("cannot record when this request ended, so what it used may look older to the collector")
		}
		if req.pausable() {
			g.admission.leave()
		}
		released()
	})
	defer finish()

	err := g.protect(ctx, claim, req, put, r)
	if err == nil {
		err = g.correctRequest(ctx, r, req, put)
	}
	if err != nil && req.writes() {
		claim.Retract()
		finish()
		g.refuseWrite(ctx, w, r, err)
		return
	} else if err != nil {
		g.pullLog.Warn().Err(err).Str("path", r.URL.Path).
			Msg("cannot protect this pull from garbage collection, so it is served unprotected")
	}
	g.forward(w, r, req, claim, func(response *http.Response) error {
		defer finish()
		err := g.correctAnswer(r.Context(), response, req, put)
		if status := response.StatusCode; accepted(status) {
			claim.Confirm()
		} else if status < http.StatusInternalServerError {
			claim.Retract() // A server error may come halfway through a write, so that still counts.
		}
		return err
	})
}

// accepted reports whether the registry served a request. 307 counts, because it redirects to a blob that is stored
// behind another URL. 301 does not, because the registry sends it for any untidy path before checking credentials.
func accepted(status int) bool {
	return status/100 == 2 || status == http.StatusNotModified || status == http.StatusTemporaryRedirect
}

func (g *Gate) admit(ctx context.Context) bool {
	defer prometheus.NewTimer(g.metrics.waits.WithLabelValues("admission")).ObserveDuration()
	return g.admission.enter(ctx) == nil
}

// protect claims what a request relies on.
func (g *Gate) protect(ctx context.Context, claim store.Claim, req request, put *putManifest, r *http.Request) error {
	defer prometheus.NewTimer(g.metrics.waits.WithLabelValues("claims")).ObserveDuration()
	if !req.reliesOnStore() {
		return nil
	}
	if !req.writes() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, store.PullPatience)
		defer cancel()
	}
	use := useOf(g.store, req, put)
	err := claim.Add(ctx, use)
	if err == nil && req.commitsUpload() && req.digest.Algorithm() != layout.Canonical {
		err = g.claimCanonical(claim, use, r)
	}
	if waited := claim.Waited(); waited > 0 {
		g.metrics.waits.WithLabelValues("collector").Observe(waited.Seconds())
	}
	return err
}
