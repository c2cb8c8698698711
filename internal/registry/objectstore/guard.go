package objectstore

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (r *requestClaim) Guard(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		r.mu.Lock()
		use := r.use
		r.mu.Unlock()
		switch {
		case use.Writes:
			return r.forwardWrite(next, request)
		case use.Tag == "" && len(use.Links) == 0:
			return next.RoundTrip(request)
		}
		forward := next.RoundTrip
		if request.Method == http.MethodHead {
			forward = func(request *http.Request) (*http.Response, error) { return r.forwardHead(next, request, namesOf(use)) }
		}
		response, err := forward(request)
		if err == nil && use.Tag != "" {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.served, _ = layout.ParseDigest(response.Header.Get("Docker-Content-Digest"))
		}
		return response, err
	})
}

// forwardWrite cancels a write as soon as one of its claims has run out, and fails it even if the registry accepted it.
// A collector may have deleted what the registry had checked.
func (r *requestClaim) forwardWrite(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	answered := make(chan struct{})
	go func() {
		for r.protected() {
			select {
			case <-answered: // ctx must stay alive, because the body has yet to be read.
				return
			case <-time.After(tick):
			}
		}
		select {
		case <-answered:
		default:
			cancel()
		}
	}()
	response, err := next.RoundTrip(request.WithContext(ctx))
	close(answered)
	if r.protected() {
		return response, err
	}
	if err == nil {
		_ = response.Body.Close()
	}
	return nil, fmt.Errorf("%w: %w", store.ErrUnclaimed, errLapsed)
}

// forwardHead asks the registry while the claim is being written. A pushing client skips whatever a HEAD finds, so such
// an answer is held back until it is certain to stay true.
func (r *requestClaim) forwardHead(next http.RoundTripper, request *http.Request, names []string) (*http.Response, error) {
	leases := r.hold(names)
	unsettled := slices.DeleteFunc(slices.Clone(leases), (*lease).settled)
	sent := time.Now()
	response, err := next.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusBadRequest || len(unsettled) == 0 {
		return response, err
	}
	claiming, cancel := context.WithDeadline(request.Context(), sent.Add(store.PullPatience))
	defer cancel()
	if err := awaitRounds(claiming, unsettled); err != nil {
		r.log.Warn().Err(err).Str("path", request.URL.Path).
			Msg("cannot protect this pull from garbage collection, so it is served unprotected")
		return response, nil
	}
	// If something was deleted after the registry saw it, its notice lingered for long enough to be in a prompt listing.
	mayBeStale := func(l *lease) bool { return len(l.blockers) > 0 || l.round.listed.Sub(sent) >= linger }
	if !slices.ContainsFunc(unsettled, mayBeStale) {
		return response, nil
	}
	_ = response.Body.Close()
	waiting, cancel := context.WithDeadline(request.Context(), sent.Add(store.WritePatience))
	defer cancel()
	if err := r.awaitNotices(waiting, unsettled); err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnclaimed, err)
	}
	return next.RoundTrip(request)
}

// settled reports whether the name is claimed, and no collector can be deleting it.
func (l *lease) settled() bool {
	return l.round.ended() && l.round.err == nil && !slices.ContainsFunc(l.blockers, func(n *notice) bool { return !n.ended.Load() })
}
