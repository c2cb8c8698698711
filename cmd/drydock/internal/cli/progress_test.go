package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestOnlyAnOperationThatChangesSomethingListsItsSteps(t *testing.T) {
	steps := []api.StepTime{{Step: api.StepStart}, {Step: api.StepDrain}}
	for name, c := range map[string]struct {
		workflow string
		dryRun   bool
		lines    int
	}{
		"a collection": {api.WorkflowRegistryGC, false, 2},
		"a dry run":    {api.WorkflowRegistryGC, true, 0},
		"a check":      {api.WorkflowRegistryCheck, false, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var stderr strings.Builder
			view := &progressLine{s: newSession(nil, nil, &stderr)}
			view.show(api.Status{Operation: c.workflow, Step: api.StepStart, Steps: steps[:1]})
			view.show(api.Status{Operation: c.workflow, Step: api.StepDrain, Steps: steps, DryRun: c.dryRun})
			require.Equal(t, c.lines, strings.Count(stderr.String(), "\n"), name)
		})
	}
}

func TestAReadPrintsNoStepHoweverLongItTakesAndItsCountOnlyLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr strings.Builder
		view := &progressLine{s: newSession(nil, nil, &stderr), reads: asksOnlyToRead(api.RegistryUndoRequest{List: true})}
		idle := api.Status{Operation: api.WorkflowRegistryUndo, Step: api.StepAwait, Steps: []api.StepTime{{Step: api.StepAwait}}}
		busy := idle
		busy.Progress = &api.Progress{Phase: "reading journals", Done: 3}

		view.show(idle)
		time.Sleep(quietRead / 2) // The clock is the bubble's, so no time passes.
		view.show(busy)
		time.Sleep(quietRead)
		view.show(idle)
		require.Empty(t, stderr.String())

		view.show(busy)
		require.Equal(t, "reading journals 3\n", stderr.String())
	})
}

func TestARequestSaysWhetherItOnlyReads(t *testing.T) {
	require.True(t, asksOnlyToRead(api.RegistryGCRequest{DryRun: true}))
	require.True(t, asksOnlyToRead(api.RegistryUsageRequest{}))
	require.False(t, asksOnlyToRead(api.RegistryGCRequest{}))
	require.False(t, asksOnlyToRead(api.RegistryUndoRequest{}))
}

func TestLocalWorkShowsItsRateAndEstimateAfterOneSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr strings.Builder
		_, err := local(t.Context(), newSession(nil, nil, &stderr), api.WorkflowRegistryCheck, func(count func(api.Progress)) (int, error) {
			count(api.Progress{Phase: "checking tags", Total: 1000})
			count(api.Progress{Phase: "checking tags", Done: 100, Total: 1000})
			time.Sleep(7 * time.Second) // The clock is the bubble's, so no time passes.
			return 0, nil
		})
		require.NoError(t, err)
		require.Equal(t, "[#---------] checking tags 100/1000, 100/s, about 9s left\n"+
			"[#---------] checking tags 100/1000, 17/s, about 54s left\n", stderr.String())
	})
}

func TestProgressIsShownBesideAWaitButNotAfterTheWork(t *testing.T) {
	status := api.Status{Step: api.StepAwait}
	status.Progress, status.Waiting = &api.Progress{Phase: "deleting", Done: 3}, "waiting for PVC data"
	require.Equal(t, "deleting 3: waiting for PVC data", describeActivity(status))
	status.Step = api.StepRestore
	require.Equal(t, "waiting for PVC data", describeActivity(status))
}
