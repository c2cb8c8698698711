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

// claimCanonical protects an upload that the client commits under a digest other than SHA-256. The registry still
// stores it under its SHA-256, and relies on any blob that it already has there. So the gate hashes the upload too, and
// claims that blob before the registry receives the last byte.
func (g *Gate) claimCanonical(claim store.Claim, use store.Use, r *http.Request) error {
	sum := sha256.New()
	err := g.store.Copy(r.Context(), sum, use.Repo.Upload(use.Upload)+"/"+layout.Data)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	finish := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), store.WritePatience)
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

// hashedBody hashes a request's body, and calls finish before it returns the last bytes.
type hashedBody struct {
	io.ReadCloser
	sum    hash.Hash
	left   int64 // left is negative if the length is not known.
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
