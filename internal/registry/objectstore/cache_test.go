package objectstore_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const cacheDir = ".drydock/manifests"

// cached returns the uncompressed content of all packs.
func cached(t *testing.T, b *st.Bucket) string {
	t.Helper()
	var all strings.Builder
	for _, name := range b.Names(cacheDir) {
		r, err := gzip.NewReader(bytes.NewReader(b.Content(name)))
		if assert.NoError(t, err, name) {
			_, err = io.Copy(&all, r)
			assert.NoError(t, err, name)
		}
	}
	return all.String()
}

func compress(t *testing.T, text string) string {
	t.Helper()
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

// count runs a collection, and returns how many of its requests match.
func count(t *testing.T, b *st.Bucket, matches func(*st.Request) bool) int64 {
	t.Helper()
	var matched atomic.Int64
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if matches(r) {
			matched.Add(1)
		}
		r.Pass(w)
	})
	require.Empty(t, collect(t, collector.Root, registry.Options{}).Warnings)
	return matched.Load()
}

var readsBlob = call("get", "docker/registry/v2/blobs/")

// foresee returns the report of a dry run, without its requests.
func foresee(t *testing.T, root string) api.RegistryGCReport {
	t.Helper()
	report := collect(t, root, registry.Options{Request: registry.Request{DryRun: true, AllowMostlyUntagged: true}})
	require.Zero(t, report.Requests.Put+report.Requests.Delete)
	report.Requests = api.BucketRequests{}
	return report
}

func pushOld(t *testing.T, b *st.Bucket, repo, tag string, image st.Content) st.Content {
	t.Helper()
	require.NoError(t, st.Push(b.At(ago(old)), repo, tag, image))
	return image
}

// withCache returns a bucket whose cache is one pack of three images. One of them has since become garbage, but not the
// first, so the pack keeps its name.
func withCache(t *testing.T) (b *st.Bucket, garbage, live st.Content) {
	t.Helper()
	b = st.NewBucket(t)
	pushOld(t, b, "a", "v1", st.Image("first"))
	garbage, live = pushOld(t, b, "app", "v1", st.Image("garbage")), pushOld(t, b, "app", "v2", st.Image("live"))
	collect(t, b.Root, registry.Options{})
	require.NoError(t, b.At(ago(old)).PutManifest("app", "v1", live))
	both := cached(t, b)
	require.Contains(t, both, string(garbage.Body))
	require.Contains(t, both, string(live.Body))
	return b, garbage, live
}

func TestLaterRunsReadOnlyNewManifests(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"", "MinIO"} {
		b := st.NewBucket(t)
		b.Memory.Identify(server)
		pushOld(t, b, "team/app", "multi", st.Index(st.Image("amd64"), st.Image("arm64")))
		pushOld(t, b, "other", "v1", st.Image("garbage"))
		pushOld(t, b, "other", "v1", st.Image("live"))

		require.EqualValues(t, 5, count(t, b, readsBlob))
		require.Zero(t, count(t, b, func(r *st.Request) bool { return readsBlob(r) || r.Is("put", cacheDir) || r.Is("delete", cacheDir) }))

		pushOld(t, b, "a-first", "v1", st.Image("new"))
		require.EqualValues(t, 1, count(t, b, readsBlob))
		require.Zero(t, count(t, b, readsBlob))
		require.Len(t, b.Names(cacheDir), 1)
	}
}

func TestLargeCacheIsRewrittenOnlyWhereItChanges(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	b.Memory.Identify("MinIO")
	large := func(name string) st.Content {
		return st.Image(name).With("annotations", map[string]string{"text": strings.Repeat("x", 100_000)})
	}
	for i := range 60 {
		pushOld(t, b, fmt.Sprint("app-", max(i, 30)), fmt.Sprint("v", i), large(fmt.Sprint(i)))
	}
	require.EqualValues(t, 60, count(t, b, readsBlob))
	require.Greater(t, len(b.Names(cacheDir)), 5)

	pushOld(t, b, "app-45", "v45", large("newer"))
	require.LessOrEqual(t, count(t, b, call("put", cacheDir)), int64(2))

	require.Zero(t, count(t, b, readsBlob))
	all := cached(t, b)
	require.Equal(t, 60, strings.Count(all, "schemaVersion"))
	require.False(t, strings.Contains(all, string(large("45").Body)), "the cache holds a removed manifest")
}

