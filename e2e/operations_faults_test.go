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
	"github.com/drydock-ops/drydock/kube"
)

func TestLogIsFollowedToItsEndThoughTheWorkerIsKilled(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	w.startWith("", "{}", w.pod(`await() { until [ -e /data/$1 ]; do sleep 0.2; done; }; echo "the password is $SECRET"; `+
		`await first; yes tick | head -n 300; await second; yes tick | head -n 300; `+
		`await third; seq 100000; await stored; printf 'no line break'; exit "$STATUS"`))
	want := "the password is hunter2\n" + strings.Repeat("tick\n", 600)
	var numbers strings.Builder
	for n := range 100000 {
		fmt.Fprintln(&numbers, n+1)
	}
	want += numbers.String() + "no line break"

	id := w.Begin(api.JobRunRequest{Target: "careful"})
	follower := w.Start("drydock", "logs", id, "-f")
	awaitLines := func(count int) {
		w.Eventually(func() error {
			require.False(t, follower.Ended(), follower.Stderr())
			return holds(strings.Count(follower.Stdout(), "\n") == count, fmt.Sprint(count, " lines were printed"))
		})
	}
	awaitLines(1)
	w.touch("first")
	awaitLines(301)

	t.Log("the Job prints while no worker runs")
	w.KillWorkers()
	w.touch("second")
	w.AddWorker()
	awaitLines(601)

	t.Log("the Job ends while no worker runs")
	w.KillWorkers()
	w.touch("third")
	// containerd drops what it has not stored soon after a container's exit, so the Job waits for that.
	last := func() string {
		return w.Kubectl("logs", "--selector", kube.LabelOperation+"="+kube.Name(id), "--tail", "1")
	}
	w.Eventually(func() error { return holds(strings.TrimSpace(last()) == "100000", "the runtime has stored the log") })
	w.touch("stored")
	w.Kubectl("wait", "pod", "--selector", kube.LabelOperation+"="+kube.Name(id), "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", "4m")
	w.AddWorker()
	followed := follower.Wait().Expect(0, "Operation "+id+": succeeded")
	t.Log(followed.Stderr)
	require.True(t, want == followed.Stdout, "got %d bytes of %d", len(followed.Stdout), len(want))
	w.NothingLeft()
	require.True(t, want == bed.JSON[struct{ Log string }](w.Drydock("logs", id, "-f", "-o", "json").Expect(0)).Log)
	w.Drydock("logs", id).Expect(0, "only the last 256 KiB", "100000\nno line break")
	w.NeverRevealed("the password is hunter2")

	t.Log("following ends when a failed Job needs a person, and does not wait for what has no log")
	failed := w.Begin(api.JobRunRequest{Target: "careful", Parameters: map[string]string{"STATUS": "1"}})
	w.Drydock("logs", failed, "-f").Expect(0, "tick\n1\n2\n", "Operation "+failed+": needs-attention")
	w.Drydock("resolve", failed, "--reason", "tested").Expect(0)
	dry := w.Begin(api.JobRunRequest{Target: "safe", DryRun: true})
	w.Drydock("logs", dry, "-f").Expect(3, "has started no executor")
	w.Drydock("logs", "absent", "-f").Expect(2, "there is no operation")
}

func TestScheduleIsCheckedRunAndDescribed(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	opens := time.Now().UTC().Add(3 * time.Hour)
	job := fmt.Sprintf(`job: {namespace: %s, claims: [data], failureIsSafe: true, `+
		`parameters: {STATUS: {pattern: '[0-9]'}}, template: {spec: %s}}`, w.Namespace, w.pod(jobScript))
	w.StartWorker(fmt.Sprintf("targets: {open: {%s}, shut: {%[1]s, windows: [{from: %q, to: %q}]}}",
		job, opens.Format("15:04"), opens.Add(time.Hour).Format("15:04")), "job")
	create := func(name, target, request string) bed.Output {
		return w.Drydock("schedule", "create", name, "--cron", "0 3 1 1 *", "--workflow", "JobRun", "--target", target, "--request", request)
	}
	t.Log(create("yearly", "open", `{}`).Expect(2, "was not created", "parameter STATUS is missing").Stderr)
	create("yearly", "open", `{"parameters": {"STATUS": "0"}, "override": "always"}`).Expect(2, "a schedule cannot have it")
	create("yearly", "open", `{"parameters": {"STATUS": "0"}}`).Expect(0)
	create("night", "shut", `{"parameters": {"STATUS": "0"}}`).Expect(0)
	w.Drydock("schedule", "describe", "yearly").Expect(0, `"STATUS":"0"`, "Next runs:", "It has not run yet.")
	w.Drydock("schedule", "run", "absent").Expect(2, "there is no schedule")
	w.Drydock("schedule", "describe", "absent").Expect(2, "there is no schedule")
	t.Log(w.Drydock("schedule", "run", "yearly").Expect(3, "pass --yes").Stderr)
	for range 2 {
		w.Drydock("schedule", "run", "night", "--yes").Expect(3, "outside its maintenance windows")
	}
	require.Zero(t, w.runs())

	w.Drydock("schedule", "pause", "yearly").Expect(0)
	running := w.Start("drydock", "schedule", "run", "yearly", "--yes", "-o", "json")
	w.awaitRuns(1)
	t.Log(w.Drydock("schedule", "run", "yearly", "--yes").Expect(3, "is still going").Stderr)
	w.KillWorkers()
	w.proceed()
	w.AddWorker()
	result := bed.JSON[api.Status](running.Wait().Expect(0))
	require.Equal(t, "schedule yearly", result.Requester)
	w.NothingLeft()

	listed := w.Drydock("list", "--outcome", "refused", "--since", "1h").Expect(0, "skipped").Stdout
	require.NotContains(t, listed, result.ID)
	w.Drydock("list", "--outcome", "refused", "--limit", "1").Expect(0, "night-")
	t.Log(w.Drydock("schedule", "describe", "night").Expect(0, "skipped", "outside its maintenance windows").Stdout)

	t.Log("without a worker, schedules are still shown, and none is run")
	w.KillWorkers()
	w.Drydock("schedule", "run", "yearly", "--yes").Expect(1, "no worker is listening")
	listed = w.Drydock("schedule", "list").Expect(0).Stdout
	t.Log(listed, w.Drydock("schedule", "describe", "yearly").Expect(0, "Paused:", "Not started: 1 run").Stdout)
	require.Regexp(t, `LAST OUTCOME\nnight .* skipped\nyearly .* `+result.ID+` +succeeded\n`, listed)
	described := bed.JSON[api.ScheduleDescription](w.Drydock("schedule", "describe", "yearly", "-o", "json").Expect(0))
	require.Len(t, described.Runs, 1)
	require.Equal(t, api.OutcomeSucceeded, described.Last.Outcome)
	require.Equal(t, 1, w.runs())
}
