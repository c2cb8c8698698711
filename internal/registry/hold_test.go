package registry

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func holdOptions(ref string, period time.Duration) HoldOptions {
	return HoldOptions{Ref: ref, Until: time.Now().Add(period).UTC().Truncate(time.Second), Reason: "audit", By: "ana", Operation: "hold-op"}
}

func placeHold(s *st.Store, ref string, period time.Duration) api.Hold {
	s.T.Helper()
	report, err := Hold(s.T.Context(), s.Root, holdOptions(ref, period), nil)
	require.NoError(s.T, err)
	require.Empty(s.T, report.Warnings)
	return report.Holds[0]
}

func releaseHold(s *st.Store, ref string) {
	s.T.Helper()
	_, err := Release(s.T.Context(), s.Root, ReleaseOptions{Ref: ref}, nil)
	require.NoError(s.T, err)
}

func holdsOf(s *st.Store) api.RegistryHoldReport {
	s.T.Helper()
	report, err := Holds(s.T.Context(), s.Root, nil)
	require.NoError(s.T, err)
	return report
}

// withSignedIndex runs a test on a store of each kind in which app:v1 is a signed index, and app:v2 was pushed later.
func withSignedIndex(t *testing.T, test func(t *testing.T, s *st.Store, image, signature st.Content)) {
	t.Helper()
	image := st.Index(st.Image("child"))
	signature := st.Image("signature")
	fill := func(s *st.Store) {
		s.Push("app", "v1", image)
		s.Push("app", image.FollowerTag(".sig"), signature)
		s.Push("app", "v2", st.Image("v2"))
		s.Age(old)
		s.AgeTree(st.TagDir("app", "v2"), old-day)
	}
	t.Run("disk", func(t *testing.T) {
		s := st.New(t)
		fill(s)
		test(t, s, image, signature)
	})
	t.Run("bucket", func(t *testing.T) {
		s := st.New(t)
		fill(s)
		b, _ := s.CopyToBucket(func() *st.Bucket { return st.NewBucket(t) })
		test(t, b.Store, image, signature)
	})
}

func TestHeldImageOutlastsEveryRuleUntilItIsReleased(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		index := s.Push("app", "v0", st.Index(st.Image("child")))
		s.Push("app", "alias", index)
		sbom := s.Push("app", "", st.Image("sbom").About(index))
		apart := s.Push("signatures", index.FollowerTag(".sig"), st.Image("apart"))
		s.Age(old)
		images := pushDaily(s, "app", "v1", "v2")
		before := s.Snapshot("docker")

		held := placeHold(s, "app:v0", day)

		require.Equal(t, before, s.Snapshot("docker"), "the hold counted as a use")
		require.Equal(t, []api.Hold{held}, holdsOf(s).Holds)
		require.Equal(t, "app@"+index.Digest, held.Ref())
		later := s.Push("app", index.FollowerTag(".att"), st.Image("signed later"))
		s.AgeTree(st.TagDir("app", index.FollowerTag(".att")), old)
		opts := keepLast(1)
		opts.PurgeUndo = true
		require.EqualValues(t, 4, keptFor(collect(s, opts), api.KeptHold).Tags)
		s.Freed(images["v1"])
		s.Pulls("app", "v0", index)
		s.Pulls("app", "alias", index)
		s.Pulls("app", "", sbom)
		s.Pulls("app", index.FollowerTag(".att"), later)
		s.Pulls("signatures", index.FollowerTag(".sig"), apart)

		releaseHold(s, "app:alias")

		require.Empty(t, holdsOf(s).Holds)
		s.Age(old)
		s.AgeTree(st.TagDir("app", "v2"), day)
		collect(s, keepLast(1))
		s.Freed(index, sbom, apart, later)
	})
}

func TestHeldImageIsNotTakenToMakeRoom(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2", "v3")
	placeHold(s, "app:v1", day)

	_, gone := fullVolume(s).free(st.Size(images["v2"]), Options{})

	require.Equal(t, []string{"app:v2"}, gone)
}