func TestDamagedCacheChangesNoResultAndIsReplaced(t *testing.T) {
	t.Parallel()
	// The forged manifest has the size and the time of the live one, but names the layer of another image.
	forge := func(plain string, live st.Content) string {
		return strings.Replace(plain, live.Blobs[1].Digest, st.Image("garbage").Blobs[1].Digest, 1)
	}
	for name, damage := range map[string]func(packed, plain string, live st.Content) string{
		"empty":           func(string, string, st.Content) string { return "" },
		"cut off":         func(packed, _ string, _ st.Content) string { return packed[:len(packed)-9] },
		"a cut manifest":  func(_, plain string, _ st.Content) string { return compress(t, plain[:len(plain)-9]) },
		"forged":          func(_, plain string, live st.Content) string { return compress(t, forge(plain, live)) },
		"a negative size": func(string, string, st.Content) string { return compress(t, "drydock manifests 1\napp. 1 -1\n") },
		"a later format":  func(string, string, st.Content) string { return compress(t, "drydock manifests 2\n") },
		"enormous":        func(_, plain string, _ st.Content) string { return compress(t, plain+strings.Repeat("\n", 8<<20)) },
	} {
		b, garbage, live := withCache(t)
		pack, plain := b.Names(cacheDir)[0], cached(t, b)
		packed := string(b.Content(pack))
		b.Remove(pack)
		want := foresee(t, b.Root)
		b.Write(pack, damage(packed, plain, live))
		b.Write(cacheDir+"/v2-unknown", packed)

		require.Equal(t, want, foresee(t, b.Root), name)

		require.EqualValues(t, 1, collect(t, b.Root, registry.Options{}).Removed.Manifests, name)
		b.Freed(garbage)
		b.Pulls("app", "v2", live)
		require.Equal(t, 2, strings.Count(cached(t, b), "schemaVersion"), name)
		require.Zero(t, count(t, b, readsBlob), name)
	}
}

func TestCacheNeverHidesAManifestThatIsGoneOrWasWrittenAgain(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(b *st.Bucket, data string, body []byte){
		"gone":          func(b *st.Bucket, data string, _ []byte) { b.Remove(data) },
		"written again": func(b *st.Bucket, data string, body []byte) { b.Write(data, strings.Repeat(" ", len(body))) },
	} {
		b, _, live := withCache(t)
		damage(b, st.BlobDir(live.Digest)+"/data", live.Body)

		report := foresee(t, b.Root)

		require.NotEmpty(t, report.Warnings, name)
		b.Remove(b.Names(cacheDir)[0])
		require.Equal(t, foresee(t, b.Root), report, name)
	}
}

// Whenever the run is killed, the bucket is as it was before one of its requests.
func TestCacheDropsAManifestBeforeItsBlobIsDeleted(t *testing.T) {
	t.Parallel()
	b, garbage, live := withCache(t)
	uncached := pushOld(t, b, "app", "", st.Image("never cached"))
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Is("put", cacheDir) || r.Is("delete", cacheDir) {
			time.Sleep(300 * time.Millisecond) // A run that did not wait would overtake this request.
		}
		if deletes(st.BlobDir(garbage.Digest))(r) {
			assert.NotContains(t, cached(t, b), string(garbage.Body))
		}
		r.Pass(w)
	})

	collect(t, collector.Root, registry.Options{Request: registry.Request{AllowMostlyUntagged: true}})

	b.Freed(garbage, uncached)
	require.NotContains(t, cached(t, b), string(uncached.Body))
	require.Contains(t, cached(t, b), string(live.Body))
}

func TestCacheDropsWhatAnotherCollectorRemoved(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	first, second := pushOld(t, b, "first", "v1", st.Image("first")), pushOld(t, b, "second", "v1", st.Image("second"))
	collect(t, b.Root, registry.Options{})
	for repo, image := range map[string]st.Content{"first": first, "second": second} {
		require.Contains(t, cached(t, b), string(image.Body))
		for _, name := range b.Names(st.Repositories + "/" + repo) {
			b.Remove(name)
		}
		for _, c := range image.All() {
			b.Remove(st.BlobDir(c.Digest) + "/data")
		}

		require.Empty(t, collect(t, b.Root, registry.Options{}).Warnings)

		require.NotContains(t, cached(t, b), string(image.Body))
	}
	require.Empty(t, b.Names(cacheDir))
}

func TestCacheThatCannotBeUsedFailsNothing(t *testing.T) {
	t.Parallel()
	for denied, warning := range map[string]string{"list": "could not be listed", "get": "", "put": "could not be written"} {
		b, garbage, live := withCache(t)
		collector := b.Proxy()
		collector.Inject(func(w http.ResponseWriter, r *st.Request) {
			if r.Is(denied, cacheDir) {
				st.Fail(w, http.StatusForbidden, "AccessDenied")
			} else {
				r.Pass(w)
			}
		})

		report := collect(t, collector.Root, registry.Options{})

		b.Freed(garbage)
		b.Pulls("app", "v2", live)
		if warning == "" {
			require.Empty(t, report.Warnings)
		} else {
			require.Len(t, report.Warnings, 1)
			require.Contains(t, report.Warnings[0].Message, warning)
		}
		require.Equal(t, denied == "list", strings.Contains(cached(t, b), string(garbage.Body)), denied)
	}
}

func TestCacheOfFormat1IsUsed(t *testing.T) {
	t.Parallel()
	b, pushed := st.NewBucket(t), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	require.NoError(t, st.Push(b.At(pushed), "team/app", "multi", st.Index(st.Image("amd64"), st.Image("arm64"))))
	require.NoError(t, st.Push(b.At(pushed), "web", "v1", st.Image("web")))
	const fixture = "testdata/manifests-format1"
	packs, err := os.ReadDir(fixture)
	require.NoError(t, err)
	for _, pack := range packs {
		content, err := os.ReadFile(path.Join(fixture, pack.Name()))
		require.NoError(t, err)
		b.Write(cacheDir+"/"+pack.Name(), string(content))
	}

	require.Zero(t, count(t, b, readsBlob))
}
