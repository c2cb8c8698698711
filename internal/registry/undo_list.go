package registry

import (
	"context"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// listedImage is a tag or an untagged manifest that a list shows, unless it is back in the registry already.
type listedImage struct {
	entry
	repoName string
}

// list reports what the journals set aside.
func (u *undoing) list(ctx context.Context, sel undoSelector, journals []*journal.Journal) error {
	journals = sel.journals(journals)
	candidates := make([][]listedImage, len(journals))
	questions := store.Questions{Links: map[layout.Repository]int{}}
	for i, j := range journals {
		candidates[i] = u.imagesIn(ctx, sel, j)
		for _, image := range candidates[i] {
			questions.Links[image.repo]++
		}
		if sel.takesWholeJournals() || len(candidates[i]) > 0 {
			questions.Blobs += len(j.Blobs)
		}
	}
	survey := u.store.Survey(ctx, questions, u.observer)
	for i, j := range journals {
		collection := api.SetAsideCollection{Operation: clip(j.ID()), StartedAt: j.Started(), Until: j.Until}
		err := u.listImages(ctx, survey, j, candidates[i], &collection)
		if err != nil {
			return err
		}
		if !sel.takesWholeJournals() && collection.Tags+collection.Untagged == 0 {
			continue
		}
		if collection.Bytes, err = u.sizeOf(ctx, survey, j.Blobs); err != nil {
			return err
		}
		u.collections = append(u.collections, collection)
	}
	return ctx.Err()
}

// shows reports whether a list includes a tag or manifest of the named repository.
func (sel undoSelector) shows(s store.Reader, name string, e entry) bool {
	return sel.takesWholeJournals() ||
		slices.ContainsFunc(sel.repos, func(matches func(string) bool) bool { return matches(name) }) ||
		slices.ContainsFunc(sel.refs, func(r ref) bool { return e.namedBy(s, r) })
}

// imagesIn returns the selected images of a journal. It leaves out the manifests that come back with a tag, an index or the
// image that they sign, and reads a repository's manifests only if its tags leave that open.
func (u *undoing) imagesIn(ctx context.Context, sel undoSelector, j *journal.Journal) (images []listedImage) {
	var unclear []savedRepository
	for _, repo := range repositoriesOf(u.store, j) {
		tagged := make(map[layout.Digest]bool, len(repo.Tags))
		for _, tag := range repo.Tags {
			tagged[tag.Digest] = true
			e := tagEntry(repo.dir, tag)
			if sel.shows(u.store, repo.Name, e) || sel.shows(u.store, repo.Name, manifestEntry(repo.dir, tag.Digest)) {
				images = append(images, listedImage{e, repo.Name})
			}
		}
		tags := len(images)
		for _, link := range repo.Manifests {
			if e := manifestEntry(repo.dir, link.Digest); !tagged[link.Digest] && sel.shows(u.store, repo.Name, e) {
				images = append(images, listedImage{e, repo.Name})
			}
		}
		if len(images) > tags {
			unclear = append(unclear, repo)
		}
	}
	t := ties{}
	if err := u.tieImages(ctx, t, unclear); err != nil && ctx.Err() == nil {
		u.Warn(j.Path, "the list may show parts of images as untagged images, because a manifest cannot be read: "+err.Error())
	}
	inner := t.innerManifests()
	return slices.DeleteFunc(images, func(image listedImage) bool { return inner[image.entry] })
}

// listImages adds the images that are not back yet to the report, and counts them.
func (u *undoing) listImages(ctx context.Context, survey store.Survey, j *journal.Journal, images []listedImage,
	collection *api.SetAsideCollection) error {
	current := make([]layout.Digest, len(images))
	err := u.inParallel(ctx, u.store, "checking tags", len(images), func(i int) error {
		dir := images[i].repo.Revision(images[i].digest)
		if images[i].kind == graph.Tag {
			dir = images[i].repo.Current(images[i].tag)
		}
		// A link that cannot be read counts as missing, as it does when it is put back.
		current[i], _ = survey.ReadLink(ctx, dir, images[i].digest)
		return nil
	})
	if err != nil {
		return err
	}
	u.images = slices.Grow(u.images, len(images))
	for i, image := range images {
		shown := setAsideImage(j, image.repoName, image.tag, image.digest)
		switch {
		case image.kind == graph.Tag && current[i] != image.digest:
			shown.Replaced = current[i] != ""
			collection.Tags++
		case current[i] == "":
			collection.Untagged++
		default:
			continue
		}
		u.images = append(u.images, shown)
	}
	return nil
}

func (u *undoing) sizeOf(ctx context.Context, survey store.Survey, blobs []layout.Digest) (bytes int64, err error) {
	sizes, err := u.measure(ctx, survey, blobs, func(d layout.Digest, err error) error {
		if ctx.Err() == nil {
			u.Warn(layout.BlobData(d), "the size of this blob is unknown: "+layout.WithoutPath(err).Error())
		}
		return nil
	})
	for _, size := range sizes {
		bytes += max(size, 0)
	}
	return bytes, err
}

func setAsideImage(j *journal.Journal, repository, tag string, d layout.Digest) api.SetAsideImage {
	return api.SetAsideImage{Repository: repository, Tag: tag, Digest: string(d), Operation: clip(j.ID()), Until: j.Until}
}
