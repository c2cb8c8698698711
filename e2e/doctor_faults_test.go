//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestRegistryDoctorAndMetricsReportWhatSchedulesLeaveUndone(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	registry.Garbage("app:latest")
	listen := fmt.Sprintf("127.0.0.1:%d", bed.FreePort(t))
	awaitMetric := func(want string) (text string) {
		b.Eventually(func() error {
			text = b.Start("curl", "--fail", "--noproxy", "*", "http://"+listen+"/metrics").Wait().Expect(0).Stdout
			return holds(strings.Contains(text, want), want)
		})
		return text
	}
	trigger := func(name string) {
		b.Start("temporal", "schedule", "trigger", "--schedule-id", "drydock/"+name).Wait().Expect(0)
	}
	start := func(absent string) {
		b.KillWorkers()
		config := fmt.Sprintf("listen: %q\ntargets: {demo: %s, absent: %s}", listen, registry.PlainTarget("minAge: 0s"), absent)
		b.StartWorker(config, "registry")
	}
	start(b.Registry(bed.RegistryOptions{Name: "other"}).PlainTarget())
	create := []string{"schedule", "create", "--cron", "0 3 1 1 *", "--workflow", "RegistryGC", "--request", `{"untaggedAfter": "1h"}`}
	b.Drydock(append(create, "young", "--target", "demo")...).Expect(0)
	b.Drydock(append(create, "lost", "--target", "absent")...).Expect(0)
	start(fmt.Sprintf("{registry: {namespace: %s, deployment: absent}}", b.Namespace))
	b.Drydock(append(create, "late", "--target", "absent")...).Expect(3, "was not created", "absent does not exist")
	awaitMetric(`drydock_schedule_refused{schedule="lost",target="absent"} 0`)

	trigger("lost")
	awaitMetric(`drydock_schedule_refused{schedule="lost",target="absent"} 1`)
	// The gate has only just been attached, so pulls are not known for long enough.
	trigger("young")
	awaitMetric(`drydock_schedule_withheld_bytes{reason=`)
	b.Drydock("doctor").Expect(1, "PROBLEM  schedule lost", "absent does not exist", "PROBLEM  schedule young", "judgeByPushes")

	b.Drydock("schedule", "delete", "lost").Expect(0)
	require.NotContains(t, awaitMetric(`schedule="young"`), `schedule="lost"`)

	// A request that the worker cannot read never enters the ledger.
	b.Start("temporal", "schedule", "update", "--schedule-id", "drydock/young", "--cron", "0 3 1 1 *", "--type", "RegistryGC",
		"--task-queue", "drydock", "--workflow-id", "unreadable", "--input", `{"target": "demo", "dyrRun": true}`,
		"--memo", `schedule={"name": "young", "target": "demo", "workflow": "RegistryGC"}`).Wait().Expect(0)
	trigger("young")
	awaitMetric(`drydock_schedule_refused{schedule="young",target="demo"} 1`)
	b.Drydock("doctor").Expect(1, "dyrRun")
}

func TestRegistryDoctorReportsAFullVolume(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := registryOnSmallVolume(b)
	require.NoError(t, registry.Push("app:v1"))
	b.StartWorker(registry.Config(), "registry")
	b.Drydock("doctor").Expect(0, "ok       volume of demo")

	b.Start("kubectl", "exec", "--namespace", b.Namespace, "deployment/registry", "--container", "registry", "--",
		"dd", "if=/dev/zero", "of=/var/lib/registry/filler", "bs=1M", "count=17").Wait().Expect(1, "No space left")
	b.Drydock("doctor").Expect(1, "PROBLEM  volume of demo: 100% full, with 0 B free of 16 MiB", "--free 20%")

	// With no gate to ask, the last operation's figure serves.
	b.Drydock("registry", "usage", "demo").Expect(0)
	registry.Scale(0)
	b.Drydock("doctor").Expect(1, "PROBLEM  volume of demo: 100% full at ")
}
