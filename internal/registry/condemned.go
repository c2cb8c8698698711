package registry

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"strings"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// condemnedFile lists the blobs that a collection has found to be garbage but has not removed yet. Links are removed
// before blobs, so a killed run leaves blobs that no tag accounts for. Without this list, the next run would mistake
// the store for that of a registry with a database, and refuse it.
const condemnedFile = claim.Dir + "/condemned"

// noteCondemned writes the list, or deletes it if it is empty. Errors are ignored because a full volume must still be
// collected. At worst, the next run then asks for --allow-mostly-untagged.
func (p *plan) noteCondemned(ctx context.Context, w store.Writer) {
	count := 0
	for _, n := range p.graph.Blobs {
		if isCondemned(n) {
			count++
		}
	}
	if count == 0 {
		p.noCondemnedFile = p.noCondemnedFile || w.Delete(ctx, condemnedFile) == nil
		return
	}
	list := make([]byte, 0, count*(shortLength+1))
	for _, n := range p.graph.Blobs {
		if isCondemned(n) {
			list = append(append(list, shortDigest(n)...), '\n')
		}
	}
	p.noCondemnedFile = false
	_ = w.WriteUnsynced(ctx, condemnedFile, list)
}

// isCondemned reports whether a blob belongs on the list. That includes ordinary garbage that has lost its links, and
// is only kept because the blob itself was used recently.
func isCondemned(n *graph.Node) bool {
	return n.Garbage() || n.Cause == causeCanceled || !n.Gone && !n.KeptByAnother() && n.Origin() == graph.Ordinary
}

// readCondemned treats an unreadable list as empty, which can only make the run more cautious.
func (p *plan) readCondemned(ctx context.Context, s store.Reader) map[string]bool {
	list, err := s.ReadFile(ctx, condemnedFile, math.MaxInt64)
	p.noCondemnedFile = errors.Is(err, fs.ErrNotExist)
	condemned := map[string]bool{}
	for short := range strings.FieldsSeq(string(list)) {
		condemned[short] = true
	}
	return condemned
}

// shortLength is how many digits of a digest are enough to tell blobs apart, and keep the list small.
const shortLength = 16

func shortDigest(n *graph.Node) string { return n.Digest().Hex()[:shortLength] }
