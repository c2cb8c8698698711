package registry

import (
	"context"
	"math"
	"strings"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// condemnedFile lists the blobs that a collection found to be garbage and has not yet removed. Links go
// before blobs, so without it, what a killed run leaves would look like the store of a database.
const condemnedFile = claim.Dir + "/condemned"

// noteCondemned writes the list, or removes it if it is empty. It cannot on a full volume, which must be
// collected all the same: then the next run may at worst ask for consent.
func (p *plan) noteCondemned(ctx context.Context, w store.Writer) {
	var list []byte
	for _, n := range p.graph.Blobs {
		if isCondemned(n) {
			list = append(append(list, shortDigest(n)...), '\n')
		}
	}
	if len(list) == 0 {
		_ = w.Delete(ctx, condemnedFile)
		return
	}
	_ = w.WriteFile(ctx, condemnedFile, list)
}

// isCondemned also holds for an ordinary blob that outlives its links, because it is recent itself.
func isCondemned(n *graph.Node) bool {
	return n.Garbage() || n.Cause == causeCanceled || !n.Gone && n.By == nil && n.Origin == graph.Ordinary
}

// readCondemned takes a list that cannot be read for an empty one, which vouches for nothing.
func readCondemned(ctx context.Context, s store.Reader) map[string]bool {
	list, _ := s.ReadFile(ctx, condemnedFile, math.MaxInt64)
	condemned := map[string]bool{}
	for short := range strings.FieldsSeq(string(list)) {
		condemned[short] = true
	}
	return condemned
}

// shortDigest is enough to tell blobs apart, and keeps the list small.
func shortDigest(n *graph.Node) string { return n.Digest().Hex()[:16] }
