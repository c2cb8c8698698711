package filesystem

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// PutBlob takes no lock, because a push could only write the same bytes.
func (s *Store) PutBlob(_ context.Context, d layout.Digest, content io.Reader) error {
	if err := makeOwnDir(s.Path(layout.Blob(d))); err != nil {
		return err
	}
	return claim.WriteFrom(s.Path(layout.BlobData(d)), store.Verified(content, d))
}

func (s *Store) Quarantine(ctx context.Context, blobs []layout.Digest, observer graph.Observer) []error {
	failures := make([]error, len(blobs))
	for i, d := range blobs {
		failures[i] = s.quarantine(ctx, d)
		observer.Advance(0)
	}
	return failures
}

// quarantine reads the blob without a lock, because that can take minutes. Under the lock no push is writing it, so the file
// is then either the one that was read, or it stays.
func (s *Store) quarantine(ctx context.Context, d layout.Digest) error {
	data := s.Path(layout.BlobData(d))
	read, err := os.Lstat(data)
	if err != nil {
		return err
	}
	if !read.Mode().IsRegular() {
		return layout.ErrNotRegular
	}
	if err := store.Verify(ctx, s, data, d, io.Discard); !errors.Is(err, manifest.ErrCorrupt) {
		return cmp.Or(err, store.ErrNotDamaged)
	}
	if err := claim.MkdirAll(s.Path(quarantine.Dir)); err != nil {
		return err
	}
	return s.exclusively(ctx, layout.Blob(d), func() error {
		now, err := os.Lstat(data)
		if err != nil {
			return err
		}
		if !sameContent(read, now) {
			return store.ErrNotDamaged
		}
		return os.Rename(data, s.Path(quarantine.Path(d)))
	})
}

func sameContent(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
