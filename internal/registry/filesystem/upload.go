package filesystem

import (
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
	n := r.repo.NewUpload(id)
	n.State = graph.Hollow
	if n.Used, err = d.mtime(); err != nil || !layout.IsUpload(id) {
		r.clutter(d.path)
		return nil
	}
	r.readUploadDir(n, d, d.path)
	return n
}

// readUploadDir adds the files below d to the upload n, whose own directory is top.
func (r *repositoryScanner) readUploadDir(n *graph.Node, d dir, top string) {
	for _, name := range d.entries {
		path := d.path + "/" + name
		relative := path[len(top)+1:]
		if layout.UploadShape(strings.Split(relative, "/")) {
			if sub, err := r.open(d, name); err == nil {
				r.readUploadDir(n, sub, top)
				sub.close()
				n.AddPart(path)
			} else if !vanished(err) {
				r.clutter(path)
			}
			continue
		}
		stat, err := d.stat(name)
		switch {
		case vanished(err):
		case err != nil || !isRegular(&stat) || !layout.IsUploadFile(relative):
			r.clutter(path)
		default:
			n.State, n.Used = graph.Present, max(n.Used, stat.Mtim.Nano())
			n.AddPart(path)
			if name == layout.Data {
				n.SetSize(stat.Size)
			}
		}
	}
}
