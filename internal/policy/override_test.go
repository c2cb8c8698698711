package policy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestAnOverrideExcusesOnlyTheRefusalsThatWereGranted(t *testing.T) {
	purge, now := Exceeds("undoWindow", "", "it purges"), Exceeds("undoWindow", "", "it erases")
	held := api.Refused("the image is held")
	require.Equal(t, api.CauseRefused, api.CauseOf(Excuse(t.Context(), nil, purge)))
	require.ErrorContains(t, purge, "--override REASON")

	var lifts []api.Lift
	require.NoError(t, Excuse(Noting(t.Context(), &lifts), nil, purge, purge))
	require.Equal(t, []api.Lift{{Rule: "limits.undoWindow", Refusal: "it purges"}}, lifts)
	require.Equal(t, held, Excuse(Noting(t.Context(), &lifts), purge, held))

	granted := Granting(t.Context(), lifts)
	require.NoError(t, Excuse(granted, purge))
	require.Equal(t, now, Excuse(granted, purge, now))
}

func TestAnOverrideLiftsOnlyTheCapsThatItNames(t *testing.T) {
	one := new(int64(1))
	limits := Limits{UndoWindow: 1, Caps: Caps{MaxTags: one, MaxManifests: one, MaxEntries: one, MaxObjects: one, MaxBytes: "1B"}}
	all := Amount{Tags: 2, Manifests: 2, Entries: 2, Objects: 2, Bytes: 2}
	for _, amount := range []Amount{{Tags: 2}, {Manifests: 2}, {Entries: 2}, {Objects: 2}, {Bytes: 2}} {
		left := limits.Without(&api.Override{Lifts: LiftsOf(limits.Check(amount), Exceeds("undoWindow", "", "it purges"))})
		require.NoError(t, left.Check(amount))
		require.Len(t, LiftsOf(left.Check(all)), 4)
		require.Equal(t, limits.UndoWindow, left.UndoWindow, "the default that it raises stays")
	}
	require.Equal(t, limits, limits.Without(nil))
}

func TestAThresholdMustMeanSomething(t *testing.T) {
	check := func(kind string, above Threshold) error {
		return Rules{Approval: &Approval{Count: 1, Above: &above}}.Check(kind)
	}
	require.NoError(t, check("registry", Threshold{Tags: new(int64(0)), Bytes: "1GiB"}))
	require.ErrorContains(t, check("postgres", Threshold{Tags: new(int64(5))}), "no meaning for postgres")
	require.ErrorContains(t, check("registry", Threshold{}), "is empty")
	require.ErrorContains(t, check("registry", Threshold{Tags: new(int64(-1))}), "negative")
	require.ErrorContains(t, check("registry", Threshold{Bytes: "5%"}), "not a size")
}
