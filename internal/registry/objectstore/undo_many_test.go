package objectstore_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// These tests have enough tags for undo, check and the ranking by dates to work in parallel, and from listings.

func numberedTag(i int) string { return fmt.Sprintf("v%03d", i) }

func numberedImage(i int) st.Content {
	return st.Built(numberedTag(i), time.Date(2024, time.January, 1, 0, i, 0, 0, time.UTC))
}

// pushNumbered pushes images with dates, five seconds apart.
func pushNumbered(t *testing.T, b *st.Bucket, repo string, count int) {
	t.Helper()
	first := time.Now().Add(-old).Truncate(time.Second)
	for i := range count {
		require.NoError(t, st.Push(b.At(first.Add(time.Duration(5*i)*time.Second)), repo, numberedTag(i), numberedImage(i)))
	}
}

// withNumbered returns a bucket with the repository "app". The server's name says whether its listings are complete.
func withNumbered(t *testing.T, server string, count int) *st.Bucket {
	t.Helper()
	b := st.NewBucket(t)
	b.Memory.Identify(server)
	pushNumbered(t, b, "app", count)
	return b
}

func undoWith(t *testing.T, root string, opts registry.UndoOptions) api.RegistryUndoReport {
	t.Helper()
	opts.Offline = true
	report, err := registry.Undo(t.Context(), root, opts, nil)
	require.NoError(t, err)
	return report
}

func TestManyTagsTakeFewRequests(t *testing.T) {
	t.Parallel()
	const tags, overhead = 60, 30
	b := withNumbered(t, "MinIO", tags+1)
	opts := keepLast(1)
	opts.DryRun = true

	checked, err := registry.Check(t.Context(), b.Root, false, nil)
	require.NoError(t, err)
	require.Less(t, checked.Requests.Total(), int64(tags+overhead), "a check reads only the manifests")
	require.Less(t, collect(t, b.Root, opts).Requests.Get, int64(2*tags+overhead), "a ranking reads only the configurations")

	setAside(t, b, keepLast(1))
	list := undoWith(t, b.Root, registry.UndoOptions{List: true})
	require.Len(t, list.Images, tags)
	require.Less(t, list.Requests.Total(), int64(overhead), "a list reads nothing by name")

	requests := undoWith(t, b.Root, registry.UndoOptions{}).Requests
	require.Less(t, requests.Put, int64(5*tags+overhead), "an undo writes little but the links")
	require.Less(t, requests.Get, int64(3*tags+overhead), "an undo reads each manifest once, and each tag twice")
}

func TestDatesOfSeveralRepositoriesAreReadAtOnce(t *testing.T) {
	t.Parallel()
	b := withNumbered(t, "MinIO", 3)
	for i := range 3 {
		require.NoError(t, st.Push(b.At(time.Now().Add(-old)), "other", numberedTag(i), numberedImage(3+i)))
	}
	isConfiguration := map[string]bool{}
	for i := range 6 {
		isConfiguration[st.BlobDir(numberedImage(i).Blobs[0].Digest)+"/data"] = true
	}
	var reads atomic.Int64
	p := b.Proxy()
	p.Inject(func(w http.ResponseWriter, r *st.Request) {
		if isConfiguration[r.Name] && reads.Add(1) == 1 { // A repository's first date is read alone.
			assert.Eventually(t, func() bool { return reads.Load() > 1 }, 20*time.Second, time.Millisecond)
		}
		r.Pass(w)
	})

	require.EqualValues(t, 4, collect(t, p.Root, keepLast(1)).Removed.Tags)

	require.EqualValues(t, 6, reads.Load())
}

func TestUndoOfManyTagsKeepsTheirRanksAndEveryPush(t *testing.T) {
	t.Parallel()
	const tags = 120 // This is more than one notice holds.
	for _, treatment := range []string{"honored", "ignored"} {
		t.Run(treatment, func(t *testing.T) {
			t.Parallel()
			b := withNumbered(t, "MinIO", tags+1)
			setAside(t, b, keepLast(1))
			earlier, meanwhile := b.Push("app", "v003", st.Image("earlier")), st.Image("meanwhile")
			push := sync.OnceFunc(func() { assert.NoError(t, st.Push(b, "app", "v110", meanwhile)) })

			report := undoWith(t, serverWith(b, treatment, func(w http.ResponseWriter, r *st.Request) {
				if r.Is("put", st.TagDir("app", "v110")) {
					push()
				}
				r.Pass(w)
			}).Root, registry.UndoOptions{})

			require.EqualValues(t, tags-2, report.Restored.Tags)
			require.Len(t, report.Warnings, 2)
			require.Empty(t, b.Names(notices))
			b.Memory.Advance(10 * time.Minute)
			collect(t, b.Root, keepLast(4))
			require.Equal(t, []string{"v003", "v110", "v119", "v120"}, tagsOf(b))
			b.Pulls("app", "v003", earlier)
			b.Pulls("app", "v110", meanwhile)
			b.Pulls("app", "v119", numberedImage(119))
		})
	}
}

