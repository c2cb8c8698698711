package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// restoration puts back what one journal lists. It writes layers, then manifests, and then tags, so that whatever is
// visible can be pulled. Each step works on all repositories at once.
type restoration struct {
	*undoing
	journal *journal.Journal
	repos   []savedRepository
	survey  store.Survey
	// last is set if no journal follows, so that nothing more need be added to done.
	last bool
	// lost holds the digests that cannot be restored, because some other program deleted a blob.
	lost map[layout.Digest]bool
}

// placedLink is a link of a layer or manifest, with its repository.
type placedLink struct {
	repo *savedRepository
	*journal.Link
}

func (u *undoing) putAll(ctx context.Context, j *journal.Journal, last bool) error {
	r := &restoration{undoing: u, journal: j, repos: repositoriesOf(u.store, j), last: last, lost: map[layout.Digest]bool{}}
	questions := store.Questions{Blobs: len(j.Blobs) + len(j.Needs), Links: map[layout.Repository]int{}}
	for _, repo := range r.repos {
		questions.Links[repo.dir] += len(repo.Layers) + len(repo.Manifests) + len(repo.Tags)
	}
	r.survey = u.store.Survey(ctx, questions, u.observer)
	steps := []func(context.Context) error{r.countBlobs, r.countRepositories, r.restoreLayers, r.restoreManifests, r.restoreTags}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// first reports whether no earlier journal has restored an entry, and notes that this one does.
func (r *restoration) first(e entry) bool {
	if r.done[e] {
		return false
	}
	if !r.last {
		r.done[e] = true
	}
	return true
}

// countBlobs counts the journal's blobs that still exist, and notes the others as lost.
func (r *restoration) countBlobs(ctx context.Context) error {
	blobs := slices.Concat(r.journal.Blobs, r.journal.Needs)
	sizes, err := r.measure(ctx, r.survey, blobs, func(_ layout.Digest, err error) error { return err })
	if err != nil {
		return err
	}
	for i, d := range blobs {
		if sizes[i] == sizeOfLost {
			r.lost[d] = true
		} else if i < len(r.journal.Blobs) && r.first(blobEntry(d)) {
			r.restored.Blobs++
			r.restored.Bytes += sizes[i]
		}
	}
	return nil
}

// countRepositories counts the repositories that have left the catalog.
func (r *restoration) countRepositories(ctx context.Context) error {
	repos := where(r.repos, func(repo savedRepository) bool { return len(repo.Manifests) > 0 })
	gone := make([]bool, len(repos))
	err := r.inParallel(ctx, r.store, "looking for repositories", len(repos), func(i int) error {
		gone[i] = r.store.Lookup(ctx, repos[i].dir.Manifests()) != nil
		return nil
	})
	for i, repo := range repos {
		if err == nil && gone[i] && r.first(everythingEntry(repo.dir)) {
			r.restored.Repositories++
		}
	}
	return err
}

func (r *restoration) restoreLayers(ctx context.Context) error {
	var layers []placedLink
	for i := range r.repos {
		repo := &r.repos[i]
		for k, link := range repo.Layers {
			if r.lost[link.Content()] {
				r.lost[link.Digest] = true
			} else if r.writer != nil {
				layers = append(layers, placedLink{repo, &repo.Layers[k]})
			}
		}
	}
	return r.inParallel(ctx, r.store, "restoring layers", len(layers), func(i int) error {
		return r.ensureLink(ctx, layers[i].repo.dir.Layer(layers[i].Digest), layers[i].Content())
	})
}

// lacks reports whether a link is missing. One that cannot be read counts as missing, since writing it again does no harm.
func (r *restoration) lacks(ctx context.Context, dir string, target layout.Digest) bool {
	_, err := r.survey.ReadLink(ctx, dir, target)
	return err != nil
}

func (r *restoration) ensureLink(ctx context.Context, dir string, target layout.Digest) error {
	if !r.lacks(ctx, dir, target) {
		return nil
	}
	return r.writer.PutLink(ctx, dir, target)
}

// examinedManifest is what decides whether and when a manifest is put back.
type examinedManifest struct {
	placedLink
	// missing is set if the manifest has no link, and broken if it or one of its own blobs is lost.
	missing, broken bool
	// opaque is set if the manifest could refer to anything.
	opaque   bool
	children []manifest.Reference
}

func (r *restoration) restoreManifests(ctx context.Context) error {
	var manifests []examinedManifest
	for i := range r.repos {
		repo := &r.repos[i]
		for k := range repo.Manifests {
			manifests = append(manifests, examinedManifest{placedLink: placedLink{repo, &repo.Manifests[k]}})
		}
	}
	err := r.inParallel(ctx, r.store, "reading manifests", len(manifests), func(i int) error { return r.examine(ctx, &manifests[i]) })
	if err != nil {
		return err
	}
	var written atomic.Int64
	defer func() { r.restored.Manifests += written.Load() }()
	for _, wave := range r.wavesOf(manifests) {
		err := r.inParallel(ctx, r.store, "restoring manifests", len(wave), func(i int) (err error) {
			if link := wave[i]; r.writer != nil {
				err = r.writer.PutLink(ctx, link.repo.dir.Revision(link.Digest), link.Content())
			}
			if err == nil {
				written.Add(1)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// examine reads a manifest from its blob, unless it is known to be whole and its place in the order does not matter.
func (r *restoration) examine(ctx context.Context, e *examinedManifest) error {
	e.missing = r.lacks(ctx, e.repo.dir.Revision(e.Digest), e.Content())
	inDoubt, ordered := len(r.lost) > 0, e.missing && r.writer != nil && len(e.repo.Manifests) > 1
	if !inDoubt && !ordered {
		return nil
	}
	m, err := readSetAside(ctx, r.store, e.Content())
	if err != nil && inDoubt {
		return err
	}
	e.opaque, e.children = m.opaque || err != nil, m.Children
	e.broken = m.lost || e.opaque && inDoubt || slices.ContainsFunc(m.Blobs, r.isLost)
	return nil
}

func (r *restoration) isLost(part manifest.Reference) bool { return r.lost[part.Digest] }

// wavesOf returns the manifests to write, each in a later wave than its children, and notes those that are not whole as
// lost. It relies on the journal listing a manifest's children before the manifest.
func (r *restoration) wavesOf(manifests []examinedManifest) (waves [][]placedLink) {
	// later holds only the manifests that are not in the first wave.
	later := map[entry]int{}
	for _, m := range manifests {
		if m.broken || slices.ContainsFunc(m.children, r.isLost) {
			r.lost[m.Digest] = true
			continue
		}
		self, wave := manifestEntry(m.repo.dir, m.Digest), 0
		if m.opaque {
			wave = len(waves)
		}
		for _, child := range m.children {
			wave = max(wave, 1+later[manifestEntry(m.repo.dir, child.Digest)])
		}
		if wave > 0 {
			later[self] = wave
		}
		if m.missing && r.first(self) {
			waves = append(waves, make([][]placedLink, max(0, wave+1-len(waves)))...)
			waves[wave] = append(waves[wave], m.placedLink)
		}
	}
	return waves
}

// tagKey identifies a tag, whatever it points at.
type tagKey struct {
	repo layout.Repository
	name string
}

func (r *restoration) restoreTags(ctx context.Context) error {
	tags, repoNames := r.tagsToRestore()
	existing, finished := make([]layout.Digest, len(tags)), make([]bool, len(tags))
	r.Begin("restoring tags", len(tags))
	err := r.putTags(ctx, tags, func(i int, found layout.Digest) {
		existing[i], finished[i] = found, true
		r.Advance(0)
	})
	var back []store.Tag
	for i, tag := range tags {
		r.tagged[tagKey{tag.Repo, tag.Name}] = cmp.Or(existing[i], tag.Digest)
		switch {
		case !finished[i]:
		case existing[i] == "":
			r.restored.Tags++
			r.tags[tag.Repo] = append(r.tags[tag.Repo], tag.Tag)
			r.images = append(r.images, setAsideImage(r.journal, repoNames[i], tag.Name, tag.Digest))
		case existing[i] != tag.Digest:
			r.warnOfPush(tag, repoNames[i])
		case r.writer != nil:
			back = append(back, tag)
		}
	}
	if err != nil {
		return err
	}
	// A run that was interrupted may have left a tag without the entry in its history.
	return r.inParallel(ctx, r.store, "checking tags that were back already", len(back), func(i int) error {
		return r.ensureLink(ctx, back[i].Repo.History(back[i].Name, back[i].Digest), back[i].Digest)
	})
}

// tagsToRestore returns each tag at most once, with the name that the journal gives its repository.
func (r *restoration) tagsToRestore() (tags []store.Tag, repoNames []string) {
	for _, repo := range r.repos {
		tags = slices.Grow(tags, len(repo.Tags))
		for _, saved := range repo.Tags {
			tag, name := store.Tag{Repo: repo.dir, Tag: saved}, tagKey{repo.dir, saved.Name}
			switch existing := r.tagged[name]; {
			case r.lost[tag.Digest]:
				r.Warn(repo.dir.Tag(tag.Name), "this tag was not put back, because part of its image has been deleted")
			case existing == "":
				r.tagged[name] = tag.Digest
				tags, repoNames = append(tags, tag), append(repoNames, repo.Name)
			case existing != tag.Digest:
				r.warnOfPush(tag, repo.Name)
			}
		}
	}
	return tags, repoNames
}

func (r *restoration) warnOfPush(tag store.Tag, repoName string) {
	const message = "the tag was pushed again, so it is left as it is; pull its old image as %s@%s"
	r.Warn(tag.Repo.Tag(tag.Name), fmt.Sprintf(message, repoName, tag.Digest))
}

// putTags is the Writer's PutTags, or in a dry run only looks for the tags.
func (r *restoration) putTags(ctx context.Context, tags []store.Tag, done func(i int, existing layout.Digest)) error {
	if r.writer != nil {
		return r.writer.PutTags(ctx, tags, done)
	}
	return parallel.Try(ctx, len(tags), r.store.Parallelism(), func(i int) error {
		existing, _ := r.survey.ReadLink(ctx, tags[i].Repo.Current(tags[i].Name), tags[i].Digest)
		done(i, existing)
		return nil
	})
}
