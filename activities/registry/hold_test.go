package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestApprovalOfAReleaseCoversOnlyTheHoldThatWasShown(t *testing.T) {
	hold := api.Hold{ID: "hold-1", Records: []string{"hold-1.a.json"}, Problem: "it is truncated"}

	reviewed := reviewedRelease("demo", hold)

	require.Equal(t, api.RegistryReleaseRequest{Target: "demo", Ref: hold.ID, Records: hold.Records}, reviewed.Request)
	require.Contains(t, reviewed.Summary, hold.ID, "an empty summary would need no approval")
	require.Contains(t, reviewed.Notes[0], hold.Problem)
}
