package objectstore

import (
	"context"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// An object's time cannot be set, so a restored tag would look like the newest push. Its old times therefore go into a
// claim, before its link is written.

// restorationOf names the attempt to restore a tag with a given image. Its time is that of the push record that the
// attempt wrote. It needs no new kind of line, which would stop an older collector.
func restorationOf(tagDir string, image layout.Digest) id { return idOf(tagDir + "@" + string(image)) }

// announceRank durably records the old times of a tag that was missing at a given time, and is about to be written.
// A client's push after that time has a later record, which takes precedence.
func (c *client) announceRank(ctx context.Context, repo layout.Repository, tag journal.Tag, missing time.Time) error {
	h, dir := newHistory(), repo.Tag(tag.Name)
	h.addPush(idOf(dir), push{missing.UnixNano(), tag.Pushed.UnixNano()})
	h.addUse(idOf(dir), use{accepted: tag.Used.UnixNano()})
	h.addUse(restorationOf(dir, tag.Digest), use{claimed: missing.UnixNano()})
	return c.WriteFile(ctx, newKey(claimsDir, undoClaim), encode(nil, 0, h))
}

// settleRank replaces the announcement with a record of the link as it now is. The old times must not apply to a push that
// came first. The record has the link's own time, so that it does not replace that of a later push.
func (s *Store) settleRank(ctx context.Context, repo layout.Repository, tag journal.Tag, missing time.Time) error {
	image, link, err := s.readLink(ctx, repo.Current(tag.Name))
	if err != nil {
		return err
	}
	written := max(link.modified.UnixNano(), missing.UnixNano()+1)
	p := push{written, written}
	if image == tag.Digest {
		p.rank = tag.Pushed.UnixNano()
	}
	s.restorer.claimer.record(func(h history) { h.addPush(idOf(repo.Tag(tag.Name)), p) })
	return nil
}

// restoredAfter reports whether a tag's link comes from an undo that wrote p, and was killed before it could record
// when the link had landed.
func (h history) restoredAfter(tag *graph.Node, p push) bool {
	return p.written <= tag.Pushed() && tag.Pushed() < p.written+int64(noticeLife) &&
		h.uses[restorationOf(tag.Dir(), tag.Link())].claimed == p.written
}
