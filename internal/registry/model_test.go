package registry

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/claim"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// model builds a random store. It works out what must be kept from what it pushed, independently of the files on the
// disk.
type model struct {
	*st.Store
	random *rand.Rand
	opts   Options
	repos  map[string]*modelRepository
	layers []st.Content
	made   int
	// pinned holds the digests that are in use. roots holds the directories that are recent or claimed.
	pinned, roots map[string]bool
}

type modelRepository struct {
	manifests []st.Content
	blobs     []st.Content
	tags      map[string]st.Content
	// pushed lists the tags that count towards keepLast, oldest first. The other tags are signatures.
	pushed   []string
	subjects map[string]string
}

func pick[T any](m *model, from []T) T { return from[m.random.IntN(len(from))] }

func newModel(t *testing.T, seed uint64, steps int) *model {
	t.Helper()
	m := &model{
		Store: st.New(t), random: rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // seeded on purpose
		repos: map[string]*modelRepository{}, pinned: map[string]bool{}, roots: map[string]bool{},
		layers: []st.Content{st.Layer("a"), st.Layer("b"), st.Layer("c")},
	}
	for range steps {
		m.step(pick(m, []string{"app", "app/nested", "other"}))
	}
	if n := m.random.IntN(3); n > 0 {
		m.opts = keepLast(n)
	}
	m.opts.AllowMostlyUntagged = true // many of its repositories never get a tag
	m.opts.KeepUntagged = m.random.IntN(12) == 0
	m.Age(100 * day)
	use := liveGate(m.Store).Begin()
	t.Cleanup(func() { require.NoError(t, use.Release()) })
	for _, name := range slices.Sorted(maps.Keys(m.repos)) {
		m.protect(name, use)
	}
	return m
}

func (m *model) image() st.Content {
	m.made++
	return st.Image(fmt.Sprint(m.made), m.layers[:m.random.IntN(len(m.layers))]...)
}

func (m *model) step(name string) {
	if m.repos[name] == nil {
		m.repos[name] = &modelRepository{tags: map[string]st.Content{}, subjects: map[string]string{}}
		m.push(name, "", m.image())
	}
	repo, tag := m.repos[name], pick(m, []string{"", "", "v1", "v2", "v3", "v4"})
	switch earlier := pick(m, repo.manifests); m.random.IntN(8) {
	case 0:
		m.push(name, tag, earlier)
	case 1: // An index with a subject gets a new child, so that it never lists its own subject.
		m.push(name, "", st.Index(m.image()).About(earlier))
	case 2:
		m.push(name, tag, m.image().About(earlier))
	case 3:
		m.push(name, tag, st.Index(earlier, m.image()))
	case 4:
		tag = earlier.FollowerTag(pick(m, followerSuffixes))
		repo.subjects[tag] = earlier.Digest
		m.push(name, tag, m.image())
	case 5:
		repo.blobs = append(repo.blobs, pick(m, m.layers))
		require.NoError(m.T, m.PutBlob(name, repo.blobs[len(repo.blobs)-1]))
	case 6: // the same image in every repository
		m.push(name, tag, st.Image("everywhere", m.layers...))
	default:
		m.push(name, tag, m.image())
	}
}

func (m *model) push(name, tag string, c st.Content) {
	m.Push(name, tag, c)
	repo := m.repos[name]
	for _, part := range c.All() {
		if part.Blobs != nil || part.Children != nil {
			repo.manifests = append(repo.manifests, part)
		} else {
			repo.blobs = append(repo.blobs, part)
		}
	}
	if tag != "" {
		repo.tags[tag] = c
	}
	if tag != "" && repo.subjects[tag] == "" {
		repo.pushed = append(slices.DeleteFunc(repo.pushed, func(t string) bool { return t == tag }), tag)
	}
}

func (m *model) protect(name string, use *claim.Claim) {
	repo := m.repos[name]
	for i, tag := range repo.pushed {
		m.AgeTree(st.TagDir(name, tag), time.Duration(50-i)*day)
	}
	manifest, blob := pick(m, repo.manifests), pick(m, repo.blobs)
	dir := pick(m, []string{st.RevisionDir(name, manifest.Digest), st.LayerDir(name, blob.Digest), st.BlobDir(blob.Digest)})
	switch m.random.IntN(4) {
	case 0:
		m.roots[dir] = true
		m.AgeTree(dir, -day) // A time in the future keeps it recent for later runs too.
	case 1:
		m.roots[dir] = true
		require.NoError(m.T, use.Hold(m.T.Context(), dir))
	case 2:
		m.pinned[manifest.Digest] = true
		m.opts = using(m.opts, "elsewhere.example/x@"+manifest.Digest)
	}
}

// staying returns the directories that must be kept, apart from the histories of tags.
func (m *model) staying() map[string]bool {
	stay := maps.Clone(m.roots)
	for size := -1; size != len(stay); {
		size = len(stay)
		for name, repo := range m.repos {
			m.spread(stay, name, repo)
		}
	}
	return stay
}

func (m *model) spread(stay map[string]bool, name string, repo *modelRepository) {
	for tag, c := range repo.tags {
		keep := m.opts.Retention == nil
		if subject := repo.subjects[tag]; subject != "" {
			keep = keep || m.staysAnywhere(stay, subject)
		} else {
			keep = keep || repo.newerImages(c.Digest) < m.opts.Retention[0].KeepLast
		}
		if keep {
			stay[st.TagDir(name, tag)+"/current"], stay[st.RevisionDir(name, c.Digest)] = true, true
		}
	}
	for _, c := range repo.manifests {
		dir := st.RevisionDir(name, c.Digest)
		if stay[dir] || m.opts.KeepUntagged || m.pinned[c.Digest] || c.Subject != "" && m.staysAnywhere(stay, c.Subject) {
			stay[dir], stay[st.BlobDir(c.Digest)] = true, true
			for _, child := range c.Children {
				stay[st.RevisionDir(name, child.Digest)] = true
			}
			for _, blob := range c.Blobs {
				stay[st.LayerDir(name, blob.Digest)] = true
			}
		}
	}
	for _, blob := range repo.blobs {
		if stay[st.LayerDir(name, blob.Digest)] {
			stay[st.BlobDir(blob.Digest)] = true
		}
	}
}

func (m *model) staysAnywhere(stay map[string]bool, digest string) bool {
	for name := range m.repos {
		if stay[st.RevisionDir(name, digest)] {
			return true
		}
	}
	return false
}

// newerImages counts the images that got a tag after this one last did.
func (r *modelRepository) newerImages(digest string) int {
	newer := map[string]bool{}
	for _, tag := range slices.Backward(r.pushed) {
		if r.tags[tag].Digest == digest {
			break
		}
		newer[r.tags[tag].Digest] = true
	}
	return len(newer)
}

// present returns the directories that hold a link or data, apart from the histories of tags.
func (m *model) present() map[string]bool {
	dirs := map[string]bool{}
	for file := range m.Snapshot("docker") {
		if dir, base := path.Split(file); (base == "link" || base == "data") && !strings.Contains(dir, "/index/") {
			dirs[path.Clean(dir)] = true
		}
	}
	return dirs
}

// requireWhole pulls every listed tag, and every manifest that is still served.
func (m *model) requireWhole() {
	for name, repo := range m.repos {
		for _, tag := range tagsOf(m.Store, name) {
			m.Pulls(name, tag, repo.tags[tag])
		}
		for _, c := range repo.manifests {
			if _, err := os.Stat(m.Path(st.RevisionDir(name, c.Digest) + "/link")); err == nil {
				m.Pulls(name, "", c)
			}
		}
	}
}
