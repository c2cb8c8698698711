package filesystem

import (
	"context"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// tagScanner reads one tag.
type tagScanner struct {
	*repositoryScanner
	tag     *graph.Node
	history []layout.Digest
	clean   bool
	// begun is set if the directory of the current link exists, and crashes counts the temporary files in it.
	begun   bool
	crashes int
	// crashed is the mtime of the latest temporary file that has no link beside it.
	crashed int64
}

func (r *repositoryScanner) readTag(tags dir, name string) *graph.Node {
	d, err := r.open(tags, name)
	if err == nil {
		defer d.close()
	}
	switch {
	case vanished(err):
		return nil
	case notDirectory(err) || !layout.IsTag(name) && (err != nil || !d.has("current")):
		r.clutter(d.path)
		return nil
	}
	t := &tagScanner{repositoryScanner: r, tag: r.repo.NewTag(name)}
	if err == nil {
		err = t.read(d)
	}
	r.JudgeTag(t.tag, d.path, err, !t.clean)
	t.tag.SetHistory(t.history)
	return t.tag
}

func (t *tagScanner) read(d dir) (err error) {
	t.clean = t.expect(d, "current", "index")
	if t.tag.Used, err = d.mtime(); err != nil {
		return err
	}
	if !t.onlyTags {
		t.inside(d, "index", t.readHistory)
	}
	if err = t.readCurrent(d, t.readCurrentDir); err != nil {
		t.root.Settle(d.path + "/current")
		err = t.readCurrent(d, func(dir) {})
	}
	if !vanished(err) {
		return err
	}
	if t.hadLink() {
		return graph.ErrNoLink
	}
	t.tag.State, t.tag.Used = graph.Hollow, max(t.tag.Used, t.crashed)
	return nil
}

// hadLink reports whether a tag that has no link may once have had one. A push finishes the tag's history entry before
// it begins the link. A crash leaves a temporary file of either, and a full disk leaves an empty file or directory.
func (t *tagScanner) hadLink() bool {
	if t.begun && t.crashes == 0 {
		return len(t.history) > 0
	}
	finished := 0
	for _, d := range t.history {
		info, err := t.root.Stat(context.Background(), t.repo.Dir.History(t.tag.Name(), d)+"/"+layout.Link)
		if !vanished(err) && (err != nil || info.Size > 0) {
			finished++
		}
	}
	return finished > t.crashes
}

// readCurrent calls list with the link's directory, and then reads the link.
func (t *tagScanner) readCurrent(d dir, list func(dir)) error {
	current, err := t.open(d, "current")
	if err != nil {
		return err
	}
	defer current.close()
	list(current)
	placed, _ := current.mtime() // This time only helps to recognize a copied store, so it may be missing.
	t.tag.SetPlaced(placed)
	link, err := current.readLink("")
	if link.linked {
		t.symlink(current.path + "/" + layout.Link)
	}
	t.tag.SetLink(link.target)
	t.tag.SetPushed(link.mtime)
	t.tag.Used = max(t.tag.Used, link.mtime)
	return err
}

func (t *tagScanner) readHistory(index dir) {
	for _, algorithm := range index.entries {
		if !layout.IsAlgorithm(algorithm) {
			t.stranger(index.path + "/" + algorithm)
			continue
		}
		t.inside(index, algorithm, func(entries dir) {
			for _, sum := range entries.entries {
				d, ok := layout.ParseDigest(algorithm + ":" + sum)
				if ok {
					t.history = append(t.history, d)
					t.inside(entries, sum, t.readLinkDir)
				} else {
					t.stranger(entries.path + "/" + sum)
				}
			}
		})
	}
}

func (t *tagScanner) inside(parent dir, name string, read func(dir)) {
	d, err := t.open(parent, name)
	if err != nil {
		if !vanished(err) {
			t.stranger(d.path)
		}
		return
	}
	defer d.close()
	read(d)
}

func (t *tagScanner) readCurrentDir(d dir) {
	before := len(t.tag.Parts())
	t.readLinkDir(d)
	t.begun, t.crashes = true, len(t.tag.Parts())-before
}

func (t *tagScanner) readLinkDir(d dir) {
	written := readTemporaries(t.tag, d, layout.Link, t.stranger)
	if !d.has(layout.Link) {
		t.crashed = max(t.crashed, written)
	}
}

func (t *tagScanner) stranger(path string) {
	t.clean = false
	t.clutter(path)
}
