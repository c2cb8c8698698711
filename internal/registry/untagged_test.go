package registry

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// unattended runs a collection that nobody has confirmed, after checking that a dry run predicts it.
func unattended(s *st.Store, opts Options) api.RegistryGCReport {
	s.T.Helper()
	opts.Remote, opts.MinAge, opts.DryRun = true, new(api.Duration(time.Hour)), true
	plan, _, err := Collect(s.T.Context(), s.Root, opts, nil)
	require.NoError(s.T, err)
	opts.DryRun = false
	report, _, err := collectBoth(s, 0, opts)
	require.NoError(s.T, err)
	require.Equal(s.T, plan.Removed, report.Removed)
	require.Equal(s.T, plan.Withheld, report.Withheld)
	return report
}

// overwrite pushes an image as app:latest 100 days ago, and another over it some time ago. It returns the first.
func overwrite(s *st.Store, first st.Content, ago time.Duration) st.Content {
	s.T.Helper()
	s.Push("app", "latest", first)
	second := s.Push("app", "latest", st.Image("second"))
	s.Age(100 * day)
	s.AgeTree(st.RevisionDir("app", second.Digest), ago)
	s.AgeTree(st.Repositories+"/app/_manifests/tags", ago)
	return first
}

// used leaves the only trace that an older gate leaves of a pull, or of the loss of a tag.
func used(s *st.Store, image st.Content, ago time.Duration) {
	s.T.Helper()
	s.AgeTree(st.RevisionDir("app", image.Digest), ago)
	s.AgeTree(st.RevisionDir("app", image.Digest)+"/link", 100*day)
}

func stamped(s *st.Store, name func(string) string, image st.Content, ago time.Duration) {
	s.T.Helper()
	used(s, image, ago)
	s.Write(name(st.RevisionDir("app", image.Digest)), "")
	s.AgeTree(name(st.RevisionDir("app", image.Digest)), ago)
}

func TestUntaggedImageStaysWithoutARuleOrAYes(t *testing.T) {
	s := st.New(t)
	orphan := st.Image("orphan").Blobs[0]
	require.NoError(t, s.PutBlob("app", orphan))
	image := overwrite(s, st.Image("first"), 50*day)

	report := unattended(s, Options{})

	s.Pulls("app", "", image)
	s.Freed(orphan)
	require.Len(t, report.Withheld, 1)
	require.Equal(t, api.KeptNoRule, report.Withheld[0].Reason)
	require.Equal(t, st.Size(image), report.Withheld[0].Bytes)
	require.Contains(t, report.Withheld[0].Message, "--untagged-after")

	require.Empty(t, unattended(s, Options{Request: Request{KeepUntagged: true}}).Withheld)
	require.EqualValues(t, 1, collect(s, Options{}).Untagged.Images)
	s.Freed(image)
}

func TestImageOfAnExpiredTagGoesWithoutAYes(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")

	require.Empty(t, unattended(s, keepLast(1)).Withheld)

	s.Freed(images["v1"])
}

func TestUntaggedAfterCountsFromTheLastPushPullOrLossOfATag(t *testing.T) {
	for name, test := range map[string]struct {
		lost, pulled time.Duration
		after        api.Duration
		goes         bool
	}{
		"long untagged":                     {50 * day, 0, days(7), true},
		"overwritten lately, with no gate":  {3 * day, 0, days(7), false},
		"pulled lately":                     {50 * day, 3 * day, days(7), false},
		"pulled before the period":          {50 * day, 10 * day, days(7), true},
		"the minimum age bounds the period": {time.Minute, 0, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			image := overwrite(s, st.Image("first"), test.lost)
			if test.pulled > 0 {
				stamped(s, stamp.Pulled, image, test.pulled)
			}
			hadGate(s, 200*day, 0)

			report := unattended(s, Options{Request: Request{UntaggedAfter: &test.after}})

			require.Equal(t, test.goes, report.Untagged.Images == 1)
			require.Empty(t, report.Withheld)
			require.Zero(t, collect(s, Options{Request: Request{UntaggedAfter: &test.after}}).Removed.Manifests, "a yes overrode the rule")
		})
	}
}

