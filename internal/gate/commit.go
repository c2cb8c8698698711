package gate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net/http"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// claimCanonical serves an upload that is committed by another digest than its SHA-256. The registry
// stores it under the SHA-256 all the same, and relies on any copy that it finds there. So the gate
// hashes the upload too, and claims that copy before the registry has the last byte.
func (g *Gate) claimCanonical(claim store.Claim, use store.Use, r *http.Request) error {
	sum := sha256.New()
	err := g.store.Copy(r.Context(), sum, use.Repo.Upload(use.Upload)+"/"+layout.Data)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	finish := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), writePatience)
		defer cancel()
		use.Links = []store.Link{{Dir: use.Repo.Layer, Digest: layout.FromSum(sum.Sum(nil))}}
		return claim.Add(ctx, use)
	}
	if r.ContentLength == 0 {
		return finish()
	}
	r.Body = &hashedBody{ReadCloser: r.Body, sum: sum, left: r.ContentLength, finish: finish}
	return nil
}

// hashedBody calls finish before it gives out the end of the body.
type hashedBody struct {
	io.ReadCloser
	sum    hash.Hash
	left   int64 // negative if the length is not known
	finish func() error
}

func (b *hashedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.sum.Write(p[:n])
	b.left -= int64(n)
	if b.finish != nil && (b.left == 0 || errors.Is(err, io.EOF)) {
		if err := b.finish(); err != nil {
			return 0, fmt.Errorf("%w: %w", store.ErrUnclaimed, err)
		}
		b.finish = nil
	}
	return n, err
}