func TestHoldFollowsTheDigestAndNotTheTag(t *testing.T) {
	s := st.New(t)
	first := s.Push("app", "v1", st.Image("first"))
	placeHold(s, "app:v1", day)
	second := s.Push("app", "v1", st.Image("second"))
	s.Push("app", "v1", st.Image("third"))

	collectOld(s, Options{})

	s.Pulls("app", "", first)
	s.Freed(second)
	releaseHold(s, "app:v1")
	collectOld(s, Options{})
	s.Freed(first)
}

func TestHoldCanOnlyBeExtended(t *testing.T) {
	withSignedIndex(t, func(t *testing.T, s *st.Store, image, _ st.Content) {
		first := placeHold(s, "app:v1", 2*day)
		again := holdOptions(image.Digest, 0)
		again.Until = first.Until
		repeated, err := Hold(t.Context(), s.Root, again, nil)
		require.NoError(t, err)
		require.Equal(t, []api.Hold{first}, repeated.Holds)

		_, err = Hold(t.Context(), s.Root, holdOptions("app:v1", day), nil)
		require.Equal(t, api.CauseRefused, api.CauseOf(err))
		require.ErrorContains(t, err, "can only be extended")

		longer := holdOptions("app@"+image.Digest, 3*day)
		longer.Reason = "appeal"
		_, err = Hold(t.Context(), s.Root, longer, nil)
		require.NoError(t, err)
		holds := holdsOf(s).Holds
		require.Len(t, holds, 1)
		require.Equal(t, []string{first.ID, "v1", "audit; appeal"}, []string{holds[0].ID, holds[0].Tag, holds[0].Reason})
		require.Equal(t, longer.Until, holds[0].Until)

		_, err = Release(t.Context(), s.Root, ReleaseOptions{Ref: first.ID, Records: first.Records}, nil)
		require.ErrorContains(t, err, "was extended")
		_, err = Release(t.Context(), s.Root, ReleaseOptions{Ref: first.ID, DryRun: true}, nil)
		require.NoError(t, err)
		require.Equal(t, holds, holdsOf(s).Holds)
		releaseHold(s, first.ID)
		require.Empty(t, holdsOf(s).Holds)
	})
}

func TestHoldThatHasEndedKeepsNothingAndIsDeleted(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	placeHold(s, "app:v1", day)
	placeHold(s, "app:v1", 3*day)

	collectLater(s, 2*day, keepLast(1))
	require.Len(t, s.Files(journal.Dir), 1)
	s.Pulls("app", "v1", images["v1"])

	collectLater(s, 4*day, keepLast(1))
	require.Empty(t, s.Files(journal.Dir))
	s.Freed(images["v1"])
}

func TestHoldBindsAConfirmedPlan(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2", "v3")
	opts := withDefaults(keepLast(1))
	opts.DryRun, opts.ListManifests = true, true
	_, listed, err := Collect(t.Context(), s.Root, opts, nil)
	require.NoError(t, err)
	var approved []string
	for item := range listed {
		approved = append(approved, item.Key())
	}
	opts.DryRun, opts.Approved, opts.PlannedAt = false, &approved, time.Now()

	placeHold(s, "app:v1", day)
	collect(s, opts)

	s.Pulls("app", "v1", images["v1"])
	s.Freed(images["v2"])
}

func TestHoldBindsACollectionThatIsRunning(t *testing.T) {
	withSignedIndex(t, func(t *testing.T, s *st.Store, image, signature st.Content) {
		// Without its record, only the hold's claim binds, as for a collector that reads no holds once it has planned.
		report := collectAround(s, keepLast(1), func() { releaseHold(s, placeHold(s, "app:v1", day).ID) })

		require.EqualValues(t, 2, keptFor(report, api.KeptClaimed).Tags)
		s.Pulls("app", "v1", image)
		s.Pulls("app", image.FollowerTag(".sig"), signature)
	})
}

// afterScan is a store in which something happens as soon as it has been scanned.
type afterScan struct {
	store.Store
	then func()
}

func (s afterScan) Scan(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	defer s.then()
	return s.Store.Scan(ctx, observer)
}

// listsJournalsEarly is a store in which something happens after the journals were listed, and before the scan.
type listsJournalsEarly struct {
	store.Store
	listed func()
	await  func()
}

func (s listsJournalsEarly) List(ctx context.Context, dir string) ([]string, error) {
	if dir == journal.Dir {
		defer s.listed()
	}
	return s.Store.List(ctx, dir)
}

