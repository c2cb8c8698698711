package registry

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

var errTagExists = errors.New("the tag exists")

// putLink reports whether the link had to be made.
func (u *undoing) putLink(ctx context.Context, dir string, target layout.Digest) (made bool, err error) {
	if _, err := u.root.ReadLink(dir); err == nil || u.done[dir] != "" {
		return false, ctx.Err()
	}
	u.done[dir] = target
	return true, u.exclusively(ctx, dir, func() error { return u.writeLink(dir, target) })
}

// putTag looks and writes under the tag's lock, so that it cannot overwrite a push.
func (u *undoing) putTag(ctx context.Context, repo layout.Repository, tag journal.Tag) (current layout.Digest, err error) {
	dir, link := repo.Tag(tag.Name), repo.Current(tag.Name)
	look := func() error {
		if current = u.done[dir]; current == "" {
			current, _ = u.root.ReadLink(link)
		}
		if current != "" {
			return errTagExists
		}
		return nil
	}
	if err := look(); err != nil {
		return current, err
	}
	err = u.exclusively(ctx, dir, func() error {
		if err := look(); err != nil {
			return err
		}
		if err := u.writeLink(link, tag.Digest); err != nil {
			return err
		}
		err := u.writeLink(repo.History(tag.Name, tag.Digest), tag.Digest)
		// With today's times the tag would outrank newer ones at the next retention.
		return errors.Join(err, os.Chtimes(u.root.Path(link+"/"+layout.Link), tag.Pushed, tag.Pushed),
			os.Chtimes(u.root.Path(dir), tag.Used, tag.Used))
	})
	if err == nil {
		u.done[dir] = tag.Digest
	}
	return current, err
}

func (u *undoing) writeLink(dir string, target layout.Digest) error {
	if err := claim.MkdirAll(u.root.Path(dir)); err != nil {
		return err
	}
	return claim.WriteUnsynced(u.root.Path(dir+"/"+layout.Link), []byte(target))
}

// exclusively waits out the requests that use a thing. A dry run does nothing.
func (u *undoing) exclusively(ctx context.Context, name string, do func() error) error {
	for !u.dryRun && ctx.Err() == nil {
		if err := u.collector.Exclusively(name, do); !errors.Is(err, claim.ErrClaimed) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}
