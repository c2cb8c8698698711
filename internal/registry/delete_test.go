package registry

import (
	"context"
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestDeleteRemovesOneImageWithItsPartsAndUndoBringsItBack(t *testing.T) {
	s := st.New(t)
	base := st.Layer("base")
	index := s.Push("app", "v1", st.Index(st.Image("amd64", base), st.Image("arm64")))
	sbom := s.Push("app", "", st.Image("sbom").About(index))
	signatures := sign(s, "app", index)
	other := s.Push("app", "v2", st.Image("other", base))
	garbage := s.Push("app", "", st.Image("garbage"))
	s.Write(st.Repositories+"/app/_uploads/idle/data", "half")
	temporary := st.BlobDir(other.Digest) + "/data.1.tmp"
	s.Write(temporary, "crashed")
	s.Age(old)

	report := mustDelete(s, deleting("app:v1"))

	require.EqualValues(t, 1+len(signatures), report.Removed.Tags)
	require.Zero(t, report.Removed.Bytes)
	require.Equal(t, []api.SharedLayer{{Digest: base.Digest, Bytes: 4, NeededBy: "app:v2"}}, report.SharedLayers)
	require.Equal(t, []string{"v2"}, tagsOf(s, "app"))
	for _, gone := range []st.Content{index, index.Children[0], index.Children[1], sbom} {
		s.Lacks("app", gone.Digest)
	}
	s.Pulls("app", "v2", other)
	s.Pulls("app", "", garbage)
	require.FileExists(t, s.Path(temporary))
	require.FileExists(t, s.Path(st.Repositories+"/app/_uploads/idle/data"))

	collect(s, Options{})
	undoAll(s)
	s.Pulls("app", "v1", index)
	s.Pulls("app", "", sbom)
	for tag, signature := range signatures {
		s.Pulls("app", tag, signature)
	}
}

func TestDeleteOverridesAgeNewestPushAndKeepTagsButLayersKeepTheMinimumAge(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1")
	image := s.Push("app", "v2", st.Image("fresh"))
	opts := deleting("app:v2")
	opts.Settings.Retention = []api.Retention{{KeepTags: []string{"^v"}}}

	report := mustDelete(s, opts)

	for _, kind := range []api.NoticeKind{api.NoticeRecent, api.NoticeNewest, api.NoticeKeepTags} {
		require.Equal(t, []string{"app:v2"}, noticesOf(report, kind), kind)
	}
	s.Lacks("app", "v2")
	s.Lacks("app", image.Digest)
	require.Contains(t, report.Note, "still protects 2 layers")
	require.NoError(t, s.PutManifest("app", "late", image))
	s.Pulls("app", "late", image)
}

func TestDeleteLeavesAnImageThatAnotherTagHas(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("shared"))
	s.Push("app", "stable", image)
	s.Push("copy", "v1", image)
	s.Push("bundle", "all", st.Index(image))
	s.Age(old)

	refusesToDelete(s, deleting("app@"+image.Digest), "needs it")
	report := mustDelete(s, deleting("app:v1"))

	require.Equal(t, api.Removed{Tags: 1}, report.Removed)
	require.ElementsMatch(t, []string{"app:stable", "copy:v1", "bundle:all"}, noticesOf(report, api.NoticeShared))
	s.Pulls("app", "stable", image)
	undoAll(s)
	s.Pulls("app", "v1", image)
}

func TestDeleteTakesDigestsAndASignatureWithoutItsImage(t *testing.T) {
	s := st.New(t)
	signed := s.Push("app", "v1", st.Image("signed"))
	signature := s.Push("app", signed.FollowerTag(".sig"), st.Image("signature"))
	here, everywhere := st.Image("here"), st.Image("everywhere")
	for _, repo := range []string{"app", "other"} {
		s.Push(repo, "", here)
		s.Push(repo, "", everywhere)
	}
	s.Age(old)

	mustDelete(s, deleting("app@"+here.Digest, everywhere.Digest, "app:"+signed.FollowerTag(".sig")))

	s.Lacks("app", here.Digest)
	s.Pulls("other", "", here)
	s.Lacks("app", everywhere.Digest)
	s.Lacks("other", everywhere.Digest)
	s.Lacks("app", signature.Digest)
	s.Pulls("app", "v1", signed)
}

func TestDeleteOfARepositoryTakesOnlyThatName(t *testing.T) {
	s := st.New(t)
	image := st.Image("shared")
	for _, repo := range []string{"team.app", "team-app", "team.app/child"} {
		s.Push(repo, "v1", image)
		sign(s, repo, image)
	}
	untagged := s.Push("team.app", "", st.Image("untagged"))
	s.Age(old)
	opts := deleting()
	opts.Request.Repos = []string{"team.app"}

	require.EqualValues(t, 1, mustDelete(s, opts).Removed.Repositories)

	catalog, err := s.Catalog()
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"team-app", "team.app/child"}, catalog)
	s.Pulls("team-app", "v1", image)

	opts.Request.Repos = []string{"team.*"}
	require.EqualValues(t, 2, mustDelete(s, opts).Removed.Repositories)
	collect(s, Options{})
	undoAll(s)
	s.Pulls("team.app", "", untagged)
	s.Pulls("team.app/child", "v1", image)
}

