package workflows_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities/postgres"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/workflows"
)

// oneOldCopy is the log of a discard's executor that finds one copy of 100 bytes.
const oneOldCopy = `{"n":1,"report":{"copies":[{"operation":"op","bytes":100}],"removed":{"bytes":100}}}`

// recordWrittenClaims returns a list that gains each member's PVC that an executor mounts read-write.
func (d *database) recordWrittenClaims() *[]string {
	var written []string
	record := d.onStart
	d.onStart = func(pod *corev1.Pod) {
		record(pod)
		for _, claim := range []string{"data-db-0", "data-db-1"} {
			if len(kube.WritingContainers(&pod.Spec, claim)) > 0 {
				written = append(written, claim)
			}
		}
	}
	return &written
}

func (d *database) discard(request string) api.Result[api.PostgresDiscardReport] {
	d.start("discard")
	d.env.ExecuteWorkflow(workflows.PostgresDiscard, json.RawMessage(request))
	return storedPostgresResult[api.PostgresDiscardReport](d, "discard")
}

func (d *database) state(target string) (state api.PostgresState, err error) {
	d.start("state")
	d.env.ExecuteWorkflow(workflows.PostgresState, target)
	err = d.env.GetWorkflowResult(&state)
	return state, err
}

func TestPostgresDrillLocatesEveryMemberAndWritesToNoMembersVolume(t *testing.T) {
	d := newDatabase(t)
	d.left = api.PostgresUnchanged
	written := d.recordWrittenClaims()
	require.NoError(t, d.restoreWith(`{"target": "db", "drill": true}`).Err())
	require.Equal(t, []string{postgres.ExecutorLocate, postgres.ExecutorLocate, postgres.ExecutorRestore}, d.ran)
	require.Empty(t, *written)
	require.Empty(t, d.timers)
}

func TestPostgresDrillFailsIfTheLiveDatabaseCannotBeRead(t *testing.T) {
	d := newDatabase(t)
	d.failures = map[string]error{postgres.ExecutorLocate: api.Failed("no room for the pod")}
	require.ErrorContains(t, d.restoreWith(`{"target": "db", "drill": true}`).Err(), "PVC data-db-0 could not be read")
	require.NotContains(t, d.ran, postgres.ExecutorRestore)
}

func TestPostgresDrillFailsWithItsExecutor(t *testing.T) {
	d := newDatabase(t)
	d.left = api.PostgresUnchanged
	d.failures = map[string]error{postgres.ExecutorRestore: api.Failed("the backup is damaged")}
	result := d.restoreWith(`{"target": "db", "drill": true}`)
	require.Equal(t, api.OutcomeFailed, result.Outcome)
	require.Contains(t, result.Message, "the backup is damaged")
}

func TestPostgresDryRunChecksEveryVolumeAndWritesToNone(t *testing.T) {
	d := newDatabase(t)
	written := d.recordWrittenClaims()
	result := d.restoreWith(`{"target": "db", "dryRun": true}`)
	require.NoError(t, result.Err())
	require.True(t, result.Report.DryRun)
	require.Equal(t, api.PostgresUnchanged, result.Report.Data)
	require.ElementsMatch(t, []string{postgres.ExecutorCheck, postgres.ExecutorDiscard}, d.ran)
	require.Empty(t, *written)
}

func TestPostgresMisspeltDryRunStartsNothing(t *testing.T) {
	d := newDatabase(t)
	d.start("op")
	d.env.ExecuteWorkflow(workflows.PostgresRestore, json.RawMessage(`{"target": "db", "dry_run": true}`))
	require.ErrorContains(t, d.env.GetWorkflowError(), "dry_run")
	require.Empty(t, d.ran)
}

func TestPostgresRestoreIsRefusedIfAStandbyHasNoRoom(t *testing.T) {
	d := newDatabase(t)
	d.log = `{"n":1,"report":{"neededBytes":1000}}`
	result := d.restore()
	require.Equal(t, api.OutcomeRefused, result.Outcome)
	require.Contains(t, result.Message, "data-db-1 has 999 B free")
	require.NotContains(t, d.ran, postgres.ExecutorRestore)
}

func TestPostgresDiscardAddsUpTheVolumesOfAllMembers(t *testing.T) {
	t.Parallel()
	for request, wantWritten := range map[string][]string{
		`{"target": "db"}`:                 {"data-db-0", "data-db-1"},
		`{"target": "db", "dryRun": true}`: nil,
	} {
		t.Run(request, func(t *testing.T) {
			d := newDatabase(t)
			d.log = oneOldCopy
			written := d.recordWrittenClaims()
			result := d.discard(request)
			require.NoError(t, result.Err())
			require.Len(t, result.Report.Copies, 2)
			require.EqualValues(t, 200, result.Report.Removed.Bytes)
			require.ElementsMatch(t, wantWritten, *written)
		})
	}
}

