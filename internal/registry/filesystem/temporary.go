package filesystem

import (
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// readTemporaries examines every entry of d except the file named final. Distribution 3 writes that file under a
// temporary name first, and a crash leaves the temporary file behind. Such files become n's Parts, and the result is
// their latest mtime. Every other entry is passed to foreign.
func readTemporaries(n *graph.Node, d dir, final string, foreign func(path string)) (written int64) {
	for _, name := range d.entries {
		if name == final {
			continue
		}
		path := d.path + "/" + name
		stat, err := d.stat(name)
		switch {
		case vanished(err): // The registry has just renamed it.
		case err != nil || !isRegular(&stat) || !layout.IsTemporary(name, final):
			foreign(path)
		default:
			n.AddPart(path)
			written = max(written, stat.Mtim.Nano())
		}
	}
	return written
}
