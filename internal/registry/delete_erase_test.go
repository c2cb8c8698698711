package registry

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// requireErased requires that no data is left of an image, apart from some layers.
func requireErased(s *st.Store, image st.Content, shared ...st.Content) {
	s.T.Helper()
	stays := map[string]bool{}
	for _, layer := range shared {
		stays[layer.Digest] = true
	}
	for _, c := range image.All() {
		if !stays[c.Digest] {
			require.NoDirExists(s.T, s.Path(st.BlobDir(c.Digest)))
		}
	}
}

func TestEraseTakesTheImagesOwnBytesAndListsTheRest(t *testing.T) {
	s := st.New(t)
	base := st.Layer("base")
	leaked := s.Push("app", "leaked", st.Index(st.Image("secret", base)))
	signature := s.Push("app", leaked.FollowerTag(".sig"), st.Image("signature"))
	other := s.Push("other", "v1", st.Image("other", base))
	for _, layer := range leaked.Children[0].Blobs { // A push that mounted these was abandoned.
		require.NoError(t, s.PutBlob("abandoned", layer))
	}
	s.Age(old)

	report := mustDelete(s, erasing("app:leaked"))

	requireErased(s, leaked, base)
	s.Freed(signature)
	s.Pulls("other", "v1", other)
	require.DirExists(t, s.Path(st.LayerDir("abandoned", base.Digest)))
	require.Equal(t, []api.SharedLayer{{Digest: base.Digest, Bytes: 4, NeededBy: "other:v1"}}, report.SharedLayers)
	require.Nil(t, report.Undo)
	require.Empty(t, s.Files(journal.Dir))
}

func TestEraseTakesTheTagAtOnceAndTheLayersAfterFiveMinutes(t *testing.T) {
	s := st.New(t)
	leaked := s.Push("app", "leaked", st.Image("secret"))
	s.Age(time.Minute)
	plan, _ := planDeletion(s, erasing("app:leaked"))
	require.Contains(t, plan.Note, "waits for about 4m")
	var waited time.Duration

	report, err := deleteWaiting(t.Context(), stores.At(s.Root), erasing("app:leaked"), func(wait time.Duration) {
		waited += wait
		s.Lacks("app", leaked.Digest)
		for _, layer := range leaked.Blobs {
			_, err := s.GetBlob("app", layer.Digest)
			require.NoError(t, err)
		}
	})

	require.NoError(t, err)
	require.InDelta(t, 4*time.Minute, waited, float64(30*time.Second))
	require.Equal(t, plan.Removed, report.Removed)
	s.Freed(leaked)
	require.Empty(t, s.Files(journal.Dir))
}

func TestEraseOfAFreshRepositoryWorksOnBothKindsOfStore(t *testing.T) {
	s := st.New(t)
	kept := pushDaily(s, "other", "v1")["v1"]
	leaked := s.Push("app", "leaked", st.Index(st.Image("secret")))
	opts := erasing()
	opts.Request.Repos = []string{"app"}

	require.EqualValues(t, 1, mustDelete(s, opts).Removed.Repositories)

	s.Freed(leaked)
	s.Pulls("other", "v1", kept)
}

func TestEraseIsRefusedWhileSomethingUnnamedHasTheImage(t *testing.T) {
	child := st.Image("secret")
	leaked := st.Index(child)
	for ref, push := range map[string]func(*st.Store){
		"app:stable":            func(s *st.Store) { s.Push("app", "stable", leaked) },
		"copy:v1":               func(s *st.Store) { s.Push("copy", "v1", leaked) },
		"app:amd64":             func(s *st.Store) { s.Push("app", "amd64", child) },
		"app:bundle":            func(s *st.Store) { s.Push("app", "bundle", st.Index(leaked)) },
		"copy@" + leaked.Digest: func(s *st.Store) { s.Push("copy", "", leaked) },
	} {
		s := st.New(t)
		s.Push("app", "leaked", leaked)
		push(s)
		s.Age(old)

		refusesToDelete(s, erasing("app:leaked"), ref+" still has")
		mustDelete(s, erasing("app:leaked", ref))

		s.Freed(leaked)
	}
}

