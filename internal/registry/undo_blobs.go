package registry

import (
	"context"
	"errors"
	"io/fs"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// This file examines the blobs that are set aside. It tells one that is gone from one that the store could not show.

// sizeOfLost is the size that measure gives a blob which is gone.
const sizeOfLost = -1

// measure returns the size of each blob, and warns of those that are gone. It passes any other failure to unknown, and
// stops if that returns an error.
func (u *undoing) measure(ctx context.Context, survey store.Survey, blobs []layout.Digest,
	unknown func(layout.Digest, error) error) ([]int64, error) {
	const lostBlob = "something deleted this blob while it was set aside, so the images that need it cannot be put back"
	sizes := make([]int64, len(blobs))
	return sizes, u.inParallel(ctx, u.store, "checking blobs", len(blobs), func(i int) error {
		size, err := survey.BlobSize(ctx, blobs[i])
		switch {
		case isLost(err):
			sizes[i] = sizeOfLost
			u.Warn(layout.BlobData(blobs[i]), lostBlob)
		case err != nil:
			return unknown(blobs[i], err)
		default:
			sizes[i] = size
		}
		return nil
	})
}

// setAsideManifest is a manifest whose blob was set aside.
type setAsideManifest struct {
	manifest.Manifest
	// lost is set if the blob is gone. opaque is set if its content is not understood, and so could refer to anything.
	lost, opaque bool
}

// readSetAside returns an error only if the store failed to answer, which says nothing about the manifest.
func readSetAside(ctx context.Context, s store.Reader, d layout.Digest) (setAsideManifest, error) {
	source := &watchedSource{Source: s}
	m, err := manifest.Read(ctx, source, d)
	switch {
	case isLost(source.err):
		return setAsideManifest{lost: true}, nil
	case source.err != nil && !errors.Is(source.err, layout.ErrTooLarge):
		return setAsideManifest{}, source.err
	}
	return setAsideManifest{Manifest: m, opaque: err != nil}, nil
}

// isLost reports whether an error proves that a blob's data is gone.
func isLost(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, layout.ErrNotRegular)
}

// watchedSource remembers the store's error, so that it can be told from an error in the content.
type watchedSource struct {
	manifest.Source
	err error
}

func (w *watchedSource) ReadFile(ctx context.Context, name string, limit int64) (content []byte, err error) {
	content, w.err = w.Source.ReadFile(ctx, name, limit)
	return content, w.err
}
