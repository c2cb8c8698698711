//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestJobRunsAloneDespiteControllersThatUndoTheStop(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	w.workload("Deployment", "app", 1, w.pod(jobWriter))
	// This workload mounts no PVC, and is stopped only because the target lists it.
	w.workload("Deployment", "client", 1, fmt.Sprintf(`{terminationGracePeriodSeconds: 1, containers: [{name: main, image: %q, command: [sleep, 1d]}]}`, w.image))
	w.workload("StatefulSet", "shard", 2, w.pod(jobWriter))
	w.workload("Deployment", "idle", 0, w.pod(jobWriter))
	w.cron("backup", "0 0 1 1 *", `until [ -e /data/backed-up ]; do echo write >>/data/log; sleep 0.5; done`)
	w.start("{kind: Deployment, name: app}, {kind: Deployment, name: client}, {kind: StatefulSet, name: shard}, {kind: Deployment, name: idle}, {kind: CronJob, name: backup}")
	w.Kubectl("create", "job", "backup-29970000", "--from", "cronjob/backup")
	w.ReadyPods("app", 5)
	w.Kubectl("rollout", "pause", "deployment/client")
	w.selfHeal("app")
	w.selfHeal("client")
	suspended := func() string { return w.Kubectl("get", "cronjob/backup", "--output", "jsonpath={.spec.suspend}") }

	id := w.Begin(jobRun)
	w.Eventually(func() error { return jobUnless(len(w.Pods("app")) == 1, "the workloads' pods are still there") })
	w.awaitWaiting(id, "of CronJob backup has not terminated")
	require.Equal(t, "true", suspended())
	w.touch("backed-up")
	w.awaitRuns(1)

	w.Kubectl("scale", "statefulset/shard", "--replicas", "3")
	w.Kubectl("create", "job", "by-hand", "--from", "cronjob/backup")
	w.Eventually(func() error {
		rejected := w.Kubectl("get", "events", "--field-selector", "reason=FailedCreate", "--output", "jsonpath={..involvedObject.name}")
		for _, name := range []string{"app-", "client-", "shard", "by-hand"} {
			if !strings.Contains(rejected, name) {
				return fmt.Errorf("no pod of %s has been rejected", name)
			}
		}
		return nil
	})
	w.proceed()
	w.requireOutcome(id, api.OutcomeSucceeded, "")

	w.requireAlone()
	require.Regexp(t, `(?s)stopped shard-1.*stopped shard-0.*begin`, w.log())
	require.Equal(t, []string{"2", "0", "false"}, []string{w.replicas("statefulset/shard"), w.replicas("deployment/idle"), suspended()})
	w.ReadyPods("app=client", 1)
	w.ReadyPods("app=shard", 2)
	w.requireBack()
}

func TestJobIsStartedQueriedAndCanceledWithTheTemporalCLI(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	temporal := func(args ...string) bed.Output {
		return w.Start("temporal", append([]string{"workflow"}, append(args, "--workflow-id", "by-hand")...)...).Wait()
	}
	temporal("start", "--type", "JobRun", "--task-queue", "drydock", "--input", `{"target": "careful", "parameters": {"NOTE": "hello"}}`).Expect(0)
	w.awaitRuns(1)
	w.AwaitStatus("by-hand", func(s api.Status) bool { return s.Step == api.StepAwait })
	temporal("query", "--type", "status").Expect(0, `"step":"await"`)
	temporal("signal", "--name", "cancel").Expect(0)

	// The script exits 0 on SIGTERM, although its work is not finished.
	stuck := w.AwaitEnd("by-hand")
	require.NotNil(t, stuck.Attention, stuck.String())
	require.Contains(t, stuck.Attention.Reason, "stopped before it finished")
	w.requireDown("by-hand")
	w.Drydock("resolve", "by-hand", "--reason", "it had not begun to write").Expect(0)
	w.requireOutcome("by-hand", api.OutcomeCanceled, "")
	w.requireAlone()
	w.requireBack()
}