func (s listsJournalsEarly) Scan(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	s.await()
	return s.Store.Scan(ctx, observer)
}

func TestHoldBindsACollectionThatHasReadTheHoldsButNotScanned(t *testing.T) {
	withSignedIndex(t, func(t *testing.T, s *st.Store, image, signature st.Content) {
		listed := make(chan struct{})
		racing := listsJournalsEarly{stores.At(s.Root), sync.OnceFunc(func() { close(listed) }), func() {
			<-listed
			placeHold(s, "app:v1", day)
		}}

		report, _, err := collectFrom(t.Context(), racing, withDefaults(keepLast(1)), nil)

		require.NoError(t, err)
		require.Zero(t, report.Removed.Tags)
		s.Pulls("app", "v1", image)
		s.Pulls("app", image.FollowerTag(".sig"), signature)
	})
}

func TestHoldThatComesTooLateFailsAndLeavesNothing(t *testing.T) {
	withSignedIndex(t, func(t *testing.T, s *st.Store, _, _ st.Content) {
		racing := afterScan{stores.At(s.Root), sync.OnceFunc(func() { collectAround(s, keepLast(1), func() {}) })}

		report, err := withHolds(t.Context(), racing, nil, func(h *holding) error { return h.place(t.Context(), holdOptions("app:v1", day)) })

		require.ErrorContains(t, err, "nothing was held")
		require.Empty(t, report.Holds)
		require.Empty(t, holdsOf(s).Holds)
	})
}

func TestHoldKeepsTheBlobsOfAnImageThatLostItsLinksAndUndoPutsItBack(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	held := placeHold(s, "app:v1", day)
	require.Zero(t, undo(s).Restored, "an image that is in the registry is not set aside")
	s.Remove(st.TagDir("app", "v1"))
	s.Remove(st.RevisionDir("app", images["v1"].Digest))
	for _, blob := range images["v1"].Blobs {
		s.Remove(st.LayerDir("app", blob.Digest))
	}

	report := collect(s, Options{Request: Request{PurgeUndo: true}})

	require.Zero(t, report.Removed)
	warned(t, report.Warnings, journal.Dir+"/"+held.ID)
	warned(t, holdsOf(s).Warnings, journal.Dir+"/"+held.ID)
	require.Equal(t, api.KeptHold, why(s, "app:v1", WhyOptions{}).Reason)
	_, err := undoBoth(s, UndoOptions{Offline: true, Only: &api.UndoSelection{Operation: held.Operation}})
	require.NoError(t, err)
	s.Pulls("app", "v1", images["v1"])
	require.Equal(t, []api.Hold{held}, holdsOf(s).Holds)
}

func TestHoldThatCannotBeReadFailsARunUntilItIsReleased(t *testing.T) {
	for name, damage := range map[string]func(record map[string]any){
		"newer":      func(record map[string]any) { record["format"] = 3 },
		"older":      func(record map[string]any) { record["format"] = 1 },
		"no image":   func(record map[string]any) { delete(record, "hold") },
		"no end":     func(record map[string]any) { delete(record, "until") },
		"other type": func(record map[string]any) { record["blobs"] = 7 },
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			images := pushDaily(s, "app", "v1", "v2")
			held := placeHold(s, "app:v1", day)
			file := path.Join(journal.Dir, held.Records[0])
			var record map[string]any
			text, err := os.ReadFile(s.Path(file))
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(text, &record))
			damage(record)
			text, err = json.Marshal(record)
			require.NoError(t, err)
			s.Write(file, string(text))

			_, _, err = collectBoth(s, 0, withDefaults(keepLast(1)))

			require.Equal(t, api.CauseFailed, api.CauseOf(err))
			require.ErrorContains(t, err, `"drydock registry release" with `+held.ID)
			s.Pulls("app", "v1", images["v1"])
			require.NotEmpty(t, holdsOf(s).Holds[0].Problem)
			ref := "app:v1"
			if name == "newer" {
				ref = held.ID
			}
			releaseHold(s, ref)
			collect(s, keepLast(1))
			s.Freed(images["v1"])
		})
	}
}

