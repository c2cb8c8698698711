package gate

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"os"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// claimCanonical serves an upload that is committed by another digest than its SHA-256. The registry
// stores it under the SHA-256 all the same, and relies on any copy that it finds there. So the gate
// hashes the upload too, and claims that copy before the registry has the last byte.
func claimCanonical(ctx context.Context, c claims, req request, r *http.Request) error {
	repo := c.root.Resolve(req.repository)
	sum := sha256.New()
	received, err := os.Open(c.root.Path(repo.Upload(req.upload) + "/" + layout.Data))
	if err == nil {
		// Closing the file ends the work, which can take minutes, as soon as the client has gone.
		stop := context.AfterFunc(r.Context(), func() { _ = received.Close() })
		_, err = io.Copy(sum, received)
		if stop() {
			err = errors.Join(err, received.Close())
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	finish := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writePatience)
		defer cancel()
		c.link(ctx, repo.Layer, layout.FromSum(sum.Sum(nil)))
		return c.err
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
			return 0, err
		}
		b.finish = nil
	}
	return n, err
}