func TestEraseReachesIntoUndoWindowsAndLeavesTheirOtherImages(t *testing.T) {
	s := st.New(t)
	base := st.Layer("base")
	leaked := s.Push("app", "leaked", st.Index(st.Image("secret", base)))
	s.Push("app", "alias", leaked)
	s.Push("copy", "v1", leaked)
	sibling := s.Push("app", "sibling", st.Image("sibling", base))
	bundle := s.Push("app", "bundle", st.Index(leaked))
	pushDaily(s, "app", "v1")
	s.Age(old)
	mustDelete(s, deleting("app:leaked", "app:alias", "app:sibling", "app:bundle"))
	mustDelete(s, deleting("copy:v1"))

	refusesToDelete(s, erasing("app:leaked", "app:alias", "copy:v1"), "app:bundle@"+bundle.Digest+" (set aside)")
	report := mustDelete(s, erasing("app:leaked", "app:alias", "copy:v1", "app:bundle"))

	requireErased(s, bundle, base)
	require.Subset(t, refsOf(report), []string{"app:leaked", "app:alias", "copy:v1"})
	needer := "app:sibling@" + sibling.Digest + " (set aside)"
	require.Equal(t, []api.SharedLayer{{Digest: base.Digest, Bytes: 4, NeededBy: needer}}, report.SharedLayers)
	undone, err := undoBoth(s, UndoOptions{Offline: true})
	require.NoError(t, err)
	require.Empty(t, undone.Warnings)
	require.Equal(t, []string{"sibling", "v1"}, tagsOf(s, "app"))
	s.Pulls("app", "sibling", sibling)
}

func TestEraseOfATagLeavesTheImagesThatItHadBefore(t *testing.T) {
	s := st.New(t)
	earlier := s.Push("app", "latest", st.Image("earlier"))
	pushDaily(s, "app", "v1")
	s.Age(old)
	mustDelete(s, deleting("app:latest"))
	leaked := s.Push("app", "latest", st.Image("secret"))
	s.Age(old)

	mustDelete(s, erasing("app:latest"))

	s.Freed(leaked)
	undoAll(s)
	s.Pulls("app", "latest", earlier)
}

func TestEraseEmptiesTheQuarantineOfTheImage(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "leaked", "v2")
	ours, theirs := images["leaked"].Blobs[1].Digest, images["v2"].Blobs[1].Digest
	for _, digest := range []string{ours, theirs} {
		s.Remove(st.BlobDir(digest))
		s.Write(quarantine.Path(layout.Digest(digest)), "damaged")
	}

	require.EqualValues(t, 1, mustDelete(s, erasing("app:leaked")).Quarantined)

	require.Equal(t, []string{quarantine.Path(layout.Digest(theirs))}, s.Files(quarantine.Dir))
}

func TestEraseFailsWhileALayerIsClaimedAndARepeatFinishesIt(t *testing.T) {
	s := st.New(t)
	leaked := s.Push("app", "leaked", st.Index(st.Image("secret")))
	pushDaily(s, "app", "v1")
	s.Age(old)
	layer, use := leaked.Children[0].Blobs[1], liveGate(s).Begin()
	require.NoError(t, use.Hold(t.Context(), st.BlobDir(layer.Digest)))

	report, err := deleteWaiting(t.Context(), stores.At(s.Root), erasing("app:leaked"), nil)

	require.Equal(t, api.CauseFailed, api.CauseOf(err))
	require.Contains(t, report.Remaining,
		api.Warning{Path: st.BlobDir(layer.Digest) + "/data", Message: "it stays because clients keep using it"})
	require.NoError(t, use.Release())
	mustDelete(s, erasing("app:leaked"))
	s.Freed(leaked)
	require.Empty(t, s.Files(journal.Dir))
}

