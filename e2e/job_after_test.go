//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// failFirst runs a Job that fails, as the operation "first".
func (w *jobWorld) failFirst() {
	w.T.Helper()
	w.proceed()
	w.Drydock("job", "run", "careful", "--yes", "--id", "first", "--param", "STATUS=7").
		Expect(4, "drydock job run careful --after first --param NOTE= --param STATUS=7")
}

// requireNoWriteBetweenJobs checks that no writer ran between the beginning of the first Job and the end of the last.
func (w *jobWorld) requireNoWriteBetweenJobs(runs int) {
	w.T.Helper()
	require.Contains(w.T, w.log(), strings.Repeat("begin\nend\n", runs))
	require.Equal(w.T, runs, w.runs())
}

func (w *jobWorld) requireTakenOver(id, by string) {
	w.T.Helper()
	result := w.AwaitStatus(id, func(s api.Status) bool { return s.Outcome != "" })
	require.NotEqual(w.T, api.OutcomeSucceeded, result.Outcome)
	require.Equal(w.T, "operation "+by, result.Resolution.By)
}

func TestJobAfterFailuresKillsAndATerminationStartsTheWorkloadsOnlyAtTheEnd(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	w.workload("Deployment", "app", 1, w.pod(jobWriter))
	w.cron("report", "0 0 1 1 *", "true")
	w.start("{kind: Deployment, name: app}, {kind: CronJob, name: report}")
	w.ReadyPods("app=app", 1)
	w.failFirst()
	w.Drydock("job", "run", "careful", "--yes").Expect(3, "add --after first")
	plan := w.Drydock("job", "run", "--after", "first").Expect(3, "keep Deployment app stopped (before: 1 replica)", "pass --yes")
	t.Log(plan.Stderr)

	// As a GitOps controller would, this asks for pods again. Only the policies keep them out.
	w.Kubectl("scale", "deployment/app", "--replicas", "2")
	hold := w.Hold(bed.After("Take"))
	w.Drydock("job", "run", "safe", "--after", "first", "--yes", "--detach", "--id", "second", "--param", "STATUS=5").Expect(0)
	hold.Reached()
	w.KillWorkers()
	w.AddWorker()
	require.Contains(t, w.AwaitEnd("second").String(), "exit status 5")
	w.requireTakenOver("first", "second")
	w.requireDown("second")
	t.Log(w.Drydock("status", "first").Expect(0).Stdout)

	hold = w.Hold(bed.After("Drain"))
	w.Drydock("job", "run", "careful", "--after", "second", "--yes", "--detach", "--id", "third").Expect(0)
	hold.Reached()
	w.Start("temporal", "workflow", "terminate", "--workflow-id", "third").Wait().Expect(0)
	t.Log(w.Drydock("recover").Expect(4, "as operation second left it", "--after third").Stdout)
	w.requireTakenOver("second", "third")
	w.requireDown("third")
	t.Log(w.Drydock("job", "run", "careful", "--after", "first", "--yes").Expect(3, "operation second has resolved it").Stderr)

	result := bed.Result[api.JobRunReport](w.Drydock("job", "run", "--after", "third", "--yes", "--id", "last", "-o", "json").Expect(0))

	require.Equal(t, "third", result.Report.After)
	require.Equal(t, []api.JobWorkload{
		{Kind: "Deployment", Name: "app", Replicas: new(int32(1))}, {Kind: "CronJob", Name: "report", Suspended: new(false)},
	}, result.Report.Workloads)
	require.Equal(t, "false", w.Kubectl("get", "cronjob/report", "--output", "jsonpath={.spec.suspend}"))
	w.requireTakenOver("third", "last")
	w.requireNoWriteBetweenJobs(3)
	w.requireBack()
}

func TestJobAfterThatNeverRanIsRecoveredDirectlyOnlyByAPerson(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	w.failFirst()
	hold := w.Hold(bed.Before("Grant"))
	id := w.Begin(api.JobRunRequest{Target: "careful", After: "first"})
	hold.Reached()
	w.requireTakenOver("first", id)
	w.KillWorkers()

	w.Drydock("recover", "--direct", "careful", "-n", w.Namespace).Expect(4, "as operation first left it")
	w.requireDown(id)
	w.Drydock("recover", "--direct", "careful", "-n", w.Namespace, "--assume-stopped", "the data is whole").Expect(0)
	w.writing()

	w.AddWorker()
	require.Equal(t, api.OutcomeCanceled, w.AwaitStatus(id, func(s api.Status) bool { return s.Outcome != "" }).Outcome)
	require.Equal(t, 1, w.runs())
	w.requireBack()
}

func TestJobAfterObeysWindowsAndApprovalAndCannotBeScheduled(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	people := newApprovers(w.Bed)
	w.workload("Deployment", "app", 1, w.pod(jobWriter))
	job := fmt.Sprintf(`job: {namespace: %s, workloads: [{kind: Deployment, name: app}], claims: [data], template: {spec: %s}, `+
		`parameters: {STATUS: {pattern: '[0-9]', default: '0'}, NOTE: {pattern: '.*', default: ''}}}`, w.Namespace, w.pod(jobScript))
	opens := time.Now().UTC().Add(6 * time.Hour)
	windows := fmt.Sprintf("windows: [{from: %q, to: %q}]", opens.Format("15:04"), opens.Add(time.Hour).Format("15:04"))
	w.StartWorker(fmt.Sprintf("targets: {careful: {%s}, approved: {%[1]s, approval: {count: 1}}, nightly: {%[1]s, %s}}", job, windows), "job")
	w.writing()
	w.failFirst()

	w.Drydock("job", "run", "nightly", "--after", "first", "--yes").Expect(3, "window")
	w.Drydock("schedule", "create", "again", "--cron", "0 3 * * *", "--workflow", "JobRun", "--target", "careful",
		"--request", `{"after": "first"}`).Expect(2, "cannot be scheduled")
	rejected := w.Begin(api.JobRunRequest{Target: "approved", After: "first"})
	require.Contains(t, strings.Join(people.proposal(rejected).Details, "\n"), "it follows operation first")
	people.as("ana", "reject", rejected, "--reason", "not yet").Expect(0)
	w.requireOutcome(rejected, api.OutcomeRefused, "ana rejected the plan")
	require.NotNil(t, w.AwaitEnd("first").Attention)
	w.requireDown("first")

	approved := w.Begin(api.JobRunRequest{Target: "approved", After: "first"})
	people.approve(approved)

	w.requireTakenOver("first", approved)
	w.requireNoWriteBetweenJobs(2)
	w.requireBack()
}
