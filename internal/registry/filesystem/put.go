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

// PutLink implements store.Writer.
func (s *Store) PutLink(ctx context.Context, dir string, target layout.Digest) error {
	return s.exclusively(ctx, dir, func() error { return s.writeLink(dir, target) })
}

// PutTag checks and writes under the tag's lock, so that it cannot overwrite a push.
func (s *Store) PutTag(ctx context.Context, repo layout.Repository, tag journal.Tag) (existing layout.Digest, err error) {
	dir, link := repo.Tag(tag.Name), repo.Current(tag.Name)
	err = s.exclusively(ctx, dir, func() error {
		existing, _ = store.ReadLink(ctx, s, link)
		if existing != "" {
			return nil
		}
		if err := s.writeLink(link, tag.Digest); err != nil {
			return err
		}
		err := s.writeLink(repo.History(tag.Name, tag.Digest), tag.Digest)
		// The tag gets its old times back. Otherwise the next retention would rank it above newer tags.
		return errors.Join(err, os.Chtimes(s.Path(link+"/"+layout.Link), tag.Pushed, tag.Pushed), os.Chtimes(s.Path(dir), tag.Used, tag.Used))
	})
	return existing, err
}

func (s *Store) writeLink(dir string, target layout.Digest) error {
	if err := claim.MkdirAll(s.Path(dir)); err != nil {
		return err
	}
	return claim.WriteUnsynced(s.Path(dir+"/"+layout.Link), []byte(target))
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
