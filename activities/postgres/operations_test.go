package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func TestRestoreSaysThatWorkFollowsItsExecutor(t *testing.T) {
	require.True(t, activities.Lookup(api.WorkflowPostgresRestore).WorkFollows)
}
