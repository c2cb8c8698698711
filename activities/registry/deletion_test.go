package registry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
)

func TestDeletionCarriesTheTargetsLimitsToItsExecutor(t *testing.T) {
	week := api.Duration(7 * 24 * time.Hour)
	limits := policy.Limits{MinAge: week, UndoWindow: 2 * week, Caps: policy.Caps{MaxTags: new(int64(3))}}

	options := DeleteOptions(Config{}, limits, api.RegistryDeleteRequest{Refs: []string{"app:v1"}})

	require.Equal(t, week, options.LeastAge)
	require.Equal(t, week, *options.Settings.MinAge)
	require.Equal(t, 2*week, *options.Settings.UndoWindow)
	require.Equal(t, limits.Caps, options.Settings.Caps)
}

func TestDeletionCanBeScheduledOnlyAsADryRun(t *testing.T) {
	require.ErrorContains(t, (&Kind{}).checkScheduledDeletion(api.RegistryDeleteRequest{}), "nobody confirms")
	require.NoError(t, (&Kind{}).checkScheduledDeletion(api.RegistryDeleteRequest{DryRun: true}))
}