func TestUndoWithoutConditionsGuardsEveryTagOfABatch(t *testing.T) {
	t.Parallel()
	b := withNumbered(t, "", 4)
	setAside(t, b, keepLast(1))
	claimed := st.TagDir("app", "v001")
	var until atomic.Int64

	undoWith(t, serverWith(b, "ignored", func(w http.ResponseWriter, r *st.Request) {
		if r.Is("put", notices) {
			for i := range 3 {
				assert.Contains(t, string(r.Content), st.UseLine(st.TagDir("app", numberedTag(i)), time.Now())[:17])
			}
			until.Store(time.Now().Add(time.Second).UnixNano())
			line := st.UseLine(claimed, time.Unix(0, until.Load()))
			b.Write(claims+"/claim-push", "drydock 1 10\n"+line[:17]+"c"+line[18:])
		}
		assert.False(t, r.Is("put", claimed) && time.Now().UnixNano() < until.Load(), "the tag was written under a claim")
		r.Pass(w)
	}).Root, registry.UndoOptions{})

	require.Len(t, tagsOf(b), 4)
}

// refusing returns a way into the bucket that refuses to write below a directory.
func refusing(b *st.Bucket, dir string) *st.Proxy {
	p := b.Proxy()
	p.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Is("put", dir) {
			st.Fail(w, http.StatusForbidden, "AccessDenied")
			return
		}
		r.Pass(w)
	})
	return p
}

func TestUndoWritesNoIndexBeforeItsChildren(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	child := st.Image("child")
	inner := st.Index(child, st.Image("sibling"))
	outer := b.Push("app", "", st.Index(inner))
	b.Age(old)
	pushDaily(t, b, "v1")
	setAside(t, b, registry.Options{})

	for _, step := range [][2]st.Content{{child, inner}, {inner, outer}} {
		require.Error(t, undo(t.Context(), refusing(b, st.RevisionDir("app", step[0].Digest)).Root))
		b.Lacks("app", step[1].Digest)
	}

	require.NoError(t, undo(t.Context(), b.Root))
	b.Pulls("app", "", outer)
}

func TestRepeatedUndoCompletesATagsHistory(t *testing.T) {
	t.Parallel()
	b := withNumbered(t, "", 2)
	setAside(t, b, keepLast(1))
	entry := st.HistoryDir("app", "v000", numberedImage(0).Digest)
	require.Error(t, undo(t.Context(), refusing(b, entry).Root))

	require.NoError(t, undo(t.Context(), b.Root))

	require.True(t, b.Has(entry+"/link"))
}

var listedEntry = regexp.MustCompile(`(?s)<Contents>.*?</Contents>`)

// forgetful returns a way into the bucket whose recursive listings omit every object.
func forgetful(b *st.Bucket) *st.Proxy {
	p := b.Proxy()
	p.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Call != "list" || r.URL.Query().Has("delimiter") {
			r.Pass(w)
			return
		}
		answer := r.Answer()
		st.Relay(w, answer, listedEntry.ReplaceAll(answer.Body.Bytes(), nil))
	})
	return p
}

func TestUndoTakesNoBlobForLostThatAListingOmits(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"", "MinIO"} {
		b := withNumbered(t, server, 21)
		setAside(t, b, keepLast(1))

		report := undoWith(t, forgetful(b).Root, registry.UndoOptions{})

		require.Empty(t, report.Warnings)
		require.EqualValues(t, 20, report.Restored.Tags)
	}
}

func TestListSeesATagThatAListingOmits(t *testing.T) {
	t.Parallel()
	b := withNumbered(t, "", 21)
	setAside(t, b, keepLast(1))
	b.Push("app", "v003", numberedImage(3))

	require.Len(t, undoWith(t, forgetful(b).Root, registry.UndoOptions{List: true}).Images, 19)
}

