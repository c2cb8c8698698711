package filesystem

import (
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

func (r *repositoryScanner) readUpload(uploads dir, id string) *graph.Node {
	d, err := r.open(uploads, id)
	if vanished(err) {
		return nil
	} else if err != nil {
		r.clutter(d.path)
		return nil
	}
	defer d.close()
	n := &graph.Node{Kind: graph.Upload, State: graph.Hollow, Name: id, Repo: r.repo, Extra: &graph.Extra{}}
	if n.Used, err = d.mtime(); err != nil || !layout.IsUpload(id) {
		r.clutter(d.path)
		return nil
	}
	r.readUploadDir(n, d, 0)
	return n
}

// readUploadDir adds an upload's files to n. The registry writes only data, startedat and hashstates/ALGORITHM/OFFSET.
func (r *repositoryScanner) readUploadDir(n *graph.Node, d dir, depth int) {
	for _, name := range d.entries {
		path := d.path + "/" + name
		if depth == 0 && name == "hashstates" || depth == 1 && layout.IsAlgorithm(name) {
			if sub, err := r.open(d, name); err == nil {
				r.readUploadDir(n, sub, depth+1)
				sub.close()
				n.Parts = append(n.Parts, path)
			} else if !vanished(err) {
				r.clutter(path)
			}
			continue
		}
		switch stat, err := d.stat(name); {
		case vanished(err):
		case err != nil || !isRegular(&stat) || !isUploadFile(name, depth):
			r.clutter(path)
		default:
			n.State, n.Parts, n.Used = graph.Present, append(n.Parts, path), max(n.Used, stat.Mtim.Nano())
			if name == layout.Data {
				n.Size = stat.Size
			}
		}
	}
}

func isUploadFile(name string, depth int) bool {
	base, _, _ := strings.Cut(name, ".")
	if name != base && !layout.IsTemporary(name, base) {
		return false
	}
	_, err := strconv.ParseUint(base, 10, 64)
	return depth == 0 && (base == layout.Data || base == "startedat") || depth == 2 && err == nil
}
