package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestOnlyAnUndoThatStopsTheRegistryNeedsAWindow(t *testing.T) {
	for request, stops := range map[api.RegistryUndoRequest]bool{
		{Stop: true}: true, {}: false, {Stop: true, DryRun: true}: false, {Stop: true, List: true}: false,
	} {
		review, err := new(Kind).Operations().Review(t.Context(), "op", request)
		require.NoError(t, err)
		require.Equal(t, stops, review.Stops, request)
		require.Nil(t, review.DryRun)
	}
}
