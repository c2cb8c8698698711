package registry

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// damageable is a store whose files a test changes behind the registry's back.
type damageable interface {
	Write(name, content string)
	Remove(name string)
}

func blobFile(c st.Content) string { return st.BlobDir(c.Digest) + "/data" }

func rotted(c st.Content) string { return strings.ToUpper(string(c.Body)) }

// victim is the image app:v1, which the tests damage. Its child shares its base with other:v1.
type victim struct{ base, child, index, neighbor st.Content }

func newVictim(name string) (v victim) {
	v.base = st.Layer("the base of " + name)
	v.child, v.neighbor = st.Image("child "+name, v.base), st.Image("neighbor "+name, v.base)
	v.index = st.Index(v.child)
	return v
}

// damageKinds are those that Distribution's users have reported; docs/design/repair.md has the reports. A kind that does not
// need a copy is healed from the store alone.
var damageKinds = []struct {
	name      string
	needsCopy bool
	inflict   func(s damageable, repo string, v victim)
}{
	{"a layer with wrong bytes", true, func(s damageable, _ string, v victim) { s.Write(blobFile(v.base), rotted(v.base)) }},
	{"an empty layer", true, func(s damageable, _ string, v victim) { s.Write(blobFile(v.base), "") }},
	{"a configuration with wrong bytes", true, func(s damageable, _ string, v victim) {
		s.Write(blobFile(v.child.Blobs[0]), rotted(v.child.Blobs[0]))
	}},
	{"an empty manifest", true, func(s damageable, _ string, v victim) { s.Write(blobFile(v.index), "") }},
	{"a collected layer", true, func(s damageable, _ string, v victim) { s.Remove(blobFile(v.base)) }},
	{"a collected child of an index", true, func(s damageable, repo string, v victim) {
		s.Remove(st.RevisionDir(repo, v.child.Digest) + "/link")
		for _, c := range []st.Content{v.child, v.child.Blobs[0], v.child.Blobs[2]} {
			s.Remove(blobFile(c))
		}
		s.Remove(st.LayerDir(repo, v.child.Blobs[2].Digest) + "/link")
	}},
	{"an empty link of a layer", false, func(s damageable, repo string, v victim) { s.Write(st.LayerDir(repo, v.base.Digest)+"/link", "") }},
	{"an empty link of a manifest", false, func(s damageable, repo string, v victim) {
		s.Write(st.RevisionDir(repo, v.index.Digest)+"/link", "")
	}},
	{"a missing link of a manifest", false, func(s damageable, repo string, v victim) {
		s.Remove(st.RevisionDir(repo, v.index.Digest) + "/link")
	}},
	{"a tag without its link", false, func(s damageable, repo string, _ victim) { s.Remove(st.TagDir(repo, "v1") + "/current/link") }},
}

// withoutLogins keeps a test away from the user's own logins.
func withoutLogins(t *testing.T) {
	t.Helper()
	withLogins(t, "{}")
}

func withLogins(t *testing.T, config string) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
}

// pullsFrom answers pulls by digest from a store.
func pullsFrom(b st.Backend) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		var err error
		if repo, d, ok := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v2/"), "/blobs/"); ok {
			body, err = b.GetBlob(repo, d)
		} else if repo, d, ok := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v2/"), "/manifests/"); ok {
			body, err = b.GetManifest(repo, d)
		}
		if err != nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(body)
	}
}

func serveSource(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// sourceOf returns the address of a registry that has some images in one repository.
func sourceOf(t *testing.T, repo string, images ...st.Content) string {
	t.Helper()
	withoutLogins(t)
	s := st.New(t)
	for _, image := range images {
		s.Push(repo, "", image)
	}
	return serveSource(t, pullsFrom(s))
}

// repairAsPlanned makes a dry run, and then carries it out. The real run must do what the dry run said.
func repairAsPlanned(t *testing.T, root string, opts RepairOptions) api.RegistryRepairReport {
	t.Helper()
	opts.DryRun = true
	plan, err := Repair(t.Context(), root, opts, nil)
	require.NoError(t, err)
	opts.DryRun, opts.Plan = false, RepairPlan{}
	for _, file := range plan.Files {
		opts.Plan.Add(file)
	}
	report, err := Repair(t.Context(), root, opts, nil)
	require.Equal(t, Unmended(report), err)
	require.Equal(t, plan.StillBroken, report.StillBroken)
	// A push that is under way and very slow looks like a tag without its link.
	beingPushed := func(file api.RepairedFile) bool { return strings.Contains(file.Path, "/tags/pushed-") }
	require.ElementsMatch(t, slices.DeleteFunc(plan.Files, beingPushed), slices.DeleteFunc(slices.Clone(report.Files), beingPushed))
	return report
}

// onDiskAndInBucket runs a test on both kinds of store, without a registry.
func onDiskAndInBucket(t *testing.T, test func(t *testing.T, s *st.Store, files damageable)) {
	t.Helper()
	t.Run("disk", func(t *testing.T) {
		s := st.New(t)
		test(t, s, agingStore{s})
	})
	t.Run("bucket", func(t *testing.T) {
		b := st.NewBucket(t)
		test(t, b.Store, agingBucket{b})
	})
}

// agingStore and agingBucket make damage old, so that nothing waits for a push to finish it.
type (
	agingStore  struct{ *st.Store }
	agingBucket struct{ *st.Bucket }
)

func (s agingStore) Write(name, content string) {
	s.Store.Write(name, content)
	s.Age(old)
}

func (s agingStore) Remove(name string) {
	s.Store.Remove(name)
	s.Age(old)
}

func (b agingBucket) Write(name, content string) {
	b.Bucket.Write(name, content)
	b.Age(old)
}

func (b agingBucket) Remove(name string) {
	b.Bucket.Remove(name)
	b.Age(old)
}
