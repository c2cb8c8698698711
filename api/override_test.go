package api_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestAnOverrideTravelsBesideAnyRequest(t *testing.T) {
	asked := api.RegistryGCRequest{Target: "demo", PurgeUndo: true}
	input, err := json.Marshal(api.WithOverride(asked, `the "disk" is full`))
	require.NoError(t, err)

	own, reason, err := api.CutOverride(input)

	require.NoError(t, err)
	require.Equal(t, `the "disk" is full`, reason)
	request, err := api.Decode[api.RegistryGCRequest](own)
	require.NoError(t, err)
	require.Equal(t, asked, request)
}

func TestAnOverrideNeedsOneShortLineAsItsReason(t *testing.T) {
	for _, reason := range []string{`""`, `" "`, `null`, `true`, `"two\nlines"`, `"` + strings.Repeat("x", api.MaxOverrideReason+1) + `"`} {
		_, _, err := api.CutOverride([]byte(`{"target": "demo", "override": ` + reason + `}`))
		require.Equal(t, api.CauseBadInput, api.CauseOf(err), reason)
	}
}
