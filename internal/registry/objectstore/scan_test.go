package objectstore_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// pushMany gives each repository some tags, and one image that is garbage.
func pushMany(t *testing.T, b *st.Bucket, tagsOf map[string]int) {
	t.Helper()
	var pushers errgroup.Group
	pushers.SetLimit(8)
	for repo, tags := range tagsOf {
		for i := range tags {
			pushers.Go(func() error {
				tag := fmt.Sprint("v", i/50, []string{"", ".", "-"}[i%3], i%50)
				if i == 0 {
					assert.NoError(t, st.Push(b.At(ago(old)), repo, tag, st.Image(repo+" garbage")))
				}
				return st.Push(b.At(ago(old)), repo, tag, st.Image(repo+":"+tag))
			})
		}
	}
	require.NoError(t, pushers.Wait())
}

func TestBothWaysOfListingFindTheSame(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	tagsOf := map[string]int{"app": 450, "app-x": 70, "app.y": 1, "app/sub": 60, "app0": 3, "app/_moved": 1, "Bad Name/app": 1}
	for i := range 60 {
		tagsOf[fmt.Sprint("team/app-", i)] = 1 + i%7
	}
	pushMany(t, b, tagsOf)
	for _, name := range []string{"README", "app/notes", "app/_layers.bak/x", "_layers/x", "app-x/_manifests/tags/file", "a/b/c"} {
		b.Write(st.Repositories+"/"+name, "foreign")
	}
	b.Memory.BeginMultipart(b.Key(st.Repositories+"/keyless/_uploads/idle/data"), "half")
	b.Age(old)

	guarded, complete := foresee(t, b.Root), foresee(t, b.Root+"&listings=complete")

	require.Equal(t, guarded, complete)
	require.EqualValues(t, len(tagsOf)-2, complete.Removed.Manifests)
	require.EqualValues(t, 1, complete.Removed.Uploads)
}

func TestIdentifiedServerIsListedByPagesAndNotByRepositories(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	b.Memory.Identify("MinIO")
	tagsOf := map[string]int{}
	for i := range 300 {
		tagsOf[fmt.Sprint("team/app-", i)] = 1
	}
	pushMany(t, b, tagsOf)

	require.Less(t, count(t, b, call("list", st.Repositories)), int64(40))
}

func TestServerThatListsOutOfOrderIsNotTrusted(t *testing.T) {
	t.Parallel()
	b, _, _ := withGarbage(t)
	names, collector := b.Names("docker"), b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		answer := r.Answer()
		body := answer.Body.Bytes()
		if objects := listedObject.FindAll(body, -1); r.Is("list", st.Repositories) {
			inOrder := bytes.Join(objects, nil)
			slices.Reverse(objects)
			body = bytes.Replace(body, inOrder, bytes.Join(objects, nil), 1)
		}
		st.Relay(w, answer, body)
	})

	_, err := tryCollect(t, collector.Root+"&listings=complete", registry.Options{})

	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	require.ErrorContains(t, err, "listings=guarded")
	require.Equal(t, names, b.Names("docker"))
}

// The live image's layer is missing from all listings, and so is its link. Only the link of some garbage reveals it.
func TestBlobThatIsFoundLateIsKeptForTheManifestThatNamesIt(t *testing.T) {
	t.Parallel()
	for _, listings := range []string{"guarded", "complete"} {
		b, shared := st.NewBucket(t), st.Layer("shared")
		live := pushOld(t, b, "app", "v1", st.Image("live", shared))
		pushOld(t, b, "other", "", st.Image("garbage", shared))
		hidden := [][]byte{[]byte(st.BlobDir(shared.Digest)), []byte(st.LayerDir("app", shared.Digest))}
		collector := b.Proxy()
		collector.Inject(func(w http.ResponseWriter, r *st.Request) {
			answer := r.Answer()
			st.Relay(w, answer, listedObject.ReplaceAllFunc(answer.Body.Bytes(), func(entry []byte) []byte {
				if slices.ContainsFunc(hidden, func(name []byte) bool { return bytes.Contains(entry, name) }) {
					return nil
				}
				return entry
			}))
		})

		report := collect(t, collector.Root+"&listings="+listings, registry.Options{
			Request: registry.Request{AllowMostlyUntagged: true},
		})

		require.EqualValues(t, 1, report.Removed.Manifests)
		b.Pulls("app", "v1", live)
	}
}

func TestManifestsAreReadWhileTheListingRuns(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	b.Memory.Identify("MinIO")
	pushMany(t, b, map[string]int{"a": 1, "b": 250})
	read, collector := make(chan struct{}), b.Proxy()
	markRead := sync.OnceFunc(func() { close(read) })
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if readsBlob(r) {
			markRead()
		}
		if r.Is("list", st.Repositories) && r.URL.Query().Has("start-after") {
			<-read
		}
		r.Pass(w)
	})

	require.EqualValues(t, 2, foresee(t, collector.Root).Removed.Manifests)
}