func TestDeleteGuessesNoName(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "latest", st.Image("app"))
	s.Age(old)

	refusesToDelete(s, deleting("app:latest", "app:typo"), "has no app:typo")
	refusesToDelete(s, deleting("my.team/app:latest"), "has no my.team/app:latest")
	refusesToDelete(s, deleting("app:latest@"+st.Image("other").Digest), "has no app:latest@")
	opts := deleting()
	opts.Request.Repos = []string{"ap"}
	refusesToDelete(s, opts, "no repository")
	for text, want := range map[string]string{"app": "names no tag", "elsewhere:5000/app:latest": "not one of the target's hosts"} {
		opts = deleting(text)
		opts.Settings.InUse.Hosts = []string{"registry.example.com"}
		require.ErrorContains(t, opts.Validate(), want)
	}

	opts.Request.Refs = []string{"registry.example.com/app:latest@" + image.Digest}
	mustDelete(s, opts)
	refusesToDelete(s, deleting("app:latest"), "operation deletion set it aside")
}

func TestDeleteOfAnImageInUseNeedsTheFlag(t *testing.T) {
	child := st.Image("amd64")
	index := st.Index(child)
	for name, inUse := range map[string]InUse{
		"by its tag":      {Images: []Image{{Ref: "registry/app:v1", UsedBy: "unrelated"}, {Ref: "app:v1", UsedBy: "Deployment web"}}},
		"by another tag":  {Images: []Image{{Ref: "app:stable", UsedBy: "Deployment web"}}},
		"by one platform": {Images: []Image{{Ref: "mirror.example.com/app@" + child.Digest, UsedBy: "Deployment web"}}},
		"perhaps":         {Unknown: "Deployment web cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			s.Push("app", "v1", index)
			s.Push("app", "stable", index)
			s.Age(old)
			opts := deleting("app:v1")
			opts.Settings.InUse = inUse

			refusesToDelete(s, opts, "Deployment web")
			opts.Request.InUse = true
			mustDelete(s, opts)

			s.Lacks("app", "v1")
		})
	}
}

func TestDeleteKeepsToTheTargetsLimits(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2")

	opts := deleting("app:v1", "app:v2")
	opts.Settings.Caps = policy.Caps{MaxTags: new(int64(1))}
	refusesToDelete(s, opts, "limits.maxTags")

	opts = deleting("app:v2")
	opts.LeastAge = api.Duration(60 * time.Hour)
	refusesToDelete(s, opts, "limits.minAge")
	opts.Request.Refs = []string{"app:v1"}
	mustDelete(s, opts)
	require.Equal(t, []string{"v2"}, tagsOf(s, "app"))
}

func TestDeleteLeavesWhatWasPushedSinceThePlan(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "moved", "same", "plain")
	opts := deleting()
	opts.Request.Repos = []string{"app"}
	_, opts = planDeletion(s, opts)
	opts.Settings.PlannedAt = opts.Settings.PlannedAt.Add(-time.Minute) // The test is faster than the clock of some filesystems.
	moved := s.Push("app", "moved", st.Image("fixed"))
	s.AgeTree(st.TagDir("app", "moved"), old) // Only its digest shows this push.
	s.Push("app", "same", images["same"])

	report, err := deleteBoth(s, opts)

	require.NoError(t, err)
	require.Subset(t, noticesOf(report, api.NoticeStays), []string{"app:moved", "app:same"})
	s.Pulls("app", "moved", moved)
	s.Pulls("app", "same", images["same"])
	s.Lacks("app", "plain")
	s.Lacks("app", images["moved"].Digest)
}

func TestDeleteHonoursClaimsAndTriesAgain(t *testing.T) {
	for _, released := range []bool{true, false} {
		s := st.New(t)
		image := pushDaily(s, "app", "v1", "v2")["v1"]
		use := liveGate(s).Begin()
		require.NoError(t, use.Hold(t.Context(), st.RevisionDir("app", image.Digest)))

		report, err := deleteWaiting(t.Context(), stores.At(s.Root), deleting("app:v1"), func(time.Duration) {
			s.Pulls("app", "", image)
			if released {
				require.NoError(t, use.Release())
			}
		})

		require.NoError(t, use.Release())
		if !released {
			require.ErrorContains(t, err, image.Digest+" stays because clients keep using it")
			s.Pulls("app", "", image)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, []string{"app:v1", "app@" + image.Digest}, refsOf(report))
		undoAll(s)
		s.Pulls("app", "v1", image)
	}
}