func TestListGivesUpListingAStoreThatIsMuchLarger(t *testing.T) {
	t.Parallel()
	b := withNumbered(t, "", 11)
	setAside(t, b, keepLast(1))
	want := undoWith(t, b.Root, registry.UndoOptions{List: true})
	for i := range 5000 {
		require.NoError(t, b.WriteAt(st.BlobDir(st.Layer(fmt.Sprint(i)).Digest)+"/data", nil, time.Now()))
	}

	got := undoWith(t, b.Root, registry.UndoOptions{List: true})

	require.Equal(t, want.Collections, got.Collections)
	require.Equal(t, want.Requests.List, got.Requests.List)
}

func TestCheckFindsDamageThatOnlyAListingShows(t *testing.T) {
	t.Parallel()
	for _, kms := range []bool{false, true} {
		b := withNumbered(t, "MinIO", 5)
		if kms {
			b.Memory.EnableKMS()
		}
		layerOf := func(i int) string { return numberedImage(i).Blobs[1].Digest }
		b.Write(st.LayerDir("app", layerOf(0))+"/link", layerOf(4))
		b.Remove(st.LayerDir("app", layerOf(1)) + "/link")
		b.Write(st.BlobDir(layerOf(2))+"/data", "short")
		b.Remove(st.BlobDir(layerOf(3)) + "/data")

		report, err := registry.Check(t.Context(), b.Root, false, nil)

		require.ErrorContains(t, err, "4 of 5 tags")
		require.Len(t, report.Damage, 4)
	}
}

// rot changes a blob's bytes, but neither its size nor its time.
func rot(t *testing.T, b *st.Bucket, c st.Content, written time.Time) {
	t.Helper()
	require.NoError(t, b.WriteAt(st.BlobDir(c.Digest)+"/data", []byte(strings.ToUpper(string(c.Body))), written))
}

func TestCheckAndUndoDoNotBelieveTheCacheOfManifests(t *testing.T) {
	t.Parallel()
	b, then := withNumbered(t, "MinIO", 40), time.Now().Add(-2*old).Truncate(time.Second)
	// The expired tag's image stays in the registry, and so in the cache, because it has another tag.
	rotten := st.Image("rotten")
	require.NoError(t, st.Push(b.At(then), "app", "expired", rotten))
	require.NoError(t, st.Push(b.At(then), "app", "kept", rotten))
	opts := keepLast(39)
	opts.Retention[0].KeepTags = []string{"^kept$"}
	setAside(t, b, opts)
	rot(t, b, rotten, then)
	b.Remove(st.BlobDir(numberedImage(0).Blobs[1].Digest) + "/data") // An undo tests its images once a blob is lost.
	opts.DryRun = true
	isAboutIt := func(w api.Warning) bool { return strings.HasPrefix(w.Path, st.BlobDir(rotten.Digest)) }
	require.False(t, slices.ContainsFunc(collect(t, b.Root, opts).Warnings, isAboutIt), "the cache does not hide the damage")

	checked, _ := registry.Check(t.Context(), b.Root, false, nil)
	undone := undoWith(t, b.Root, registry.UndoOptions{})

	require.Len(t, checked.BrokenTags, 1)
	require.Equal(t, "kept", checked.BrokenTags[0].Tag)
	require.Zero(t, undone.Restored.Tags)
	b.Lacks("app", "expired")
}

func TestUndoSaysThatItWaitsForAKilledCollector(t *testing.T) {
	t.Parallel()
	b := withNumbered(t, "", 2)
	setAside(t, b, keepLast(1))
	const marker, notice = ".drydock/running/collector-killed", notices + "/notice-left"
	b.Write(marker, "collector\n")
	b.Write(notice, "drydock 1 1200\n"+st.UseLine(st.TagDir("app", "v000"), time.Now()))
	var waits []string

	_, err := registry.Undo(t.Context(), b.Root, registry.UndoOptions{Offline: true}, func(p api.Progress) {
		if strings.HasPrefix(p.Phase, "waiting") {
			b.Remove([]string{marker, notice}[len(waits)])
			waits = append(waits, p.Phase)
		}
	})

	require.NoError(t, err)
	require.Len(t, waits, 2)
	require.Contains(t, waits[0], "for the lock of another collection")
	require.Regexp(t, `^waiting until \d\d:\d\d:\d\d UTC .* killed collection`, waits[1])
	b.Pulls("app", "v000", numberedImage(0))
}
