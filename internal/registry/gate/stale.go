package gate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// A registry whose descriptor cache is on, as in the official images, still believes in the blobs that a collection
// removed. It then tells a client that it has a layer, mounts that layer, accepts a manifest that needs it, and stores
// nothing for a manifest that is pushed again. This file corrects all four from the store itself, while the request
// holds its claims. A client learns about the store only after the registry has accepted its credentials.

const (
	digestHeader = "Docker-Content-Digest"
	// maxLookups is how many of one manifest's blobs are looked for at once.
	maxLookups = 16
)

// findLayer returns nil if a repository has a layer's link, and the store has the blob that the link leads to.
func (g *Gate) findLayer(ctx context.Context, repository string, d layout.Digest) error {
	target, err := store.ReadLink(ctx, g.store, g.store.Resolve(repository).Layer(d))
	if err != nil {
		return err
	}
	_, err = g.store.Stat(ctx, layout.BlobData(target))
	return err
}

// lacks reports whether findLayer's error means that the registry cannot serve the layer. A pull-through cache can,
// because it fetches what it lacks.
func (g *Gate) lacks(ctx context.Context, err error) bool {
	return errors.Is(err, fs.ErrNotExist) && g.store.Lookup(ctx, layout.ProxyState) != nil
}

// offersBlob reports whether the registry answered that it has a blob.
func offersBlob(response *http.Response) bool {
	direct := response.StatusCode == http.StatusOK && response.Header.Get(digestHeader) != ""
	return direct || response.StatusCode == http.StatusTemporaryRedirect
}

// correctRequest keeps the registry from building on a layer that is gone. If it returns an error, the request must
// not be forwarded.
func (g *Gate) correctRequest(ctx context.Context, r *http.Request, req request, put *putManifest) error {
	switch {
	case g.cacheIsOff:
	case put != nil:
		return g.checkLayers(ctx, req.repository, put)
	case req.mount != "" && req.from != "" && g.findLayer(ctx, req.from, req.mount) != nil:
		// The registry now begins an upload, as it does for any mount that fails. "from" stays, so that the request needs
		// the same permissions whether or not the layer exists.
		query := r.URL.Query()
		query.Del("mount")
		r.URL.RawQuery = query.Encode()
	}
	return nil
}

// checkLayers returns store.ErrUnknownBlob if one of a manifest's layers is gone.
func (g *Gate) checkLayers(ctx context.Context, repository string, put *putManifest) error {
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(maxLookups)
	for _, blob := range put.Blobs {
		if blob.External {
			continue
		}
		lookups.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			err := g.findLayer(ctx, repository, blob.Digest)
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%w: %w", store.ErrUnknownBlob, err)
			}
			return err
		})
	}
	return lookups.Wait()
}

// correctAnswer withdraws the offer of a layer that is gone, and stores a manifest that the registry accepted without
// storing it.
func (g *Gate) correctAnswer(ctx context.Context, response *http.Response, req request, put *putManifest) error {
	switch {
	case g.cacheIsOff:
	case req.route == routeBlob && req.method == http.MethodHead && offersBlob(response):
		// If the store cannot be read, the answer stands, because the manifest's own check comes later.
		ctx, cancel := context.WithTimeout(ctx, store.PullPatience)
		defer cancel()
		if g.lacks(ctx, g.findLayer(ctx, req.repository, req.digest)) {
			response.StatusCode, response.ContentLength = http.StatusNotFound, -1
			response.Header = http.Header{"Docker-Distribution-Api-Version": {"registry/2.0"}}
		}
	case put != nil && response.StatusCode == http.StatusCreated && response.Header.Get(digestHeader) == string(put.digest):
		// The tag already points at the manifest, so this goes on even if the client hangs up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.WritePatience)
		defer cancel()
		_, err := g.store.Stat(ctx, layout.BlobData(put.digest))
		if errors.Is(err, fs.ErrNotExist) {
			err = g.store.WriteFile(ctx, layout.BlobData(put.digest), put.payload)
		}
		if err != nil {
			return fmt.Errorf("%w: storing manifest %s: %w", store.ErrUnclaimed, put.digest, err)
		}
	}
	return nil
}
