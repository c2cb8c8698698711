package filesystem

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// Restore needs no claims, because Lock already keeps other collectors out.
func (s *Store) Restore(_ context.Context, j *journal.Journal, put func() error) error {
	if err := put(); err != nil {
		return err
	}
	for _, repo := range j.Repositories {
		// A restored manifest that is much newer than the tags directory would look as if it never had a tag.
		_ = unix.Utimes(s.Path(s.Resolve(repo.Name).Tags()), nil) // The repository may have no such directory.
	}
	return syncVolume(s.Path(layout.Repositories))
}

func (s *Store) PutLink(ctx context.Context, dir string, target layout.Digest) error {
	return s.exclusively(ctx, dir, func() error { return s.writeLink(dir, target) })
}

// PutTag checks and writes under the tag's lock, so that it cannot overwrite a push.
func (s *Store) PutTag(ctx context.Context, repo layout.Repository, tag journal.Tag) (existing layout.Digest, err error) {
	dir, current := repo.Tag(tag.Name), repo.Current(tag.Name)
	err = s.exclusively(ctx, dir, func() error {
		existing, _ = store.ReadLink(ctx, s, current)
		if existing != "" {
			return nil
		}
		if err := s.writeTag(repo, tag); err != nil {
			// The registry lists every directory as a tag, even one without a link.
			return errors.Join(err, s.unlinkAll(current, dir+"/index", dir))
		}
		return s.writeLink(repo.History(tag.Name, tag.Digest), tag.Digest)
	})
	return existing, err
}

// writeTag gives the tag its old times before its link appears. Otherwise an undo that is killed could leave a tag that
// the next retention ranks above newer ones.
func (s *Store) writeTag(repo layout.Repository, tag journal.Tag) error {
	dir, current := s.Path(repo.Tag(tag.Name)), s.Path(repo.Current(tag.Name))
	if err := errors.Join(claim.MkdirAll(current), claim.MkdirAll(dir+"/index")); err != nil {
		return err
	}
	if err := os.Chtimes(dir, tag.Used, tag.Used); err != nil {
		return err
	}
	if err := claim.WriteDated(current+"/"+layout.Link, []byte(tag.Digest), tag.Pushed); err != nil {
		return err
	}
	// A link that is much older than its directory looks like part of a copy, whose pulls are unknown.
	return os.Chtimes(current, tag.Pushed, tag.Pushed)
}

// writeLink leaves no empty directory if it fails, because that would read as a link that somebody deleted.
func (s *Store) writeLink(dir string, target layout.Digest) error {
	existed := s.has(dir)
	err := claim.MkdirAll(s.Path(dir))
	if err == nil {
		err = claim.WriteUnsynced(s.Path(dir+"/"+layout.Link), []byte(target))
	}
	if err != nil && !existed {
		return errors.Join(err, s.unlinkAll(dir))
	}
	return err
}

// exclusively waits until no request has claimed name, and then calls do under the exclusive lock.
func (s *Store) exclusively(ctx context.Context, name string, do func() error) error {
	for ctx.Err() == nil {
		if err := s.collector.Exclusively(name, do); !errors.Is(err, claim.ErrClaimed) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}
