package objectstore

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// repositoryReaders is how many repositories are read at once. Each makes several requests at a time.
const repositoryReaders = 24

// scanner holds the state of one scan, and what a sweep needs to know besides the graph.
//
// The scan is no snapshot, and reads in any order, because claims cover whatever changes meanwhile. It is split by
// prefixes, and assumes no order within a listing: servers disagree on whether v1/ comes before v1.0/.
type scanner struct {
	*graph.Builder
	bucket *client
	// onlyTags skips everything but the repositories and their tags.
	onlyTags bool
	claims   claims
	// uploads and copies hold the multipart uploads in the directory of each upload, and of each blob.
	uploads, copies map[string][]multipart
	// tombstones has the time of each mark of a removed manifest.
	tombstones map[string]time.Time
	versioning driver.Versioning

	mu sync.Mutex
	// temporaries has the time of each temporary file.
	temporaries map[string]time.Time
	// repositories are those that may have keys.
	repositories map[layout.Repository]*repositoryScanner
}

func (s *Store) newScanner(observer graph.Observer, onlyTags bool) *scanner {
	return &scanner{
		Builder: &graph.Builder{Observer: observer, Graph: graph.New(s.now()), ManifestsPerReader: 1},
		bucket:  &s.client, onlyTags: onlyTags, claims: claims{client: &s.client, history: newHistory()},
		uploads: map[string][]multipart{}, copies: map[string][]multipart{},
		tombstones: map[string]time.Time{}, temporaries: map[string]time.Time{}, repositories: map[layout.Repository]*repositoryScanner{},
	}
}

// Scan implements store.Store. Any request that fails stops it, so that nothing is taken for garbage because it was not
// seen.
func (s *Store) Scan(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	scan := s.newScanner(observer, false)
	steps := []func(context.Context) error{func(ctx context.Context) error { return scan.read(ctx, s.tree) }}
	if s.marker != nil { // The store is locked, so deletes will follow.
		steps = append(steps, s.requireExpiry)
	}
	err := together(ctx, steps...)
	if unreadable, ok := errors.AsType[unreadableClaim](err); ok {
		return nil, api.Refused("%v", unreadable)
	} else if err != nil {
		return nil, s.refusal(ctx, err)
	}
	scan.warnOfVersions()
	scan.claims.apply(scan.Graph)
	s.scanned, scan.repositories = scan, nil
	return scan.Finish(), nil
}

// ScanTags implements store.Store.
func (s *Store) ScanTags(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	scan := s.newScanner(observer, true)
	err := scan.findRepositories(ctx)
	if err == nil {
		_, err = scan.readRepositories(ctx)
	}
	return scan.Graph, s.refusal(ctx, err)
}

func (s *scanner) read(ctx context.Context, tree page) error {
	s.warnOfStrangers(tree, layout.Blobs, layout.Repositories)
	err := together(ctx, s.readBlobs, s.findRepositories, s.findMultiparts, s.findTombstones, s.claims.refresh,
		s.warnAboveStore, s.askForVersioning)
	if err != nil {
		return err
	}
	repos, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	if err := s.findOmittedBlobs(ctx); err != nil {
		return err
	}
	return s.readManifests(ctx, repos)
}

// readRepositories returns the repositories that have keys, and adds them to the graph.
func (s *scanner) readRepositories(ctx context.Context) ([]*repositoryScanner, error) {
	var repos []*repositoryScanner
	for _, r := range s.repositories {
		repos = append(repos, r)
	}
	slices.SortFunc(repos, func(a, b *repositoryScanner) int { return cmp.Compare(a.repo.Name(), b.repo.Name()) })
	s.addTombstones()
	s.Begin("reading repositories", len(repos))
	err := each(ctx, len(repos), repositoryReaders, func(ctx context.Context, i int) error {
		defer s.Advance(0)
		return repos[i].read(ctx)
	})
	repos = slices.DeleteFunc(repos, func(r *repositoryScanner) bool { return !r.exists })
	for _, r := range repos {
		s.Graph.Repositories = append(s.Graph.Repositories, r.repo)
	}
	return repos, err
}

func (s *scanner) readManifests(ctx context.Context, repos []*repositoryScanner) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	source := manifestSource{s.bucket, make(chan struct{}, connections), fail}
	s.Begin("reading manifests", len(repos))
	_ = each(ctx, len(repos), repositoryReaders, func(ctx context.Context, i int) error { // Errors arrive through fail.
		s.Connect(ctx, repos[i].repo, source)
		s.Advance(0)
		return nil
	})
	return context.Cause(ctx)
}

// manifestSource reads manifests for the graph. A failure that says nothing about the manifest itself ends the scan.
type manifestSource struct {
	bucket *client
	turns  chan struct{}
	fail   func(error)
}

