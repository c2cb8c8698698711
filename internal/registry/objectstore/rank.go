package objectstore

import (
	"context"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// An object's time cannot be set, so a restored tag would look like the newest push. Its old times therefore go into a
// claim, before its link is written.

// restorationOf names the attempt to restore a tag with a given image. Its time is that of the push record that the
// attempt wrote. It needs no new kind of line, which would stop an older collector.
func restorationOf(tagDir string, image layout.Digest) id { return idOf(tagDir + "@" + string(image)) }

// announceRanks durably records the old times of tags that were missing, and are about to be written. A client's push since
// the attempt began has a later record, which takes precedence.
func (c *client) announceRanks(ctx context.Context, batch []*tagWrite) error {
	h := newHistory()
	for _, w := range batch {
		dir := w.Repo.Tag(w.Name)
		h.addPush(idOf(dir), push{w.began.UnixNano(), w.Pushed.UnixNano()})
		h.addUse(idOf(dir), use{accepted: w.Used.UnixNano()})
		h.addUse(restorationOf(dir, w.Digest), use{claimed: w.began.UnixNano()})
	}
	return c.WriteFile(ctx, newKey(claimsDir, undoClaim), encode(nil, 0, h))
}

// settleRank replaces the announcement with a record of the link as it now is, and returns that link. The old times must not
// apply to a push that came first. The record has the link's own time, so that it does not replace that of a later push.
func (s *Store) settleRank(ctx context.Context, w *tagWrite) (layout.Digest, error) {
	image, link, err := s.readLink(ctx, w.Repo.Current(w.Name))
	if err != nil {
		return "", err
	}
	written := max(link.modified.UnixNano(), w.began.UnixNano()+1)
	p := push{written, written}
	if image == w.Digest {
		p.rank = w.Pushed.UnixNano()
	}
	s.restorer.claimer.record(func(h history) { h.addPush(idOf(w.Repo.Tag(w.Name)), p) })
	return image, nil
}

// restoredAfter reports whether a tag's link comes from an undo that wrote p, and was killed before it could record
// when the link had landed.
func (h history) restoredAfter(tag *graph.Node, p push) bool {
	return p.written <= tag.Pushed() && tag.Pushed() < p.written+int64(noticeLife) &&
		h.uses[restorationOf(tag.Dir(), tag.Link())].claimed == p.written
}
