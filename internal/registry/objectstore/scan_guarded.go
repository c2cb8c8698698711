package objectstore

import (
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// repositoryListers is how many repositories are listed at once. Each makes up to five requests at a time.
const repositoryListers = 24

// listOneByOne is listTogether for a server whose recursive listings may omit keys, as those of SeaweedFS do after
// deletes. Only listings with a delimiter are certain to omit nothing, so those find the repositories, and check each one's
// recursive listing. It assumes no order within a listing, because servers disagree on whether v1/ comes before v1.0/.
func (s *scanner) listOneByOne(ctx context.Context, listed func(*repositoryScanner) error) error {
	dirs, err := s.findRepositories(ctx)
	if err != nil {
		return err
	}
	var keys, finished atomic.Int64
	return each(ctx, len(dirs), repositoryListers, func(ctx context.Context, i int) error {
		r := s.newRepository(dirs[i])
		if err := r.listGuarded(ctx); err != nil {
			return err
		}
		s.Estimate(int(s.blobKeys.Load() + keys.Add(int64(r.keys))*int64(len(dirs))/finished.Add(1)))
		return listed(r)
	})
}

// findRepositories returns the sorted directories that may be repositories. Some servers go on listing directories that
// have no keys.
func (s *scanner) findRepositories(ctx context.Context) (found []string, err error) {
	var mu sync.Mutex
	for level := []string{layout.Repositories}; len(level) > 0 && err == nil; {
		var next []string
		err = each(ctx, len(level), connections, func(ctx context.Context, i int) error {
			listing, err := s.bucket.listDir(ctx, level[i])
			isRepository, below := s.examine(level[i], listing)
			mu.Lock()
			defer mu.Unlock()
			if next = append(next, below...); isRepository {
				found = append(found, level[i])
			}
			return err
		})
		level = next
	}
	slices.Sort(found)
	return found, err
}

// examine reports whether a directory is a repository, and returns its subdirectories that may hold others. Those include
// names that the registry cannot serve, because somebody may have moved a repository out of the way.
func (s *scanner) examine(dir string, listing page) (isRepository bool, below []string) {
	servable := dir == layout.Repositories || layout.IsRepository(layout.NameOf(dir))
	for _, sub := range listing.dirs {
		if dir != layout.Repositories && layout.IsRepositoryPart(sub[len(dir)+1:]) {
			isRepository = true
			continue
		}
		below = append(below, sub)
		if servable && !layout.IsRepository(layout.NameOf(sub)) {
			s.Foreign(sub)
		}
	}
	for _, o := range listing.objects {
		if servable {
			s.Foreign(o.name)
		}
	}
	return isRepository, below
}

// listGuarded takes everything from one recursive listing, and checks that against listings with a delimiter.
func (r *repositoryScanner) listGuarded(ctx context.Context) error {
	var tags page
	var revisions, otherRevisions, otherLayers []string
	listTags := func(ctx context.Context) (err error) {
		tags, err = r.bucket.listDir(ctx, r.repo.Dir.Tags())
		return err
	}
	steps := []func(context.Context) error{r.listRecursively, listTags}
	if !r.onlyTags {
		dir := r.repo.Dir.Manifests() + "/revisions"
		steps = append(steps,
			func(ctx context.Context) error {
				listing, err := r.bucket.listDir(ctx, dir+"/"+layout.Canonical)
				revisions = listing.dirs
				return err
			},
			func(ctx context.Context) (err error) {
				otherRevisions, err = r.listOtherLinks(ctx, dir)
				return err
			},
			func(ctx context.Context) (err error) {
				// A manifest keeps a blob that it names by SHA-256 even if the link is not seen. Any other link must be seen.
				otherLayers, err = r.listOtherLinks(ctx, string(r.repo.Dir)+"/"+layout.LayersDir)
				return err
			})
	}
	if err := together(ctx, steps...); err != nil {
		return err
	}
	for _, dir := range tags.dirs {
		r.tagNamed(path.Base(dir))
	}
	return r.findOmittedLinks(ctx, append(revisions, otherRevisions...), otherLayers)
}

func (r *repositoryScanner) listRecursively(ctx context.Context) error {
	prefix := r.parts
	if r.onlyTags {
		prefix = r.repo.Dir.Tags() + "/"
	}
	return r.bucket.listPages(ctx, prefix, false, func(p page) error {
		for _, o := range p.objects {
			r.add(o)
		}
		r.Add(len(p.objects))
		return nil
	})
}

// listOtherLinks returns the directories of the links in dir whose algorithm is not SHA-256.
func (r *repositoryScanner) listOtherLinks(ctx context.Context, dir string) (links []string, err error) {
	algorithms, err := r.bucket.listDir(ctx, dir)
	for _, sub := range algorithms.dirs {
		if algorithm := path.Base(sub); err == nil && algorithm != layout.Canonical && layout.IsAlgorithm(algorithm) {
			var listing page
			listing, err = r.bucket.listDir(ctx, sub)
			links = append(links, listing.dirs...)
		}
	}
	return links, err
}

// findOmittedLinks asks by name for the links that the recursive listing lacks.
func (r *repositoryScanner) findOmittedLinks(ctx context.Context, revisions, layers []string) error {
	seenIn := func(nodes map[layout.Digest]*graph.Node) func(string) bool {
		return func(dir string) bool {
			n := nodes[layout.Digest(path.Base(path.Dir(dir))+":"+path.Base(dir))]
			return n != nil && n.State == graph.Present
		}
	}
	omitted := slices.Concat(slices.DeleteFunc(revisions, seenIn(r.revisions)), slices.DeleteFunc(layers, seenIn(r.layers)))
	var adding sync.Mutex
	return each(ctx, len(omitted), connections, func(ctx context.Context, i int) error {
		_, o, err := r.bucket.readLink(ctx, omitted[i])
		if vanished(err) {
			return nil
		} else if err != nil && !isMissingOrDamaged(err) {
			return err
		}
		adding.Lock()
		defer adding.Unlock()
		r.add(o)
		return nil
	})
}