func TestHoldsThatCannotBeListedFailARun(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	s.Write(".drydock/other", "")
	require.NoError(t, os.Symlink("undo", s.Path(journal.Dir))) // Even root cannot list a loop.

	_, _, err := Collect(t.Context(), s.Root, withDefaults(keepLast(1)), nil)

	require.ErrorContains(t, err, "cannot be listed")
	s.Pulls("app", "v1", images["v1"])
}

func TestHoldOrReleaseOfSomethingUnclearChangesNothing(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	s.Push("copy", "latest", images["v2"])
	collect(s, withWindow(keepLast(1)))
	before := s.Snapshot("")
	for ref, message := range map[string]string{
		"copy": "names no tag", "app:v9": "has no app:v9", "app:v1": "put it back", "App:": "not an image reference",
		images["v2"].Digest: "could be app@", images["v2"].Blobs[0].Digest: "has no sha256:",
	} {
		_, err := Hold(t.Context(), s.Root, holdOptions(ref, day), nil)
		require.ErrorContains(t, err, message, ref)
	}
	_, err := Hold(t.Context(), s.Root, holdOptions("app:v2", -day), nil)
	require.ErrorContains(t, err, "has passed")
	require.Equal(t, before, s.Snapshot(""))

	placeHold(s, "app:v2", day)
	placeHold(s, "copy:latest", day)
	for ref, message := range map[string]string{
		images["v2"].Digest: "could be the hold of", "app:v1": "there is no hold", "hold-0": "there is no hold", "copy": "names no tag",
	} {
		_, err := Release(t.Context(), s.Root, ReleaseOptions{Ref: ref}, nil)
		require.ErrorContains(t, err, message, ref)
	}
	require.Len(t, holdsOf(s).Holds, 2)
}

func TestHoldOfADamagedImageCanBeRead(t *testing.T) {
	s := st.New(t)
	child := st.Image("child")
	index := s.Push("app", "v1", st.Index(child))
	s.Push("app", index.FollowerTag(".sig"), st.Image("signature"))
	s.Write(st.LayerDir("app", child.Blobs[0].Digest)+"/link", "garbled")
	s.Write(st.TagDir("app", index.FollowerTag(".sig"))+"/current/link", "")
	s.Write(st.BlobDir(child.Digest)+"/data", "{")
	s.Age(old)

	held := placeHold(s, "app:v1", day)

	require.Equal(t, []api.Hold{held}, holdsOf(s).Holds)
}

// The fixture is the record of a hold in format 2. Never rewrite it: add another for a new format.
func TestHoldOfFormat2IsObeyed(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	records, err := os.ReadDir("testdata/hold-format2")
	require.NoError(t, err)
	text, err := os.ReadFile("testdata/hold-format2/" + records[0].Name())
	require.NoError(t, err)
	s.Write(journal.Dir+"/"+records[0].Name(), string(text))

	require.Zero(t, collect(s, keepLast(1)).Removed)

	held := holdsOf(s).Holds[0]
	require.Equal(t, journal.HoldIDOf("app", layout.Digest(images["v1"].Digest)), held.ID)
	require.Equal(t, []string{"app", "v1", "audit", "ana"}, []string{held.Repository, held.Tag, held.Reason, held.By})
}

func TestHoldBindsACollectionThatCannotSeeItsClaim(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2", "v3")
	placeHold(s, "app:v1", day)
	record := s.Path(s.Files(journal.Dir)[0])
	require.NoError(t, os.Rename(record, record+".later"))

	collectAround(s, keepLast(1), func() { require.NoError(t, os.Rename(record+".later", record)) })

	s.Pulls("app", "v1", images["v1"])
	s.Freed(images["v2"])
}

func TestHoldThatBecomesUnreadableStopsACollection(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	damage := sync.OnceFunc(func() { s.Write(journal.Dir+"/hold-0123456789abcdef.json", "{") })

	_, _, err := Collect(t.Context(), s.Root, withDefaults(keepLast(1)), func(p api.Progress) {
		if p.Phase == "removing" {
			damage()
		}
	})

	require.ErrorContains(t, err, "any image could be held")
	s.Pulls("app", "v1", images["v1"])
}

func TestReleaseTakesAReferenceThatBeginsLikeAnID(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "hold-music", "v1")
	placeHold(s, "hold-music:v1", day)

	releaseHold(s, "hold-music:v1")

	require.Empty(t, holdsOf(s).Holds)
}
