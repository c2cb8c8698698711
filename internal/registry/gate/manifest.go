package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

var errManifestTooLarge = fmt.Errorf("the manifest is larger than %d MiB", manifest.MaxSize>>20)

// putManifest is the body of a manifest PUT.
type putManifest struct {
	manifest.Manifest
	digest  layout.Digest
	payload []byte
}

// serveManifestPut reads and parses a manifest before forwarding it, because the gate must claim everything that the
// manifest refers to.
func (g *Gate) serveManifestPut(w http.ResponseWriter, r *http.Request, req request) {
	if r.ContentLength > manifest.MaxSize {
		g.refuse(w, r, refusalSize, errManifestTooLarge)
		return
	}
	buffer := &manifestBuffer{pool: &g.manifests, interrupt: func() {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // It fails only if the client has gone.
	}}
	defer buffer.release()
	content, err := buffer.read(r.Body)
	if err != nil {
		g.refuseManifest(w, r, err)
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(content)), int64(len(content)), nil
	r.Header.Del("Expect") // Reading the body has answered it already.

	ctx, cancel := context.WithTimeout(r.Context(), g.patience)
	defer cancel()
	done := func() {}
	if len(content) > smallManifest {
		done, err = g.takeLargeTurn(ctx)
		if err != nil {
			g.refuseManifest(w, r, err)
			return
		}
	}
	defer done()
	put, err := g.parseManifest(ctx, content)
	if err != nil {
		invalid := refusalManifest
		invalid.message = "reading the manifest: " + err.Error() // This only describes what the client sent.
		g.refuse(w, r, invalid, err)
		return
	}
	g.serve(ctx, w, r, req, put, done)
}

// takeLargeTurn waits until fewer than maxLargeManifests large manifests are being handled. Calling done twice is
// harmless.
func (g *Gate) takeLargeTurn(ctx context.Context) (done func(), err error) {
	select {
	case g.largeManifests <- struct{}{}:
		return sync.OnceFunc(func() { <-g.largeManifests }), nil
	case <-ctx.Done():
		return nil, errCrowded
	}
}

func (g *Gate) refuseManifest(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case errors.Is(err, errManifestTooLarge):
		g.refuse(w, r, refusalSize, err)
	case errors.Is(err, errCrowded):
		g.refuse(w, r, refusalCrowded, err)
	default:
		g.refuse(w, r, refusalManifest, fmt.Errorf("reading the manifest: %w", err))
	}
}

func (g *Gate) parseManifest(ctx context.Context, content []byte) (*putManifest, error) {
	payload := manifest.Payload(content)
	m, err := manifest.Parse(payload)
	if err != nil && !errors.Is(err, manifest.ErrUnknownKind) { // The registry decides which kinds it accepts.
		return nil, err
	}
	if nestsTooDeep(ctx, g.store, m) {
		return nil, manifest.ErrTooDeep
	}
	return &putManifest{Manifest: m, digest: layout.DigestOf(payload), payload: payload}, nil
}

// nestsTooDeep reports whether an index nests more deeply than manifest.MaxDepth, by reading its children level by
// level. A short index can name gigabytes, so it reads only small children, and in total no more than one manifest's
// maximum size. In a bucket each read takes a request, so the time is limited too. If a deep index gets past that, the
// collector keeps it.
func nestsTooDeep(ctx context.Context, s store.Reader, m manifest.Manifest) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	level, bytesLeft, readsLeft := m.Children, int64(manifest.MaxSize), manifest.MaxReferences
	for depth := 1; len(level) > 0; depth++ {
		if depth > manifest.MaxDepth {
			return true
		}
		var next []manifest.Reference
		for _, child := range level {
			if readsLeft--; readsLeft < len(next) || ctx.Err() != nil {
				return false
			}
			// A child that is missing or is not a manifest is skipped. The registry decides whether to accept it.
			if content, err := s.ReadFile(ctx, layout.BlobData(child.Digest), min(bytesLeft, smallManifest)); err == nil {
				stored, _ := manifest.Parse(content)
				next, bytesLeft = append(next, stored.Children...), bytesLeft-int64(len(content))
			}
		}
		level = next
	}
	return false
}
