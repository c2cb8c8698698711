package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// ErrNotDamaged means that a blob was not quarantined, because it is sound or has been replaced since it was read.
var ErrNotDamaged = errors.New("the blob is sound, or was replaced after it was read")

// Mender is the part of a Writer that changes the bytes of blobs.
type Mender interface {
	// PutBlob atomically and durably creates or replaces a blob. It changes nothing unless content can be read to its end, and
	// has the digest d. It is only called within Restore.
	PutBlob(ctx context.Context, d layout.Digest, content io.Reader) error
	// Quarantine moves the bytes of damaged blobs to their quarantine.Path, and returns the error of each blob that stays. It
	// reads each one itself, and moves only the very bytes that Verify found to be wrong. Claims delay it, but spare nothing.
	Quarantine(ctx context.Context, blobs []layout.Digest, observer graph.Observer) []error
}

// Verify copies a file to w, and returns manifest.ErrCorrupt only if all of it was read and it does not have the digest d.
func Verify(ctx context.Context, r Reader, name string, d layout.Digest, w io.Writer) error {
	h, read := d.NewHash(), new(byteCount)
	if err := r.Copy(ctx, io.MultiWriter(h, read, w), name); err != nil || d.Matches(h) {
		return err
	}
	return cmp.Or(checkLength(ctx, r, name, int64(*read)), manifest.ErrCorrupt)
}

// checkLength fails unless a file has as many bytes as were read. A proxy can end an answer early without an error, or
// decompress it.
func checkLength(ctx context.Context, r Reader, name string, read int64) error {
	info, err := r.Stat(ctx, name)
	if err == nil && info.Size != read {
		return fmt.Errorf("the file has %d bytes, but reading it gave %d", info.Size, read)
	}
	return err
}

// Whole is a Reader for those who act on wrong content. Its ReadFile costs a Stat, and fails unless it read the whole file.
type Whole struct{ Reader }

// ReadFile implements Reader.
func (w Whole) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	content, err := w.Reader.ReadFile(ctx, name, limit)
	if err != nil {
		return nil, err
	}
	return content, checkLength(ctx, w.Reader, name, int64(len(content)))
}

type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// Verified returns a reader that ends with manifest.ErrCorrupt instead of io.EOF, unless the content has the digest d.
func Verified(content io.Reader, d layout.Digest) io.Reader {
	return &verified{content: content, digest: d, hash: d.NewHash()}
}

type verified struct {
	content io.Reader
	digest  layout.Digest
	hash    hash.Hash
	// end is repeated, because io.CopyN drops an error that comes with the last bytes that it wants.
	end error
}

func (v *verified) Read(p []byte) (n int, _ error) {
	if v.end != nil {
		return 0, v.end
	}
	n, v.end = v.content.Read(p)
	v.hash.Write(p[:n])
	if errors.Is(v.end, io.EOF) && !v.digest.Matches(v.hash) {
		v.end = manifest.ErrCorrupt
	}
	return n, v.end
}
