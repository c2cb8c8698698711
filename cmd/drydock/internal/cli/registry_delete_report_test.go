package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestInterruptedErasureIsShownWithWhatRemainsAndItsRetry(t *testing.T) {
	for _, removed := range []api.Removed{{}, {Tags: 1}} {
		result := api.Result[api.RegistryDeleteReport]{Status: api.Status{Outcome: api.OutcomeCanceled}}
		result.Report = api.RegistryDeleteReport{
			Now: true, Removed: removed, Note: "Repeat the command.", Remaining: []api.Warning{{Path: "blob/data", Message: "it stays"}},
		}
		var shown strings.Builder

		showImageDeletion(&shown, result)

		require.Contains(t, shown.String(), "Note: Repeat the command.")
		require.Contains(t, shown.String(), "blob/data: it stays")
		require.NotContains(t, shown.String(), "for good")
	}
}
