package registry

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/store"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const capacity = 100 << 20

var roomy = store.Space{Capacity: capacity, Free: capacity / 2}

// shortBy is a volume that lacks this many bytes to have room for default windows.
func shortBy(bytes int64) store.Space {
	return store.Space{Capacity: capacity, Free: capacity*roomyPercent/100 - bytes}
}

// collectOn collects on a volume with this space, after checking that a dry run predicts the outcome.
func collectOn(s *st.Store, space store.Space, opts Options) (api.RegistryGCReport, error) {
	s.T.Helper()
	opts = withDefaults(opts)
	opts.DryRun, opts.DefaultWindow = true, opts.undoWindow() == 0
	plan, _, predicted := collectFrom(s.T.Context(), sized{newRig(s.Root), space}, opts, nil)
	opts.DryRun = false
	before := s.DataBytes()
	report, _, err := collectFrom(s.T.Context(), sized{newRig(s.Root), space}, opts, nil)
	require.Equal(s.T, predicted, err)
	require.Equal(s.T, plan.Removed, report.Removed)
	require.Equal(s.T, before-s.DataBytes(), report.Removed.Bytes)
	return report, err
}

func mustCollectOn(s *st.Store, space store.Space, opts Options) api.RegistryGCReport {
	s.T.Helper()
	report, err := collectOn(s, space, opts)
	require.NoError(s.T, err)
	return report
}

func undoAll(s *st.Store) {
	s.T.Helper()
	_, err := Undo(s.T.Context(), s.Root, UndoOptions{Offline: true}, nil)
	require.NoError(s.T, err)
}

func TestWhatRulesRemoveCanBeUndoneByDefault(t *testing.T) {
	s := st.New(t)
	byYes := overwrite(s, st.Image("first"), 50*day)
	images := pushDaily(s, "web", "v1", "v2")

	report := mustCollectOn(s, roomy, keepLast(1))

	require.WithinDuration(t, time.Now().Add(7*day), report.Undo.Until, time.Hour)
	require.Equal(t, st.Size(images["v1"]), report.Undo.SetAsideBytes)
	s.Freed(byYes)
	undoAll(s)
	s.Pulls("web", "v1", images["v1"])

	byRule := overwrite(s, st.Image("third"), 50*day)
	mustCollectOn(s, roomy, Options{Request: Request{UntaggedAfter: new(days(7))}})
	s.Lacks("app", byRule.Digest)
	undoAll(s)
	s.Pulls("app", "", byRule)
}

func TestBucketHasADefaultWindow(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	b, _ := s.CopyToBucket(func() *st.Bucket { return st.NewBucket(t) })
	opts := withDefaults(keepLast(1))
	opts.DefaultWindow = true

	report, _, err := Collect(t.Context(), b.Root, opts, nil)

	require.NoError(t, err)
	require.Equal(t, st.Size(images["v1"]), report.Undo.SetAsideBytes)
}

// threeWindows sets v1 aside in a window that a person gave, and then v2 and v3 in default ones.
func threeWindows(t *testing.T) (*st.Store, map[string]st.Content) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2", "v3", "v4", "v5")
	given := keepLast(4)
	given.UndoWindow = new(api.Duration(day))
	for _, opts := range []Options{given, keepLast(3), keepLast(2)} {
		mustCollectOn(s, roomy, opts)
	}
	return s, images
}

func TestDefaultWindowsGiveWayOldestFirstAndOnlyAsFarAsNeeded(t *testing.T) {
	for name, needs := range map[string]func(s *st.Store, bytes int64) api.RegistryGCReport{
		"a nearly full volume": func(s *st.Store, bytes int64) api.RegistryGCReport {
			return mustCollectOn(s, shortBy(bytes), Options{})
		},
		"a goal of free space": func(s *st.Store, bytes int64) api.RegistryGCReport {
			report, gone := fullVolume(s).free(bytes, Options{DefaultWindow: true})
			require.Empty(s.T, gone)
			return report
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, images := threeWindows(t)

			report := needs(s, 1)

			require.EqualValues(t, 1, report.Undo.GaveWay)
			require.Contains(t, report.Warnings[0].Message, "can no longer be put back")
			s.Freed(images["v2"])
			undoAll(s)
			require.Equal(t, []string{"v1", "v3", "v4", "v5"}, tagsOf(s, "app"))
		})
	}
}

