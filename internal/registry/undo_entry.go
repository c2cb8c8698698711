package registry

import (
	"iter"
	"slices"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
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

// everythingEntry stands for a repository with all of its links.
func everythingEntry(repo layout.Repository) entry { return entry{kind: graph.Everything, repo: repo} }

// savedRepository is what a journal lists of one repository, and the directory that this has now.
type savedRepository struct {
	*journal.Repository
	dir layout.Repository
}

func repositoriesOf(s store.Reader, j *journal.Journal) []savedRepository {
	repos := make([]savedRepository, len(j.Repositories))
	for i, repo := range j.Repositories {
		repos[i] = savedRepository{&j.Repositories[i], s.Resolve(repo.Name)}
	}
	return repos
}

// entries yields the repository's layers, manifests and tags.
func (r savedRepository) entries(yield func(entry) bool) {
	for _, link := range r.Layers {
		if !yield(layerEntry(r.dir, link.Digest)) {
			return
		}
	}
	for _, link := range r.Manifests {
		if !yield(manifestEntry(r.dir, link.Digest)) {
			return
		}
	}
	for _, tag := range r.Tags {
		if !yield(tagEntry(r.dir, tag)) {
			return
		}
	}
}

// entriesOf yields a journal's links and tags, each with the name of its repository.
func entriesOf(s store.Reader, j *journal.Journal) iter.Seq2[string, entry] {
	return func(yield func(string, entry) bool) {
		for _, repo := range repositoriesOf(s, j) {
			for e := range repo.entries {
				if !yield(repo.Name, e) {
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
