package activities

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

type (
	noKind          struct{}
	testDescription = Description[noKind, api.JobRunRequest, struct{}, struct{}]
)

// harmlessDescription returns a complete description, and empties the catalog for the length of the test.
func harmlessDescription(t *testing.T) testDescription {
	before := catalog
	t.Cleanup(func() { catalog = before })
	catalog = nil
	plan := func(noKind, context.Context, api.JobRunRequest) (plan Plan[struct{}, struct{}], _ error) {
		return plan, nil
	}
	return testDescription{Help: "Do nothing", Plan: plan, DestroysNothing: true, NoJob: true}
}

func TestIncompleteDescriptionCannotBeRegistered(t *testing.T) {
	const destroys = "it must say whether it destroys something; set exactly one of Review and DestroysNothing"
	review := func(noKind, context.Context, string, api.JobRunRequest) (Review, error) { return Review{}, nil }
	for name, c := range map[string]struct {
		change func(*testDescription)
		want   string
	}{
		"no help":          {func(d *testDescription) { d.Help = "" }, "it has no Help"},
		"no plan":          {func(d *testDescription) { d.Plan = nil }, "it has no Plan"},
		"no review":        {func(d *testDescription) { d.DestroysNothing = false }, destroys},
		"an unused review": {func(d *testDescription) { d.Review = review }, destroys},
		"no executor": {
			func(d *testDescription) { d.NoJob = false }, "it must say whether it runs a Job; set exactly one of Executor and NoJob",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := harmlessDescription(t)
			c.change(&d)
			require.PanicsWithValue(t, "operation JobRun cannot be registered: "+c.want, func() { Register[noKind]("test", d) })
		})
	}
}

func TestOperationCannotBeRegisteredTwice(t *testing.T) {
	d := harmlessDescription(t)
	Register[noKind]("test", d)

	require.Equal(t, Entry{Workflow: api.WorkflowJobRun, Kind: "test", Help: d.Help}, Lookup(api.WorkflowJobRun))
	require.PanicsWithValue(t, "operation JobRun is registered twice", func() { Register[noKind]("other", d) })
}

func TestRequestOfAnUndescribedOperationIsNotTakenToBeHarmless(t *testing.T) {
	operations := Register[noKind]("test", harmlessDescription(t)).On(noKind{})

	_, err := operations.Review(t.Context(), "op", api.RegistryGCRequest{Target: "demo"})

	require.Equal(t, api.CauseBadInput, api.CauseOf(err))
}