func TestPostgresDiscardThatRemovedSomethingIsNeverReportedAsRefused(t *testing.T) {
	d := newDatabase(t)
	d.log = oneOldCopy
	d.failures = map[string]error{postgres.ExecutorDiscard: api.Refused("the volume is read-only")}
	result := d.discard(`{"target": "db"}`)
	require.Equal(t, api.OutcomeFailed, result.Outcome)
	require.Contains(t, result.Message, "the volume is read-only")
}

func TestPostgresPartRunsOnlyForAParentThatNeedsIt(t *testing.T) {
	t.Parallel()
	for _, parent := range []string{"unknown", "op"} {
		t.Run(parent, func(t *testing.T) {
			d := newDatabase(t)
			require.NoError(t, d.restore().Err())
			d.ran = nil
			d.start("stray")
			request := `{"target": "db", "parent": "` + parent + `", "task": "standby", "claim": "data-db-1"}`
			d.env.ExecuteWorkflow(workflows.PostgresPart, json.RawMessage(request))
			require.ErrorContains(t, d.env.GetWorkflowError(), "only a restore or a discard starts PostgresPart")
			require.Empty(t, d.ran)
		})
	}
}

func TestPostgresPartsThatWereScheduledWithoutAStepAreStillFound(t *testing.T) {
	d := newDatabase(t)
	tasksOf := func(input ...any) (tasks []string) {
		env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment()
		env.RegisterActivity(&postgres.Activities{Kind: d.kind})
		encoded, err := env.ExecuteActivity("PostgresParts", input...)
		require.NoError(t, err)
		var parts []postgres.Part
		require.NoError(t, encoded.Get(&parts))
		for _, part := range parts {
			tasks = append(tasks, string(part.Request.Task))
		}
		return tasks
	}
	require.NoError(t, d.restoreWith(`{"target": "db", "dryRun": true}`).Err())
	require.Equal(t, []string{"check", "list"}, tasksOf("op"))

	d.start("real")
	d.env.RegisterWorkflow(workflows.PostgresExpire)
	d.env.OnWorkflow(workflows.PostgresExpire, mock.Anything, mock.Anything).Return(nil)
	d.env.ExecuteWorkflow(workflows.PostgresRestore, json.RawMessage(`{"target": "db"}`))
	require.Equal(t, []string{"standby"}, tasksOf("real"))
	require.Equal(t, []string{"check", "list"}, tasksOf("real", api.PostgresStepCheck), "a step that is passed overrules the ledger")

	d.log = oneOldCopy
	require.NoError(t, d.discard(`{"target": "db"}`).Err())
	require.Equal(t, []string{"discard", "discard"}, tasksOf("discard"))
}

func TestPostgresExpiryDiscardsTheDataOfItsRestoreWhenItIsDue(t *testing.T) {
	d := newDatabase(t)
	d.start("op.expire")
	due := d.env.Now().Add(time.Hour)
	var ranEarly []string
	d.env.RegisterDelayedCallback(func() { ranEarly = d.ran }, 59*time.Minute)
	d.env.ExecuteWorkflow(workflows.PostgresExpire, api.PostgresExpiry{Target: "db", Operation: "op", At: due})
	require.NoError(t, d.env.GetWorkflowError())
	require.Empty(t, ranEarly)
	require.Equal(t, []string{postgres.ExecutorDiscard, postgres.ExecutorDiscard}, d.ran)

	discard, err := d.kind.Env.Ledger.Get(t.Context(), "op.discard")
	require.NoError(t, err)
	request, err := api.Decode[api.PostgresDiscardRequest](discard.Request)
	require.NoError(t, err)
	require.Equal(t, api.PostgresDiscardRequest{Target: "db", Operations: []string{"op"}}, request)
}

func TestPostgresExpiryThatIsCanceledKeepsTheData(t *testing.T) {
	d := newDatabase(t)
	d.start("op.expire")
	d.env.RegisterDelayedCallback(d.signalCancel, time.Minute)
	d.env.ExecuteWorkflow(workflows.PostgresExpire, api.PostgresExpiry{Target: "db", Operation: "op", At: d.env.Now().Add(time.Hour)})
	require.NoError(t, d.env.GetWorkflowError())
	require.Empty(t, d.ran)
}

func TestPostgresStateFollowsTheLatestRestore(t *testing.T) {
	d := newDatabase(t)
	_, err := d.state("absent")
	require.ErrorContains(t, err, `no postgres target "absent"`)

	state, err := d.state("db")
	require.NoError(t, err)
	require.Equal(t, api.PostgresState{Target: "db"}, state)

	require.NoError(t, d.restore().Err())
	state, err = d.state("db")
	require.NoError(t, err)
	require.Equal(t, api.PostgresState{
		Target: "db", State: api.PostgresBootstrapped, Operation: "op", Source: "db", Since: state.Since, Timeline: 2,
	}, state)
}
