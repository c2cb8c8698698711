package objectstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// This file restores tags on a server that has no conditional writes. The undo keeps pushes away from the tags as a
// collector would: it writes a notice, and then reads the gates' claims. undo.pml is a model of that.

const (
	undoNotice = "restoring"
	// undoAdmission is how long after its notice the bucket admits the write of a tag. It is short because such a notice
	// also holds up HEADs of the tag, so the undo that follows a killed one must be able to delete it.
	undoAdmission = 30 * time.Second
	// exclusiveBatch is how many tags one notice holds. They are all written at once, well within undoAdmission.
	exclusiveBatch = 100
)

var errBeingPushed = errors.New("a client is pushing this tag")

// putTagsExclusively writes missing tags without conditions.
func (s *Store) putTagsExclusively(ctx context.Context, batch []*tagWrite) (err error) {
	names := make([]id, len(batch))
	for i, w := range batch {
		names[i] = idOf(w.Repo.Tag(w.Name))
	}
	notice, p := newKey(noticesDir, undoNotice), s.newPermit(undoAdmission)
	// A cancellation does not interrupt the writes, because the notice would have to stay if their outcome were unknown.
	steady := context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, s.endUndoNotice(steady, notice, p)) }()
	if err := s.WriteFile(steady, notice, encode(names, noticeLife, history{})); err != nil {
		return err
	}
	claimed, err := s.outwaitGates(ctx, names)
	if err != nil {
		return err
	}
	err = eachWrite(ctx, batch, func(w *tagWrite) (err error) {
		w.earlier, err = s.historyOf(ctx, w.Tag)
		return err
	})
	if err != nil {
		return err
	}
	missing, err := s.stillMissing(ctx, batch)
	if err != nil || len(missing) == 0 {
		return err
	}
	for _, w := range missing {
		// The registry writes a tag's history before its link, so a push that has outlasted the wait shows there.
		if dir := w.Repo.Tag(w.Name); claimed[idOf(dir)] && len(w.earlier) > 0 {
			return fmt.Errorf("%s: %w", s.Path(dir), errBeingPushed)
		}
	}
	if err := s.announceRanks(ctx, missing); err != nil {
		return err
	}
	return eachWrite(ctx, missing, func(w *tagWrite) error {
		if err := s.putLink(steady, w.Repo.Current(w.Name), w.Digest, driver.Conditions{Permit: p}); err != nil {
			return err
		}
		yielded, err := s.yieldToPush(steady, w, p)
		if err != nil {
			return err
		}
		return s.finishTag(ctx, w, yielded)
	})
}

// yieldToPush gives a tag to a push that has appeared in its history since it was listed, and reports whether there was one.
// Such a push began before the notice and was very slow, or did not go through a gate.
func (s *Store) yieldToPush(ctx context.Context, w *tagWrite, p *driver.Permit) (bool, error) {
	entries, err := s.historyOf(ctx, w.Tag)
	entries = slices.DeleteFunc(entries, func(o object) bool {
		return slices.ContainsFunc(w.earlier, func(e object) bool { return e.name == o.name && e.modified.Equal(o.modified) })
	})
	if err != nil || len(entries) == 0 {
		return false, err
	}
	latest := slices.MaxFunc(entries, func(a, b object) int { return a.modified.Compare(b.modified) })
	pushed, _, _ := layout.ParseLinkName(strings.TrimPrefix(latest.name, w.Repo.Tag(w.Name)+"/index/"))
	return true, s.putLink(ctx, w.Repo.Current(w.Name), pushed, driver.Conditions{Permit: p})
}

// historyOf returns the entries of a tag's history, except that of the image which is being restored.
func (c *client) historyOf(ctx context.Context, tag store.Tag) (entries []object, err error) {
	index := tag.Repo.Tag(tag.Name) + "/index"
	err = c.walk(ctx, index, func(o object) error {
		if d, file, ok := layout.ParseLinkName(o.name[len(index)+1:]); ok && file == layout.Link && d != tag.Digest {
			entries = append(entries, o)
		}
		return nil
	})
	return entries, err
}

// outwaitGates waits until the claims that gates now have on some names have run out, and returns the names that had any.
// It does not wait for later ones, because clients that keep asking for a missing tag keep it claimed for ever.
func (s *Store) outwaitGates(ctx context.Context, names []id) (claimed map[id]bool, err error) {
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
	if err != nil {
		return nil, err
	}
	var longest time.Duration
	claimed = map[id]bool{}
	for _, name := range names {
		// LastModified has whole seconds, and the clock may be a second ahead.
		left := time.Unix(0, s.gateClaims.uses[name].claimed).Add(2 * time.Second).Sub(s.now())
		claimed[name], longest = left > 0, max(longest, left)
	}
	return claimed, sleep.For(ctx, min(longest, lifetime+2*time.Second))
}

// endUndoNotice deletes a notice once no write can land under it any more.
func (s *Store) endUndoNotice(ctx context.Context, notice string, p *driver.Permit) error {
	if p.Unclear.Load() {
		_ = sleep.For(ctx, p.Signed.Add(undoAdmission+lifetime).Sub(s.now())) // ctx is never canceled.
	}
	return s.Delete(ctx, notice)
}

// endKilledUndo deletes the notices that a killed undo has left.
func (s *Store) endKilledUndo(ctx context.Context, observer graph.Observer) error {
	listing, err := s.listDir(ctx, noticesDir)
	for _, o := range listing.objects {
		if err != nil || !strings.HasPrefix(o.name, noticesDir+"/"+undoNotice+"-") {
			continue
		}
		void := o.modified.Add(undoAdmission + lifetime)
		if void.After(s.now()) {
			announceWait(observer, void, "a killed undo's writes")
		}
		if err = sleep.For(ctx, void.Sub(s.now())); err == nil {
			err = s.Delete(ctx, o.name)
		}
	}
	return err
}
