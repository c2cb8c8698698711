package objectstore

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// tagScanner reads one tag.
type tagScanner struct {
	*repositoryScanner
	tag *graph.Node
	// current is the tag's link, or nil if none was seen.
	current *object
	// history has the manifests in the tag's history. A value is false if the entry is empty, or only a temporary file.
	history map[layout.Digest]bool
	// strangers are the parts of the directory that the registry did not write.
	strangers []string
	// unfinished are the temporary files.
	unfinished []object
	// problem says why the link cannot be used.
	problem error
}

// addToTag takes in an object whose name ends in rest, which should begin with the name of a tag.
func (r *repositoryScanner) addToTag(rest string, o object) {
	if name, _, nested := strings.Cut(rest, "/"); nested {
		r.tagNamed(name).add(o)
	} else {
		r.Clutter(r.repo, o.name)
	}
}

func (r *repositoryScanner) tagNamed(name string) *tagScanner {
	t := r.tags[name]
	if t == nil {
		tag := r.repo.NewTag(name)
		t = &tagScanner{repositoryScanner: r, tag: tag, history: map[layout.Digest]bool{}}
		r.tags[tag.Name()] = t
	}
	return t
}

func (t *tagScanner) add(o object) {
	dir := t.tag.Dir()
	first, rest, _ := strings.Cut(o.name[len(dir)+1:], "/")
	d, file, isEntry := parseLink(rest)
	switch {
	case first == "current" && rest == layout.Link:
		t.current = &o
	case first == "current" && layout.IsTemporary(rest, layout.Link):
		t.unfinished = append(t.unfinished, o)
	case first == "index" && isEntry:
		t.history[d] = t.history[d] || file == layout.Link && o.size > 0
		if file != layout.Link {
			t.unfinished = append(t.unfinished, o)
		}
	default:
		t.strangers = append(t.strangers, foreignPart(o.name, dir, tagShape))
	}
}

// readTags completes the tags of the recursive listing, and those in dirs, which is certain to have them all.
func (r *repositoryScanner) readTags(ctx context.Context, dirs []string) error {
	for _, dir := range dirs {
		r.tagNamed(path.Base(dir))
	}
	byETag := make(map[string]layout.Digest, len(r.revisions))
	for digest := range r.revisions {
		byETag[etagOf(digest)] = layout.Digest(digest)
	}
	tags := slices.SortedFunc(maps.Values(r.tags), func(a, b *tagScanner) int { return graph.ByName(a.tag, b.tag) })
	if err := each(ctx, len(tags), connections, func(ctx context.Context, i int) error { return tags[i].read(ctx, byETag) }); err != nil {
		return err
	}
	for _, t := range tags {
		if t.current != nil || len(t.history)+len(t.unfinished)+len(t.strangers) > 0 {
			r.exists = true
			t.finish()
		}
	}
	return nil
}

func (t *tagScanner) read(ctx context.Context, byETag map[string]layout.Digest) error {
	if t.current != nil {
		for d := range t.history {
			if etagOf(string(d)) == t.current.etag {
				t.tag.SetLink(d)
			}
		}
		if d, ok := byETag[t.current.etag]; ok {
			t.tag.SetLink(d)
		}
		if t.tag.Link() == "" {
			if err := t.readCurrent(ctx); err != nil {
				return err
			}
		}
		if t.history[t.tag.Link()] {
			return nil
		}
	}
	// The registry gives every tag a link and the same entry in its history. So either the listing omitted something, or
	// a push is under way, or the tag is damaged.
	objects, err := t.bucket.settledTag(ctx, t.tag.Dir())
	if err != nil {
		return err
	}
	t.current, t.history, t.strangers, t.unfinished = nil, map[layout.Digest]bool{}, nil, nil
	for _, o := range objects {
		t.add(o)
	}
	return t.readCurrent(ctx)
}

func (t *tagScanner) readCurrent(ctx context.Context) error {
	link, o, err := t.bucket.readLink(ctx, t.repo.Dir.Current(t.tag.Name()))
	t.tag.SetLink(link)
	t.current, t.problem = &o, nil
	switch {
	case vanished(err):
		t.current = nil
	case isMissingOrDamaged(err):
		t.problem = layout.ErrBadLink
	case err != nil:
		return err
	}
	return nil
}

// finish adds the tag to its repository.
func (t *tagScanner) finish() {
	tag, dir := t.tag, t.tag.Dir()
	if !layout.IsTag(tag.Name()) && t.current == nil {
		t.Clutter(t.repo, dir)
		return
	}
	for _, name := range t.strangers {
		t.Clutter(t.repo, name)
	}
	for _, o := range t.unfinished {
		t.addTemporary(tag, o)
	}
	if t.current != nil {
		tag.Used = t.current.modified.UnixNano()
		tag.SetPushed(tag.Used)
	} else {
		for _, o := range t.unfinished {
			tag.Used = max(tag.Used, o.modified.UnixNano())
		}
	}
	if t.current == nil && t.hadLink() {
		t.problem = graph.ErrNoLink
	} else if t.current == nil {
		tag.State = graph.Hollow
	}
	t.JudgeTag(tag, dir, t.problem, len(t.strangers) > 0)
	t.repo.Tags, t.repo.LastTagged = append(t.repo.Tags, tag), max(t.repo.LastTagged, tag.Pushed())
	tag.SetHistory(slices.Sorted(maps.Keys(t.history)))
}

// hadLink reports whether a tag that has no link may once have had one. A push finishes the tag's history entry before
// it begins the link, so the tag never existed if each finished entry is matched by a temporary file of the link.
func (t *tagScanner) hadLink() bool {
	finished := 0
	for _, whole := range t.history {
		if whole {
			finished++
		}
	}
	for _, o := range t.unfinished {
		if path.Dir(o.name) == t.repo.Dir.Current(t.tag.Name()) {
			finished--
		}
	}
	return finished > 0
}
