package filesystem

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// Restore needs no claims, because Lock already keeps other collectors out.
func (s *Store) Restore(_ context.Context, j *journal.Journal, observer graph.Observer, put func() error) error {
	if err := put(); err != nil {
		return err
	}
	for _, repo := range j.Repositories {
		// A restored manifest that is much newer than the tags directory would look as if it never had a tag.
		_ = unix.Utimes(s.Path(s.Resolve(repo.Name).Tags()), nil) // The repository may have no such directory.
	}
	observer.Begin("waiting for the disk", 0)
	return syncVolume(s.Path(layout.Repositories))
}

func (s *Store) PutLink(ctx context.Context, dir string, target layout.Digest) error {
	return s.exclusively(ctx, dir, func() error { return s.writeLink(dir, target) })
}

// PutTags takes no lock for a tag that exists, because requests may hold such a tag without a pause.
func (s *Store) PutTags(ctx context.Context, tags []store.Tag, done func(i int, existing layout.Digest)) error {
	return parallel.Try(ctx, len(tags), s.Parallelism(), func(i int) error {
		repo, tag := tags[i].Repo, tags[i].Tag
		existing, err := store.ReadLink(ctx, s, repo.Current(tag.Name))
		if err != nil {
			existing, err = s.putTag(ctx, repo, tag)
		}
		if err == nil {
			done(i, existing)
		}
		return err
	})
}

// putTag checks and writes under the tag's lock, so that it cannot overwrite a push.
func (s *Store) putTag(ctx context.Context, repo layout.Repository, tag journal.Tag) (existing layout.Digest, err error) {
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
	if err := errors.Join(makeOwnDir(dir), claim.MkdirAll(current), claim.MkdirAll(dir+"/index")); err != nil {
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
	err := makeOwnDir(s.Path(dir))
	if err == nil {
		err = claim.WriteUnsynced(s.Path(dir+"/"+layout.Link), []byte(target))
	}
	if err != nil && !existed {
		return errors.Join(err, s.unlinkAll(dir))
	}
	return err
}

// sharedDirs is held while directories are made that several goroutines write in. A new directory gets its parent's owner a
// moment after it appears, and whatever is made in it before then would belong to this process's user instead.
var sharedDirs sync.Mutex

// makeOwnDir makes a directory that only the caller writes in, and the shared ones above it.
func makeOwnDir(dir string) error {
	sharedDirs.Lock()
	err := claim.MkdirAll(filepath.Dir(dir))
	sharedDirs.Unlock()
	if err != nil {
		return err
	}
	return claim.MkdirAll(dir)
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
