package registry

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"slices"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// entry identifies a tag, link or blob in the undo journals. Several journals may list the same entry.
type entry struct {
	kind graph.Kind
	// repo is empty for a blob, and tag is empty for anything but a tag.
	repo   layout.Repository
	tag    string
	digest layout.Digest
}

func blobEntry(d layout.Digest) entry { return entry{kind: graph.Blob, digest: d} }

func layerEntry(repo layout.Repository, d layout.Digest) entry {
	return entry{kind: graph.Layer, repo: repo, digest: d}
}

func manifestEntry(repo layout.Repository, d layout.Digest) entry {
	return entry{kind: graph.Revision, repo: repo, digest: d}
}

// subjectEntry stands for a manifest in any repository, as the signatures that are stored apart from it know it.
func subjectEntry(d layout.Digest) entry { return entry{kind: graph.Revision, digest: d} }

func tagEntry(repo layout.Repository, tag journal.Tag) entry {
	return entry{kind: graph.Tag, repo: repo, tag: tag.Name, digest: tag.Digest}
}

// linksOf returns the entries of a repository's layers and manifests.
func linksOf(repo layout.Repository, saved journal.Repository) (links []entry) {
	for _, link := range saved.Layers {
		links = append(links, layerEntry(repo, link.Digest))
	}
	for _, link := range saved.Manifests {
		links = append(links, manifestEntry(repo, link.Digest))
	}
	return links
}

// entriesOf yields a journal's links and tags, each with the name of its repository.
func entriesOf(s store.Reader, j *journal.Journal) iter.Seq2[string, entry] {
	return func(yield func(string, entry) bool) {
		for _, saved := range j.Repositories {
			repo := s.Resolve(saved.Name)
			entries := linksOf(repo, saved)
			for _, tag := range saved.Tags {
				entries = append(entries, tagEntry(repo, tag))
			}
			for _, e := range entries {
				if !yield(saved.Name, e) {
					return
				}
			}
		}
	}
}

// namedBy reports whether r is a reference to this tag or manifest. A digest in r takes precedence over its tag.
func (e entry) namedBy(s store.Reader, r ref) bool {
	byDigest := e.kind == graph.Revision && e.digest == r.digest
	byTag := e.kind == graph.Tag && r.digest == "" && e.tag == r.tag
	if !byDigest && !byTag {
		return false
	}
	return r.path == "" || slices.ContainsFunc(r.repositories(), func(name string) bool { return s.Resolve(name) == e.repo })
}

// ties maps each entry of one journal to those that must come back with it: what it needs, and its signatures.
type ties map[entry][]entry

func (t ties) add(from entry, to ...entry) { t[from] = append(t[from], to...) }

// addLinks ties a repository's links to their blobs. It reads nothing.
func (t ties) addLinks(repo layout.Repository, saved journal.Repository) {
	for _, link := range saved.Layers {
		t.add(layerEntry(repo, link.Digest), blobEntry(link.Content()), layerEntry(repo, link.Content()))
	}
	for _, link := range saved.Manifests {
		t.add(manifestEntry(repo, link.Digest), blobEntry(link.Content()), manifestEntry(repo, link.Content()), subjectEntry(link.Digest))
	}
}

// addImages reads a repository's manifests, and ties its tags and manifests to their parts and their signatures.
func (t ties) addImages(ctx context.Context, s store.Reader, repo layout.Repository, saved journal.Repository) error {
	queue, queued := slices.Clone(saved.Manifests), map[layout.Digest]bool{}
	for _, link := range queue {
		queued[link.Digest] = true
	}
	// A signature that was set aside beside its image does not come back for a copy of that image elsewhere.
	beside := maps.Clone(queued)
	subjectOf := func(d layout.Digest) entry {
		if beside[d] {
			return manifestEntry(repo, d)
		}
		return subjectEntry(d)
	}
	tieManifest := func(from entry, d layout.Digest) {
		// Distribution 2 also serves a manifest through a layer link, and an index may list plain blobs.
		t.add(from, manifestEntry(repo, d), subjectEntry(d), layerEntry(repo, d), blobEntry(d))
		if !queued[d] {
			queued[d], queue = true, append(queue, journal.Link{Digest: d})
		}
	}
	for _, tag := range saved.Tags {
		tieManifest(tagEntry(repo, tag), tag.Digest)
		if subject := graph.SubjectOfTag(tag.Name, tag.Digest); subject != "" {
			t.add(subjectOf(subject), tagEntry(repo, tag))
		}
	}
	for i := 0; i < len(queue); i++ {
		self := manifestEntry(repo, queue[i].Digest)
		m, err := readSetAside(ctx, s, queue[i].Content())
		if err != nil {
			return err
		}
		if m.opaque && i < len(saved.Manifests) {
			t.add(self, linksOf(repo, saved)...)
		}
		for _, blob := range m.Blobs {
			t.add(self, layerEntry(repo, blob.Digest), blobEntry(blob.Digest))
		}
		for _, child := range m.Children {
			tieManifest(self, child.Digest)
		}
		if m.Subject != "" {
			t.add(subjectOf(m.Subject), self)
		}
	}
	return ctx.Err()
}

// closure returns the roots and everything that is tied to them in any of the journals.
func closure(roots []entry, journals ...ties) map[entry]bool {
	reached := map[entry]bool{}
	for stack := slices.Clone(roots); len(stack) > 0; {
		e := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if reached[e] {
			continue
		}
		reached[e] = true
		for _, t := range journals {
			stack = append(stack, t[e]...)
		}
	}
	return reached
}

// setAsideManifest is a manifest whose blob was set aside.
type setAsideManifest struct {
	manifest.Manifest
	// lost is set if the blob is gone. opaque is set if its content is not understood, and so could refer to anything.
	lost, opaque bool
}

// readSetAside returns an error only if the store failed to answer, which says nothing about the manifest.
func readSetAside(ctx context.Context, s store.Reader, d layout.Digest) (setAsideManifest, error) {
	source := &watchedSource{Source: s}
	m, err := manifest.Read(ctx, source, d)
	switch {
	case isLost(source.err):
		return setAsideManifest{lost: true}, nil
	case source.err != nil && !errors.Is(source.err, layout.ErrTooLarge):
		return setAsideManifest{}, source.err
	}
	return setAsideManifest{Manifest: m, opaque: err != nil}, nil
}

// isLost reports whether an error proves that a blob's data is gone.
func isLost(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, layout.ErrNotRegular)
}

// watchedSource remembers the store's error, so that it can be told from an error in the content.
type watchedSource struct {
	manifest.Source
	err error
}

func (w *watchedSource) ReadFile(ctx context.Context, name string, limit int64) (content []byte, err error) {
	content, w.err = w.Source.ReadFile(ctx, name, limit)
	return content, w.err
}