func TestEraseThatIsInterruptedCanBeRepeated(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1")
	leaked := s.Push("app", "leaked", st.Image("secret"))
	s.Age(time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	_, err := deleteWaiting(ctx, stores.At(s.Root), erasing("app:leaked"), func(time.Duration) { cancel() })

	require.ErrorIs(t, err, context.Canceled)
	mustDelete(s, erasing("app:leaked"))
	s.Freed(leaked)
}

func TestEraseFailsIfTheImageIsPushedAgainWhileItWaits(t *testing.T) {
	for repo, why := range map[string]string{"app": "it was pushed again since the plan", "copy": "copy:again needs it"} {
		s := st.New(t)
		leaked := s.Push("app", "leaked", st.Image("secret"))
		s.Age(time.Minute)
		push := func(time.Duration) { s.Push(repo, "again", leaked) }

		report, err := deleteWaiting(t.Context(), stores.At(s.Root), erasing("app:leaked"), push)

		require.Equal(t, api.CauseFailed, api.CauseOf(err))
		require.Contains(t, report.Remaining, api.Warning{
			Path: st.BlobDir(leaked.Digest) + "/data", Message: "it stays because " + why,
		})
		s.Pulls(repo, "again", leaked)
	}
}

func TestEraseFailsIfItCannotKnowWhatRemains(t *testing.T) {
	for want, damage := range map[string]func(*st.Store, st.Content){
		"cannot be read":           func(s *st.Store, _ st.Content) { s.Write(journal.Dir+"/damaged.json", "{") },
		"its layers are not known": func(s *st.Store, leaked st.Content) { s.Remove(st.BlobDir(leaked.Digest)) },
	} {
		s := st.New(t)
		damage(s, pushDaily(s, "app", "leaked", "v2")["leaked"])

		_, err := deleteBoth(s, erasing("app:leaked"))

		require.Equal(t, api.CauseFailed, api.CauseOf(err))
		require.ErrorContains(t, err, want)
	}
}

// cachedBucket returns a bucket with an old image, which a collection has put into the cache of manifests.
func cachedBucket(t *testing.T) (*st.Bucket, st.Content) {
	t.Helper()
	b, leaked := st.NewBucket(t), st.Image("secret")
	require.NoError(t, st.Push(b, "app", "leaked", leaked))
	require.NoError(t, st.Push(b, "other", "v1", st.Image("other")))
	b.Age(old)
	_, _, err := Collect(t.Context(), b.Root, withDefaults(Options{}), nil)
	require.NoError(t, err)
	require.True(t, isCached(t, b, leaked))
	return b, leaked
}

func isCached(t *testing.T, b *st.Bucket, image st.Content) bool {
	t.Helper()
	s := stores.At(b.Root)
	require.NoError(t, s.Open(t.Context()))
	for _, name := range b.Names(".drydock/manifests") {
		packed, err := s.ReadFile(t.Context(), name, 1<<20)
		require.NoError(t, err)
		pack, err := gzip.NewReader(bytes.NewReader(packed))
		require.NoError(t, err)
		content, err := io.ReadAll(pack)
		require.NoError(t, err)
		if bytes.Contains(content, image.Body) {
			return true
		}
	}
	return false
}

func TestEraseFailsUntilTheBucketsCacheHasDroppedTheManifest(t *testing.T) {
	b, leaked := cachedBucket(t)
	proxy := b.Proxy()
	proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
		if strings.HasPrefix(r.Name, ".drydock/manifests/") && r.Method != http.MethodGet {
			st.Fail(w, http.StatusForbidden, "AccessDenied")
			return
		}
		r.Pass(w)
	})

	_, err := Delete(t.Context(), proxy.Root, erasing("app:leaked"), nil)

	require.Equal(t, api.CauseFailed, api.CauseOf(err))
	require.ErrorContains(t, err, "cache of manifests could not be deleted")
	_, err = Delete(t.Context(), b.Root, erasing("app:leaked"), nil)
	require.NoError(t, err)
	require.False(t, isCached(t, b, leaked))
	b.Freed(leaked)
}

func TestEraseFailsInABucketThatKeepsVersions(t *testing.T) {
	b, leaked := cachedBucket(t)
	b.Memory.EnableVersioning()

	report, err := Delete(t.Context(), b.Root, erasing("app:leaked"), nil)

	require.Equal(t, api.CauseFailed, api.CauseOf(err))
	require.ErrorContains(t, err, "keeps old versions")
	require.Zero(t, report.Removed.Bytes)
	require.Len(t, report.Remaining, 1+len(leaked.All()))
	require.False(t, isCached(t, b, leaked))
	b.Freed(leaked)
}