func TestWindowThatSomebodyGaveNeverGivesWay(t *testing.T) {
	s, images := threeWindows(t)

	report := mustCollectOn(s, store.Space{Capacity: capacity}, keepLast(1))

	require.Contains(t, report.Warnings[report.LeadingWarnings-2].Message, "freed at once")
	s.Freed(images["v2"], images["v3"], images["v4"])
	undoAll(s)
	s.Pulls("app", "v1", images["v1"])
}

func TestRunThatFreesEnoughLeavesEarlierWindowsOpen(t *testing.T) {
	s, images := threeWindows(t)

	require.Zero(t, mustCollectOn(s, shortBy(1), keepLast(1)).Undo.GaveWay)

	s.Freed(images["v4"])
}

// unjournaled is a store in which no journal can be written.
type unjournaled struct {
	store.Store
	store.Writer
}

func (u unjournaled) Lock(ctx context.Context, vouched bool) (w store.Writer, err error) {
	u.Writer, err = u.Store.Lock(ctx, vouched)
	return u, err
}

func (u unjournaled) WriteFile(ctx context.Context, name string, content []byte) error {
	if strings.HasPrefix(name, journal.Dir) {
		return syscall.EDQUOT
	}
	return u.Writer.WriteFile(ctx, name, content)
}

func TestRunWhoseDefaultJournalCannotBeWrittenFreesItsSpace(t *testing.T) {
	s, images := threeWindows(t)
	opts := withDefaults(keepLast(1))
	opts.DefaultWindow = true

	report, _, err := collectFrom(t.Context(), unjournaled{Store: sized{newRig(s.Root), roomy}}, opts, nil)

	require.NoError(t, err)
	require.Zero(t, report.Undo.SetAsideBytes)
	require.Equal(t, st.Size(images["v2"])+st.Size(images["v4"]), report.Removed.Bytes)
	s.Freed(images["v2"], images["v4"])
}

func TestDryRunPredictsThatAWindowDoesNotFit(t *testing.T) {
	for _, space := range []store.Space{{Capacity: capacity}, {Capacity: capacity, Free: capacity / 2, NoInodes: true}} {
		s := st.New(t)
		pushDaily(s, "app", "v1", "v2")
		opts := keepLast(1)
		opts.UndoWindow = new(api.Duration(day))

		_, err := collectOn(s, space, opts)

		require.Equal(t, api.CauseRefused, api.CauseOf(err))
		require.ErrorContains(t, err, "--undo-window 0s")
	}
}

func TestFreeDoesNotCallSetAsideBytesFree(t *testing.T) {
	s, images := threeWindows(t)
	mustCollectOn(s, store.Space{Capacity: capacity}, Options{})
	v := fullVolume(s)

	report, gone := v.free(1, Options{})

	require.Empty(t, gone)
	require.Equal(t, api.FreeSetAside, report.Free.Verdict)
	require.Zero(t, report.Free.BeforeBytes)
	require.NotContains(t, report.Note, "room already")
	require.Contains(t, report.Withheld[0].Message, "leaves 0 B free")
	require.Contains(t, report.Withheld[0].Message, "--purge-undo")

	report, _ = v.free(1, Options{Request: Request{PurgeUndo: true}})
	require.Empty(t, report.Withheld)
	s.Freed(images["v1"])
}

func TestJournalOfADefaultWindowIsRead(t *testing.T) {
	s := st.New(t)
	s.Write(journal.Dir+"/20260301T050607.000000000Z.json", `{"format": 1, "until": "2126-03-08T05:06:07Z", "default": true}`)
	s.Write(journal.Dir+"/20260302T050607.000000000Z.json", `{"format": 1, "until": "2126-03-09T05:06:07Z"}`)

	all := journal.ReadAll(t.Context(), newRig(s.Root), func(_ string, err error) { require.NoError(t, err) })

	require.True(t, all[0].Default)
	require.False(t, all[1].Default)
}
