package registry

import (
	"os"
	"strings"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// condemnedFile lists the blobs that a collection found to be garbage and has not yet removed. Links go
// before blobs, so without it, what a killed run leaves would look like the store of a database.
const condemnedFile = claim.Dir + "/condemned"

// noteCondemned writes the list, or removes it if it is empty. It cannot on a full volume, which must be
// collected all the same: then the next run may at worst ask for consent.
func (c *collection) noteCondemned() {
	var list []byte
	for _, n := range c.graph.Blobs {
		if isCondemned(n) {
			list = append(append(list, shortDigest(n)...), '\n')
		}
	}
	if len(list) == 0 {
		_ = os.Remove(c.root.Path(condemnedFile))
		return
	}
	_ = claim.WriteUnsynced(c.root.Path(condemnedFile), list)
}

// isCondemned also holds for an ordinary blob that outlives its links, because it is recent itself.
func isCondemned(n *graph.Node) bool {
	return n.Garbage() || n.Cause == causeCanceled || !n.Gone && n.By == nil && n.Origin == graph.Ordinary
}

// readCondemned takes a list that cannot be read for an empty one, which vouches for nothing.
func (c *collection) readCondemned() map[string]bool {
	list, _ := os.ReadFile(c.root.Path(condemnedFile))
	condemned := map[string]bool{}
	for short := range strings.FieldsSeq(string(list)) {
		condemned[short] = true
	}
	return condemned
}

// shortDigest is enough to tell blobs apart, and keeps the list small.
func shortDigest(n *graph.Node) string { return n.Digest().Hex()[:16] }