func TestDeleteInABucketWaitsOutTheClaimOfARequest(t *testing.T) {
	b, image := st.NewBucket(t), st.Image("app")
	require.NoError(t, st.Push(b, "app", "v1", image))
	b.Age(old)
	gate, err := stores.At(b.Root).OpenGate(zerolog.Nop())
	require.NoError(t, err)
	defer gate.Close()
	use := gate.Begin()
	require.NoError(t, use.Add(t.Context(), store.Use{Writes: true, Name: "app", Repo: gate.Resolve("app"), Tag: "v1"}))
	require.NoError(t, use.Release())
	opts, waits := deleting("app:v1"), 0
	opts.Settings.Offline = false

	_, err = deleteWaiting(t.Context(), stores.At(b.Root), opts, func(time.Duration) {
		waits++
		b.Pulls("app", "v1", image)
	})

	require.NoError(t, err)
	require.Positive(t, waits)
	b.Lacks("app", "v1")
	b.Lacks("app", image.Digest)
}

func TestDeleteSparesALayerThatAPushFindsAfterTheScan(t *testing.T) {
	s := st.New(t)
	image := pushDaily(s, "app", "v1", "v2")["v1"]
	layer, use := image.Blobs[1], liveGate(s).Begin()
	head := sync.OnceFunc(func() {
		require.NoError(t, errors.Join(use.Add(t.Context(), st.LayerDir("app", layer.Digest)), use.Release()))
	})

	_, err := Delete(t.Context(), s.Root, deleting("app:v1"), func(p api.Progress) {
		if p.Phase == "removing" {
			head()
		}
	})

	require.NoError(t, err)
	_, err = s.GetBlob("app", layer.Digest)
	require.NoError(t, err)
}

func TestDeleteOfAnUnreadableImageTakesNothingElse(t *testing.T) {
	s := st.New(t)
	broken, untagged := s.Push("app", "v1", st.Image("broken")), s.Push("app", "", st.Image("untagged"))
	s.Remove(st.BlobDir(broken.Digest))
	s.Age(old)

	mustDelete(s, deleting("app:v1"))

	s.Lacks("app", "v1")
	s.Pulls("app", "", untagged)
}

// withoutRoom is a store on which no journal can be written.
type withoutRoom struct{ store.Store }

type writerWithoutRoom struct{ store.Writer }

func (s withoutRoom) Lock(ctx context.Context, vouched bool) (store.Writer, error) {
	w, err := s.Store.Lock(ctx, vouched)
	return writerWithoutRoom{w}, err
}

func (writerWithoutRoom) WriteFile(context.Context, string, []byte) error { return syscall.ENOSPC }

func TestDeleteOnAFullVolumeCanOnlyErase(t *testing.T) {
	s := st.New(t)
	image := pushDaily(s, "app", "v1")["v1"]

	_, err := deleteWaiting(t.Context(), withoutRoom{stores.At(s.Root)}, deleting("app:v1"), nil)

	require.ErrorContains(t, err, "cannot write the undo journal")
	s.Pulls("app", "v1", image)

	s.Age(time.Minute)
	_, err = deleteWaiting(t.Context(), withoutRoom{stores.At(s.Root)}, erasing("app:v1"), nil)

	require.NoError(t, err)
	s.Freed(image)
}

func TestDeleteIsRefusedForAHeldImageEvenUnderAConfirmedPlan(t *testing.T) {
	s := st.New(t)
	image := pushDaily(s, "app", "v1", "v2")["v1"]
	_, confirmed := planDeletion(s, erasing("app:v1"))
	placeHold(s, "app@"+image.Digest, day)
	whole := deleting()
	whole.Request.Repos = []string{"app"}

	for _, opts := range []DeleteOptions{deleting("app:v1"), confirmed, whole} {
		opts.Request.InUse = true
		refusesToDelete(s, opts, "it is held until")
	}
}

func TestDeleteYieldsToAHoldThatIsPlacedWhileItRuns(t *testing.T) {
	s := st.New(t)
	image := pushDaily(s, "app", "v1", "v2")["v1"]
	holding := afterScan{stores.At(s.Root), sync.OnceFunc(func() { placeHold(s, "app:v1", day) })}

	_, err := deleteWaiting(t.Context(), holding, erasing("app:v1"), nil)

	require.ErrorContains(t, err, "it is held until")
	s.Pulls("app", "v1", image)
}

func TestWhySaysThatADeleteRemovedATag(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2")
	mustDelete(s, deleting("app:v1"))

	report, err := Why(t.Context(), s.Root, WhyOptions{Collection: Options{Request: Request{Explain: "app:v1"}}}, nil)

	require.NoError(t, err)
	require.Contains(t, strings.Join(report.Because, " "), "registry delete")
}
