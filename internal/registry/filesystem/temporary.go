package filesystem

import (
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// readTemporaries reads what a directory holds besides the file final. Distribution 3 writes that under a
// temporary name, which a crash leaves behind: such files become n's Parts, and the result is the latest of
// their mtimes. Anything else is passed to foreign.
func readTemporaries(n *graph.Node, d dir, final string, foreign func(path string)) (written int64) {
	for _, name := range d.entries {
		if name == final {
			continue
		}
		path := d.path + "/" + name
		switch stat, err := d.stat(name); {
		case vanished(err): // the registry has renamed it
		case err != nil || !isRegular(&stat) || !layout.IsTemporary(name, final):
			foreign(path)
		default:
			n.EnsureExtra().Parts = append(n.EnsureExtra().Parts, path)
			written = max(written, stat.Mtim.Nano())
		}
	}
	return written
}