func (m manifestSource) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	m.turns <- struct{}{}
	defer func() { <-m.turns }()
	content, err := m.bucket.ReadFile(ctx, name, limit)
	if archived := errors.Is(err, driver.ErrArchived); err != nil && !isMissingOrDamaged(err) && !archived {
		m.fail(err)
	}
	return content, err
}

func (s *scanner) findRepositories(ctx context.Context) error {
	// Only listings with a delimiter are certain to omit nothing, so the search goes level by level.
	for level := []string{layout.Repositories}; len(level) > 0; {
		below := make([][]string, len(level))
		err := each(ctx, len(level), connections, func(ctx context.Context, i int) error {
			listing, err := s.bucket.listDir(ctx, level[i])
			below[i] = s.examine(level[i], listing)
			return err
		})
		if err != nil {
			return err
		}
		level = slices.Concat(below...)
	}
	return nil
}

// examine notes whether a directory is a repository, and returns its subdirectories that may hold others. Those include
// names that the registry cannot serve, because somebody may have moved a repository out of the way.
func (s *scanner) examine(dir string, listing page) (below []string) {
	servable := dir == layout.Repositories || layout.IsRepository(nameOf(dir))
	for _, sub := range listing.dirs {
		if part := sub[len(dir)+1:]; dir != layout.Repositories && slices.Contains(repositoryParts, part) {
			s.repository(dir)
			continue
		}
		if below = append(below, sub); servable && !layout.IsRepository(nameOf(sub)) {
			s.Foreign(sub)
		}
	}
	for _, o := range listing.objects {
		if servable {
			s.Foreign(o.name)
		}
	}
	return below
}

// nameOf returns the name of the repository in a directory.
func nameOf(dir string) string { return strings.TrimPrefix(dir, layout.Repositories+"/") }

func (s *scanner) repository(dir string) *repositoryScanner {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.repositories[layout.Repository(dir)]
	if r == nil {
		repo := s.Graph.NewRepository(layout.Repository(dir), nameOf(dir))
		r = &repositoryScanner{scanner: s, repo: repo}
		s.repositories[repo.Dir] = r
	}
	return r
}

func (s *scanner) findMultiparts(ctx context.Context) error {
	all, err := s.bucket.listMultiparts(ctx, layout.Tree+"/")
	for _, m := range all {
		dir, file := path.Dir(m.name), path.Base(m.name)
		repo, upload, _ := strings.Cut(dir, "/"+uploadsDir+"/")
		switch _, _, isBlob := parseBlob(m.name); {
		case file == layout.Data && isBlob:
			s.copies[dir] = append(s.copies[dir], m)
		case file == layout.Data && layout.IsUpload(upload) && repo != nameOf(repo) && layout.IsRepository(nameOf(repo)):
			s.uploads[dir] = append(s.uploads[dir], m)
			r := s.repository(repo)
			r.multiparts = append(r.multiparts, m)
		default:
			s.Foreign(m.name)
		}
	}
	return err
}

func (s *scanner) findTombstones(ctx context.Context) error {
	listing, err := s.bucket.listDir(ctx, tombstonesDir)
	for _, o := range listing.objects {
		s.tombstones[o.name] = o.modified
	}
	return err
}

func (s *scanner) addTombstones() {
	for name, written := range s.tombstones {
		escaped, digest, _ := strings.Cut(path.Base(name), "@")
		repo, _ := url.QueryUnescape(escaped) // After an error the name is empty, and matches no repository.
		d, ok := layout.ParseDigest(digest)
		if r := s.repositories[layout.Named(repo)]; ok && r != nil {
			n := r.repo.NewLink(graph.Revision, d)
			n.State, n.Used = graph.Hollow, written.UnixNano()
			r.removed = append(r.removed, n)
		}
	}
}

// warnAboveStore warns of foreign objects under docker/. It ignores the root itself, which other programs may share.
func (s *scanner) warnAboveStore(ctx context.Context) error {
	levels := []string{layout.Tree, path.Dir(layout.Tree)}
	return each(ctx, len(levels), len(levels), func(ctx context.Context, i int) error {
		listing, err := s.bucket.listDir(ctx, path.Dir(levels[i]))
		s.warnOfStrangers(listing, levels[i])
		return err
	})
}

func (s *scanner) warnOfStrangers(listing page, known ...string) {
	for _, name := range listing.names() {
		if !slices.Contains(known, name) {
			s.Foreign(name)
		}
	}
}

// addTemporary makes a temporary file one of a node's Parts.
func (s *scanner) addTemporary(n *graph.Node, o object) {
	n.AddPart(o.name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.temporaries[o.name] = o.modified
}
