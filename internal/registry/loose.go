package registry

import (
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
)

// holders counts, for each blob, the open undo windows that keep it in the store. It is built once, and giveWay keeps
// it up to date.
func (p *plan) holders() map[*graph.Node]int {
	if p.held == nil {
		p.held = map[*graph.Node]int{}
		p.hold(p.aside.open...)
	}
	return p.held
}

// hold counts these journals among the holders of their blobs.
func (p *plan) hold(journals ...*journal.Journal) {
	for _, j := range journals {
		for _, blob := range p.blobsOf(j) {
			p.held[blob]++
		}
	}
}

// wouldFree reports whether a node's bytes count as freed once nothing needs it and no undo window holds it. It foresees
// the last steps of mark, which keep blobs for reasons of their own. The age of a blob that is held says nothing,
// because a request for it makes it look recent.
func (p *plan) wouldFree(n *graph.Node) bool {
	switch {
	case n.State != graph.Present:
		return false
	case !isBlob(n):
		return true
	case p.graph.Blind != "" || p.aside.unreadable != "":
		return false
	}
	return p.holders()[n] > 0 || n.Used < p.cutoff().UnixNano()
}

// gain returns how many bytes count as freed if nothing needs a node.
func (p *plan) gain(n *graph.Node) int64 {
	if !p.wouldFree(n) {
		return 0
	}
	return n.Size()
}

// isLoose reports whether a blob would be freed, and nothing in any repository needs it.
func (p *plan) isLoose(blob *graph.Node) bool { return !blob.HasRepo() && p.wouldFree(blob) }

// looseBytes returns how many bytes the ended undo windows will free, and how many the open ones hold back.
func (p *plan) looseBytes() (purged, held int64) {
	holders := p.holders()
	for _, blob := range p.graph.Blobs {
		switch {
		case !blob.Garbage() || !p.isLoose(blob):
		case holders[blob] > 0:
			held += blob.Size()
		case p.aside.purge[blob]:
			purged += blob.Size()
		}
	}
	return purged, held
}
