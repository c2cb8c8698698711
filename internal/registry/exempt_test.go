package registry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/registry/store"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestOnlyASmallRunThatCanBeUndoneIsExempt(t *testing.T) {
	two, three := policy.Threshold{Tags: new(int64(2))}, policy.Threshold{Tags: new(int64(3))}
	for why, c := range map[string]struct {
		above  policy.Threshold
		window time.Duration
		space  store.Space
		after  *api.Duration
	}{
		"":                              {above: three, window: day, space: roomy},
		"untagged images come to 3":     {above: two, window: day, space: roomy},
		"approval.above exempts 1B":     {above: policy.Threshold{Bytes: "1B"}, window: day, space: roomy},
		"app@":                          {above: three, space: roomy}, // A default window does not cover what only a yes removes.
		"app:v1 without an undo window": {above: three, space: shortBy(1), after: new(api.Duration(day))},
	} {
		s := st.New(t)
		s.Push("app", "", st.Image("untagged"))
		s.Age(50 * day)
		pushDaily(s, "app", "v1", "v2", "v3")
		before := s.Snapshot("docker")
		opts := withDefaults(keepLast(1))
		opts.Above, opts.UndoWindow, opts.DefaultWindow, opts.UntaggedAfter = &c.above, new(api.Duration(c.window)), c.window == 0, c.after

		opts.DryRun = true
		plan, _, err := collectFrom(t.Context(), sized{newRig(s.Root), c.space}, opts, nil)
		require.NoError(t, err)
		require.Equal(t, why == "", plan.WouldBeExempt, plan.NeedsApproval)
		require.Contains(t, plan.NeedsApproval, why)

		// The real run is told that it is exempt, as it would be if the store had changed since a smaller plan.
		opts.DryRun = false
		_, _, err = collectFrom(t.Context(), sized{newRig(s.Root), c.space}, opts, nil)
		if why == "" {
			require.NoError(t, err)
			require.Equal(t, []string{"v3"}, tagsOf(s, "app"))
			continue
		}
		require.ErrorContains(t, err, why)
		require.Equal(t, before, s.Snapshot("docker"))
	}
}

func TestAnExemptRunEndsNoEarlierUndoWindow(t *testing.T) {
	for _, space := range []store.Space{shortBy(1), {Capacity: capacity, Free: capacity / 2, NoInodes: true}} {
		s, _ := threeWindows(t)
		opts := withDefaults(Options{Above: &policy.Threshold{Tags: new(int64(9))}, DefaultWindow: true})
		if space.NoInodes {
			pushDaily(s, "other", "v1", "v2")
			opts.Retention = keepLast(1).Retention
		}
		before := s.Snapshot("docker")

		_, _, err := collectFrom(t.Context(), sized{newRig(s.Root), space}, opts, nil)

		require.ErrorContains(t, err, "was exempt from approval, but now")
		require.Equal(t, before, s.Snapshot("docker"))
	}
}

func TestADryRunWithAnOverrideNamesEachLimitThatItPasses(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2", "v3")
	watched := policy.Limits{
		MinAge: api.Duration(60 * time.Hour), Caps: policy.Caps{MaxTags: new(int64(1)), MaxManifests: new(int64(9)), MaxBytes: "1B"},
	}
	opts := withDefaults(keepLast(1))
	opts.DryRun, opts.Watched = true, watched
	collection, _, err := Collect(t.Context(), s.Root, opts, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"limits.maxBytes", "limits.maxTags"}, (&api.Override{Lifts: collection.PassedLimits}).Rules())

	named := deleting("app:v3")
	named.Request.DryRun, named.Settings.Watched = true, watched
	deletion, err := Delete(t.Context(), s.Root, named, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"limits.maxBytes", "limits.minAge"}, (&api.Override{Lifts: deletion.PassedLimits}).Rules())
}
