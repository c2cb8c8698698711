package worker

import (
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// Never change or delete a recorded history. Each represents operations that a released version may have left running.
func TestRecordedHistoriesReplay(t *testing.T) {
	paths, err := filepath.Glob("testdata/histories/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := os.Open(path)
			require.NoError(t, err)
			defer file.Close()
			text, err := gzip.NewReader(file)
			require.NoError(t, err)
			history, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
			require.NoError(t, err)

			replayer, err := sdk.NewWorkflowReplayerWithOptions(sdk.WorkflowReplayerOptions{DisableDeadlockDetection: true})
			require.NoError(t, err)
			RegisterWorkflows(replayer)
			// The IDs of child workflows come from their parent's.
			original := workflow.Execution{ID: history.Events[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowId()}
			require.NoError(t, replayer.ReplayWorkflowHistoryWithOptions(sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)), history,
				sdk.ReplayWorkflowHistoryOptions{OriginalExecution: original}))
		})
	}
}

func TestEveryWorkflowHasARecordedHistory(t *testing.T) {
	var names workflowNames
	RegisterWorkflows(&names)
	for _, name := range names {
		paths, err := filepath.Glob("testdata/histories/" + name + ".*.json.gz")
		require.NoError(t, err)
		assert.NotEmpty(t, paths, "record a history of %s: see CONTRIBUTING.md", name)
	}
}
