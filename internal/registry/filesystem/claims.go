package filesystem

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// OpenGate creates the root if its parent exists, because the registry creates it only with the first push.
func (s *Store) OpenGate(log zerolog.Logger) (store.Gate, error) {
	dir := filepath.Clean(string(s.rootDir))
	if _, err := os.Stat(filepath.Dir(dir)); err == nil {
		if err := claim.MkdirAll(dir); err != nil {
			return nil, err
		}
	}
	if err := s.openTable(); err != nil {
		return nil, err
	}
	if err := s.table.AnnounceGate(); err != nil {
		log.Warn().Err(err).Msg("cannot lock the registry's root, so collections will not see that this gate is running")
	}
	if err := s.table.Prepare(); err != nil {
		log.Warn().Err(err).Msg("cannot create the lock file .drydock/claims; writes are refused until that succeeds")
	}
	return s, nil
}

func (s *Store) LocalSize(d layout.Digest) int64 {
	info, _ := s.Stat(context.Background(), layout.BlobData(d)) // The size is 0 after an error.
	return info.Size
}

func (s *Store) Begin() store.Claim { return &requestClaim{Claim: s.table.Begin(), root: s.rootDir} }

// requestClaim implements store.Claim with file locks.
type requestClaim struct {
	*claim.Claim
	root rootDir
	// stamp is what Confirm sets, if anything, and stampErr is why that failed.
	stamp    string
	stampErr error
}

// Confirm also tells a pull apart from the loss of a tag, since both renew the manifest's mtime.
func (r *requestClaim) Confirm() {
	r.Claim.Confirm()
	if r.stamp != "" {
		r.stampErr = r.root.setStamp(r.stamp)
	}
}

// Release also reports a stamp that could not be set.
func (r *requestClaim) Release() error { return errors.Join(r.Claim.Release(), r.stampErr) }

// Guard has nothing to add, because a lock is held from Add until Release and never expires.
func (*requestClaim) Guard(transport http.RoundTripper) http.RoundTripper { return transport }

func (r *requestClaim) Add(ctx context.Context, use store.Use) error {
	c := claimer{root: r.root, claim: r.Claim, writes: use.Writes}
	if use.Writes {
		c.repository(ctx, use.Name, use.Repo)
	}
	if use.Upload != "" {
		c.add(ctx, use.Repo.Upload(use.Upload))
	}
	if use.Tag != "" {
		// Retention ranks tags by their mtimes, so not even a write touches one before the registry has accepted it.
		c.reserve(ctx, use.Repo.Tag(use.Tag))
		if current, err := store.ReadLink(ctx, c.root, use.Repo.Current(use.Tag)); err == nil {
			c.link(ctx, use.Repo.Revision, current)
			if use.Writes {
				r.stamp = stamp.Untagged(use.Repo.Revision(current))
			}
		}
	}
	if use.Manifest != "" {
		r.stamp = stamp.Pulled(use.Repo.Revision(use.Manifest))
	}
	for _, link := range use.Links {
		c.link(ctx, link.Dir, link.Digest)
	}
	return c.err
}

// claimer claims one name after another, and remembers the first failure.
type claimer struct {
	root   rootDir
	claim  *claim.Claim
	writes bool
	err    error
}

// add claims names. A write marks them as used at once, because the registry may finish it after the gate has
// died. A read marks them only when the registry accepts it, which is still before the client gets the answer.
func (c *claimer) add(ctx context.Context, names ...string) {
	if !c.writes {
		c.reserve(ctx, names...)
	} else if c.err == nil {
		c.err = c.claim.Add(ctx, names...)
	}
}

// reserve continues after a failure, because the read is forwarded anyway and its use must still be recorded.
func (c *claimer) reserve(ctx context.Context, names ...string) {
	for _, name := range names {
		c.err = cmp.Or(c.err, c.claim.Reserve(ctx, name))
	}
}

// maxAbsentParents keeps an invented name with hundreds of slashes from taking hundreds of locks.
const maxAbsentParents = 16

// repository claims a repository's directory and holds its parents. A parent may itself be an empty repository,
// which a collector could otherwise remove while the registry creates a directory in it.
func (c *claimer) repository(ctx context.Context, name string, repo layout.Repository) {
	c.add(ctx, string(repo))
	for name = path.Dir(name); name != "." && c.err == nil; name = path.Dir(name) {
		if strings.Count(name, "/") < maxAbsentParents || c.root.isDir(string(layout.Named(name))) {
			c.err = c.claim.Hold(ctx, string(c.root.Resolve(name)))
		}
	}
}

// link claims a link and its blob. Only the link says under which digest the blob is stored, so it is read once it
// is claimed and can no longer be removed.
func (c *claimer) link(ctx context.Context, dir func(layout.Digest) string, d layout.Digest) {
	if c.err != nil && c.writes {
		return
	}
	c.add(ctx, dir(d), layout.Blob(d))
	target, err := store.ReadLink(ctx, c.root, dir(d))
	if err == nil && target != d {
		c.add(ctx, dir(target), layout.Blob(target))
	}
}
