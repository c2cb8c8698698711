package store

import (
	"context"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Survey answers questions about many blobs and links, where it can from listings that were made beforehand. An answer
// may therefore be as old as the Survey, but never rests on anything that an earlier run has remembered.
type Survey interface {
	// BlobSize fails as Stat does. It reports a blob as missing only after it has asked for the blob by name.
	BlobSize(ctx context.Context, d layout.Digest) (int64, error)
	// ReadLink returns the digest in a directory's link file. That is cheapest if it is the likely one.
	ReadLink(ctx context.Context, dir string, likely layout.Digest) (layout.Digest, error)
}

// Questions says about how much a Survey will be asked, so that it lists only where that is cheaper than asking by name.
type Questions struct {
	Blobs int
	Links map[layout.Repository]int
}

// ByName is the Survey that lists nothing, and so gives the present state of each file.
type ByName struct{ Reader Reader }

func (b ByName) BlobSize(ctx context.Context, d layout.Digest) (int64, error) {
	info, err := b.Reader.Stat(ctx, layout.BlobData(d))
	return info.Size, err
}

func (b ByName) ReadLink(ctx context.Context, dir string, _ layout.Digest) (layout.Digest, error) {
	return ReadLink(ctx, b.Reader, dir)
}