func TestYesSparesAnImageThatWasPulledWithoutItsTag(t *testing.T) {
	child := st.Image("child")
	for name, test := range map[string]struct {
		history func(s *st.Store, index st.Content)
		// goesByYes and goesByFree say what a confirmed run does, and an unconfirmed one with a goal of free space.
		goesByYes, goesByFree bool
	}{
		"pulled after the loss": {func(s *st.Store, index st.Content) {
			stamped(s, stamp.Untagged, index, 10*day)
			stamped(s, stamp.Pulled, index, 26*time.Hour)
		}, false, false},
		"pulled before the loss": {func(s *st.Store, index st.Content) {
			stamped(s, stamp.Pulled, child, 11*day)
			stamped(s, stamp.Pulled, index, 11*day)
			stamped(s, stamp.Untagged, index, 10*day)
		}, true, true},
		"only a child was pulled": {func(s *st.Store, index st.Content) {
			stamped(s, stamp.Untagged, index, 10*day)
			stamped(s, stamp.Pulled, child, 2*day)
		}, false, false},
		"pulled long ago":                   {func(s *st.Store, index st.Content) { stamped(s, stamp.Pulled, index, 31*day) }, true, true},
		"an older gate saw a later use":     {func(s *st.Store, index st.Content) { used(s, index, 2*day) }, false, false},
		"an older gate saw the overwriting": {func(s *st.Store, index st.Content) { used(s, index, 10*day) }, true, true},
		"an older gate left it unknown":     {func(s *st.Store, index st.Content) { used(s, index, 20*day) }, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			index := overwrite(s, st.Index(child), 10*day)
			test.history(s, index)

			free := Options{Request: Request{DryRun: true, MinAge: new(api.Duration(time.Hour)), Free: "1B"}}
			plan, _, err := collectFrom(t.Context(), fullVolume(s).store(), free, nil)
			require.NoError(t, err)
			require.Equal(t, test.goesByFree, plan.Untagged.Images == 1)

			report := collect(s, Options{})
			require.Equal(t, test.goesByYes && !test.goesByFree, report.Untagged.MaybePulled == 1)
			if test.goesByYes {
				s.Freed(index)
			} else {
				s.Pulls("app", "", index)
			}
		})
	}
}

func TestYesCoversOnlyTheUntaggedImagesOfItsPlan(t *testing.T) {
	s := st.New(t)
	shown := overwrite(s, st.Image("first"), 50*day)
	_, listing, err := Collect(t.Context(), s.Root, withDefaults(Options{Request: Request{DryRun: true}}), nil)
	require.NoError(t, err)
	listed := slices.Collect(listing)
	require.Len(t, listed, 1)
	unseen := s.Push("app", "", st.Image("later"))

	collectOld(s, Options{Approved: &[]string{listed[0].Key()}})

	s.Freed(shown)
	s.Pulls("app", "", unseen)
}

func TestStampsOfFormat1KeepTheirNames(t *testing.T) {
	const revision = "docker/registry/v2/repositories/app/_manifests/revisions/sha256/0"
	require.Equal(t, ".drydock/stamps.v1/abc9b38b91d351047af5b766a70b4a0c.pulled", stamp.Pulled(revision))
	require.Equal(t, ".drydock/stamps.v1/abc9b38b91d351047af5b766a70b4a0c.untagged", stamp.Untagged(revision))
}

func TestOldStampsAreRemoved(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("v1"))
	stamped(s, stamp.Untagged, image, 31*day)
	stamped(s, stamp.Pulled, image, 29*day)

	collect(s, Options{})

	require.Equal(t, []string{stamp.Pulled(st.RevisionDir("app", image.Digest))}, s.Files(stamp.Dir))
}

func TestPeriodsWaitUntilPullsAreKnownForThatLong(t *testing.T) {
	for setting, opts := range map[string]Options{
		"olderThan":      {Request: Request{Retention: []api.Retention{{Repos: []string{"app"}, OlderThan: days(30)}}}},
		"abandonedAfter": {Request: Request{Retention: []api.Retention{{Repos: []string{"app"}, KeepLast: 5, AbandonedAfter: days(30)}}}},
		"untaggedAfter":  {Request: Request{UntaggedAfter: new(days(30))}},
	} {
		t.Run(setting, func(t *testing.T) {
			prepare := func(knownFor time.Duration) *st.Store {
				s := st.New(t)
				s.Push("other", "v1", st.Image("other"))
				s.Push("app", "v1", st.Image("v1"))
				if setting == "untaggedAfter" {
					s.Push("app", "v1", st.Image("v1 again"))
				}
				s.Push("app", "v2", st.Image("v2"))
				s.Age(100 * day)
				s.AgeTree(st.TagDir("app", "v2"), 90*day)
				hadGate(s, knownFor, 0)
				return s
			}
			s := prepare(day)
			waiting := unattended(s, opts)
			require.Zero(t, waiting.Removed)
			require.Len(t, waiting.Withheld, 1)
			require.Equal(t, api.KeptPullsUnknown, waiting.Withheld[0].Reason)
			require.Contains(t, waiting.Withheld[0].Message, "judgeByPushes")

			byPushes := opts
			byPushes.JudgeByPushes = true
			require.Equal(t, waiting.Withheld[0].Bytes, unattended(s, byPushes).Removed.Bytes)
			require.Equal(t, waiting.Withheld[0].Bytes, collect(prepare(day), opts).Removed.Bytes, "a yes lifts the wait")
			require.Equal(t, waiting.Withheld[0].Bytes, unattended(prepare(31*day), opts).Removed.Bytes)

			s = prepare(200 * day)
			hadGate(s, 200*day, 20*day)
			offline := opts
			offline.Offline = true
			_, _, err := collectBoth(s, 0, offline)
			require.Equal(t, api.CauseRefused, api.CauseOf(err))
			require.ErrorContains(t, err, setting)
			require.ErrorContains(t, err, "judgeByPushes")
		})
	}
}

func TestKeepLastDoesNotWaitForPulls(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2", "v3")

	report := unattended(s, Options{Request: Request{Retention: []api.Retention{{KeepLast: 2, AbandonedAfter: days(1)}}}})

	require.Equal(t, []string{"v2", "v3"}, tagsOf(s, "app"))
	require.EqualValues(t, 2, report.Withheld[0].Tags)
}
