package objectstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// This file restores a tag on a server that has no conditional writes. The undo keeps pushes away from the tag as a
// collector would: it writes a notice, and then reads the gates' claims. undo.pml is a model of that.

const (
	undoNotice = "restoring"
	// undoAdmission is how long after its notice the bucket admits the write of a tag. It is short because such a notice
	// also holds up HEADs of the tag, so the undo that follows a killed one must be able to delete it.
	undoAdmission = 30 * time.Second
)

var errBeingPushed = errors.New("a client is pushing this tag")

// putTagExclusively is PutTag without conditions.
func (s *Store) putTagExclusively(ctx context.Context, repo layout.Repository, tag journal.Tag,
	began time.Time) (_ layout.Digest, err error) {
	dir, notice, p := repo.Tag(tag.Name), newKey(noticesDir, undoNotice), s.newPermit(undoAdmission)
	// A cancellation does not interrupt the writes, because the notice would have to stay if their outcome were unknown.
	steady := context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, s.endUndoNotice(steady, notice, p)) }()
	if err := s.WriteFile(steady, notice, encode([]id{idOf(dir)}, noticeLife, history{})); err != nil {
		return "", err
	}
	claimed, err := s.outwaitGates(ctx, idOf(dir))
	if err != nil {
		return "", err
	}
	earlier, err := s.historyOf(ctx, repo, tag)
	if err != nil {
		return "", err
	}
	if existing, _, err := s.readLink(ctx, repo.Current(tag.Name)); !isMissingOrDamaged(err) {
		return existing, err
	}
	// The registry writes a tag's history before its link, so a push that has outlasted the wait shows there.
	if claimed && len(earlier) > 0 {
		return "", fmt.Errorf("%s: %w", s.Path(dir), errBeingPushed)
	}
	if err := s.announceRank(ctx, repo, tag, began); err != nil {
		return "", err
	}
	if err := s.putLink(steady, repo.Current(tag.Name), tag.Digest, driver.Conditions{Permit: p}); err != nil {
		return "", err
	}
	return s.yieldToPush(steady, repo, tag, earlier, p)
}

// yieldToPush gives a tag to a push that has appeared in its history since it was listed, and returns that push's digest.
// Such a push began before the notice and was very slow, or did not go through a gate.
func (s *Store) yieldToPush(ctx context.Context, repo layout.Repository, tag journal.Tag, earlier []object,
	p *driver.Permit) (layout.Digest, error) {
	entries, err := s.historyOf(ctx, repo, tag)
	entries = slices.DeleteFunc(entries, func(o object) bool {
		return slices.ContainsFunc(earlier, func(e object) bool { return e.name == o.name && e.modified.Equal(o.modified) })
	})
	if err != nil || len(entries) == 0 {
		return "", err
	}
	latest := slices.MaxFunc(entries, func(a, b object) int { return a.modified.Compare(b.modified) })
	pushed, _, _ := parseLink(strings.TrimPrefix(latest.name, repo.Tag(tag.Name)+"/index/"))
	return pushed, s.putLink(ctx, repo.Current(tag.Name), pushed, driver.Conditions{Permit: p})
}

// historyOf returns the entries of a tag's history, except that of the image which is being restored.
func (c *client) historyOf(ctx context.Context, repo layout.Repository, tag journal.Tag) (entries []object, err error) {
	index := repo.Tag(tag.Name) + "/index"
	err = c.walk(ctx, index, func(o object) error {
		if d, file, ok := parseLink(o.name[len(index)+1:]); ok && file == layout.Link && d != tag.Digest {
			entries = append(entries, o)
		}
		return nil
	})
	return entries, err
}

// outwaitGates waits until the claims that gates now have on a name have run out, and reports whether there were any. It
// does not wait for later ones, because clients that keep asking for a missing tag keep it claimed for ever.
func (s *Store) outwaitGates(ctx context.Context, name id) (claimed bool, err error) {
	err = s.listPages(ctx, claimsDir+"/"+gateClaim+"-", true, func(p page) error {
		for _, o := range p.objects {
			if s.gateClaims.read[o.name] || o.modified.Add(lifetime+2*time.Second).Before(s.now()) {
				continue
			}
			content, err := s.ReadFile(ctx, o.name, math.MaxInt64)
			if err != nil {
				return err
			}
			if s.gateClaims.read[o.name] = true; s.gateClaims.decode(content, o.modified) != nil {
				return unreadableClaim{s.Path(o.name)}
			}
		}
		return nil
	})
	// LastModified has whole seconds, and the clock may be a second ahead.
	left := time.Unix(0, s.gateClaims.uses[name].claimed).Add(2 * time.Second).Sub(s.now())
	if err != nil || left <= 0 {
		return false, err
	}
	return true, sleep.For(ctx, min(left, lifetime+2*time.Second))
}

// endUndoNotice deletes a notice once no write can land under it any more.
func (s *Store) endUndoNotice(ctx context.Context, notice string, p *driver.Permit) error {
	if p.Unclear.Load() {
		_ = sleep.For(ctx, p.Signed.Add(undoAdmission+lifetime).Sub(s.now())) // ctx is never canceled.
	}
	return s.Delete(ctx, notice)
}

// endKilledUndo deletes the notices that a killed undo has left.
func (s *Store) endKilledUndo(ctx context.Context) error {
	listing, err := s.listDir(ctx, noticesDir)
	for _, o := range listing.objects {
		if err != nil || !strings.HasPrefix(o.name, noticesDir+"/"+undoNotice+"-") {
			continue
		}
		if err = sleep.For(ctx, o.modified.Add(undoAdmission+lifetime).Sub(s.now())); err == nil {
			err = s.Delete(ctx, o.name)
		}
	}
	return err
}
