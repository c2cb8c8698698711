package activities

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
)

type failingTemporal struct {
	client.Client
	err error
}

func (f failingTemporal) DescribeWorkflow(context.Context, string, string) (*client.WorkflowExecutionDescription, error) {
	return nil, f.err
}

func TestAWorkflowThatCannotBeAskedAboutIsNotAbandoned(t *testing.T) {
	a := &Activities{Env: Env{Temporal: failingTemporal{err: serviceerror.NewUnavailable("down")}}}
	_, err := a.runningWorkflow(t.Context(), "id")
	require.ErrorContains(t, err, "down")

	a.Temporal = failingTemporal{err: serviceerror.NewNotFound("gone")}
	workflow, err := a.runningWorkflow(t.Context(), "id")
	require.NoError(t, err)
	require.Empty(t, workflow)
}
