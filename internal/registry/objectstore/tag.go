package objectstore

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// tagScanner holds what has been seen of one tag.
type tagScanner struct {
	*repositoryScanner
	name string
	// current describes the tag's link, and is nil if none was seen. link is its content, once that is known.
	current *listedTag
	link    layout.Digest
	// history has the manifests in the tag's history, and whole those whose entry is neither empty nor only a temporary file.
	history, whole []layout.Digest
	// strangers are the parts of the directory that the registry did not write.
	strangers []string
	// unfinished are the temporary files.
	unfinished []object
	// problem says why the link cannot be used.
	problem error
}

// listedTag is a tag's link without its name, which would double the memory that a tag takes.
type listedTag struct {
	modified time.Time
	etag     string
}

// addToTag takes in an object whose name ends in rest, which should begin with the name of a tag.
func (r *repositoryScanner) addToTag(rest string, o object) {
	if name, below, nested := strings.Cut(rest, "/"); nested {
		r.tagNamed(name).add(below, o)
	} else {
		r.Clutter(r.repo, o.name)
	}
}

func (r *repositoryScanner) tagNamed(name string) *tagScanner {
	t := r.tags[name]
	if t == nil {
		t = &tagScanner{repositoryScanner: r, name: strings.Clone(name)}
		r.tags[t.name] = t
	}
	return t
}

func (t *tagScanner) dir() string { return t.repo.Dir.Tag(t.name) }

// add takes in an object whose name, relative to the tag's directory, is below.
func (t *tagScanner) add(below string, o object) {
	if below == layout.CurrentLink {
		t.current = &listedTag{o.modified, strings.Clone(o.etag)}
		return
	}
	first, rest, _ := strings.Cut(below, "/")
	d, file, isEntry := layout.ParseLinkName(rest)
	switch {
	case first == "current" && layout.IsTemporary(rest, layout.Link):
		t.unfinished = append(t.unfinished, o)
	case first == "index" && isEntry:
		t.history = append(t.history, d)
		if file != layout.Link {
			t.unfinished = append(t.unfinished, o)
		} else if o.size > 0 {
			t.whole = append(t.whole, d)
		}
	default:
		t.strangers = append(t.strangers, layout.ForeignPart(o.name, t.dir(), layout.TagShape))
	}
}

// readTags adds the tags to the repository. It makes requests only for those that the listing does not explain.
func (r *repositoryScanner) readTags(ctx context.Context) error {
	tags := slices.SortedFunc(maps.Values(r.tags), func(a, b *tagScanner) int { return cmp.Compare(a.name, b.name) })
	byETag := sync.OnceValue(func() map[string]layout.Digest {
		digests := make(map[string]layout.Digest, len(r.revisions))
		for d := range r.revisions {
			digests[etagOf(string(d))] = d
		}
		return digests
	})
	var unexplained []*tagScanner
	for _, t := range tags {
		if !t.explain() {
			unexplained = append(unexplained, t)
		}
	}
	err := each(ctx, len(unexplained), connections, func(ctx context.Context, i int) error { return unexplained[i].read(ctx, byETag()) })
	if err != nil {
		return err
	}
	for _, t := range tags {
		if t.current != nil || len(t.history)+len(t.unfinished)+len(t.strangers) > 0 {
			t.finish()
		}
	}
	return nil
}

// explain reports whether the ETag of the tag's link is that of an entry in its history.
func (t *tagScanner) explain() bool {
	for _, d := range t.whole {
		if t.current != nil && etagOf(string(d)) == t.current.etag {
			t.link = d
			return true
		}
	}
	return false
}

func (t *tagScanner) read(ctx context.Context, byETag map[string]layout.Digest) error {
	if t.current != nil {
		t.link = byETag[t.current.etag]
		if t.link == "" {
			if err := t.readCurrent(ctx); err != nil {
				return err
			}
		}
		if slices.Contains(t.whole, t.link) {
			return nil
		}
	}
	// The registry gives every tag a link and the same entry in its history. So either the listing omitted something, or
	// a push is under way, or the tag is damaged.
	dir := t.dir()
	objects, err := t.bucket.settledTag(ctx, dir)
	if err != nil {
		return err
	}
	*t = tagScanner{repositoryScanner: t.repositoryScanner, name: t.name}
	for _, o := range objects {
		t.add(o.name[len(dir)+1:], o)
	}
	return t.readCurrent(ctx)
}

func (t *tagScanner) readCurrent(ctx context.Context) error {
	link, o, err := t.bucket.readLink(ctx, t.repo.Dir.Current(t.name))
	t.link, t.current, t.problem = link, &listedTag{o.modified, o.etag}, nil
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
	dir := t.dir()
	if t.current == nil && !layout.IsTag(t.name) {
		t.Clutter(t.repo, dir)
		return
	}
	for _, name := range t.strangers {
		t.Clutter(t.repo, name)
	}
	tag := t.repo.NewTag(t.name)
	tag.SetLink(t.link)
	for _, o := range t.unfinished {
		t.addTemporary(tag, o)
		tag.Used = max(tag.Used, o.modified.UnixNano())
	}
	if t.current != nil {
		tag.Used = t.current.modified.UnixNano()
		tag.SetPushed(tag.Used)
	}
	if t.current == nil && t.hadLink() {
		t.problem = graph.ErrNoLink
	} else if t.current == nil {
		tag.State = graph.Hollow
	}
	t.JudgeTag(tag, dir, t.problem, len(t.strangers) > 0)
	t.repo.Tags, t.repo.LastTagged = append(t.repo.Tags, tag), max(t.repo.LastTagged, tag.Pushed())
	if !t.onlyTags {
		slices.Sort(t.history)
		tag.SetHistory(slices.Compact(t.history))
	}
}

// hadLink reports whether a tag that has no link may once have had one. A push finishes the tag's history entry before
// it begins the link, so the tag never existed if each finished entry is matched by a temporary file of the link.
func (t *tagScanner) hadLink() bool {
	finished := len(t.whole)
	for _, o := range t.unfinished {
		if path.Dir(o.name) == t.repo.Dir.Current(t.name) {
			finished--
		}
	}
	return finished > 0
}
