//go:build e2e && faults

package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

// chartWithTemporalsOwnPod unpacks the last chart that ran Temporal as a Deployment of its own.
func chartWithTemporalsOwnPod(b *bed.Bed) string {
	archive := filepath.Join(b.Dir, "chart.tar")
	b.Start("git", "-C", bed.Root(b.T), "archive", "--output", archive, "06c2c82", "deploy/chart").Wait().Expect(0)
	b.Start("tar", "-C", b.Dir, "-xf", archive).Wait().Expect(0)
	return filepath.Join(b.Dir, "deploy/chart")
}

// openPorts returns the TCP ports on which the worker's pod listens beyond loopback.
func (r release) openPorts() (ports []int64) {
	const listening, loopback4, loopback6 = "0A", "0100007F", "00000000000000000000000001000000"
	for line := range strings.Lines(r.Kubectl("exec", "deployment/drydock", "--", "sh", "-c", "cat /proc/net/tcp*")) {
		fields := strings.Fields(line)
		if host, text, _ := strings.Cut(fields[1], ":"); fields[3] == listening && host != loopback4 && host != loopback6 {
			port, err := strconv.ParseInt(text, 16, 32)
			require.NoError(r.T, err)
			ports = append(ports, port)
		}
	}
	return ports
}

func TestChartKeepsTemporalOnLoopbackAndItsWorkerThroughUpgrades(t *testing.T) {
	t.Parallel()
	const workers = "app.kubernetes.io/component=worker"
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	registry.Garbage("app:latest")
	temporal := bed.Image(t, "temporal", bed.Tool("bin/temporal")+"=/usr/local/bin/temporal")
	r := prepareChart(b, registry.HeldImage()+registry.Config()+fmt.Sprintf("temporal: {bundled: {image: %q}}\n", temporal))
	r.upgradeTo(chartWithTemporalsOwnPod(b)).Expect(0)
	r.drydock(1, "schedule", "create", "weekly", "--cron", "@weekly", "--workflow", "RegistryCheck", "--target", "demo").Expect(0)
	r.drydock(1, "registry", "check", "demo", "--id", "before").Expect(0)

	r.upgrade()
	b.ReadyPods("app.kubernetes.io/component=temporal", 0)
	require.Equal(t, []int64{8080}, r.openPorts())
	b.Kubectl("exec", "deployment/drydock", "--container", "temporal", "--",
		"test", "!", "-e", "/var/run/secrets/kubernetes.io/serviceaccount/token")

	grpc, ui := bed.FreePort(t), bed.FreePort(t)
	b.Start("kubectl", "port-forward", "--namespace", b.Namespace, "svc/drydock-temporal",
		fmt.Sprint(grpc, ":7233"), fmt.Sprint(ui, ":8233"))
	forwarded := fmt.Sprint("127.0.0.1:", grpc)
	b.Eventually(func() error {
		return holds(strings.Contains(b.Drydock("schedule", "list", "--address", forwarded).Stdout, "weekly"), "the schedule is still there")
	})
	b.Start("temporal", "workflow", "show", "--address", forwarded, "--workflow-id", "before").Wait().Expect(0, "WorkflowExecutionCompleted")
	b.Start("curl", "--fail", "--noproxy", "*", fmt.Sprint("http://127.0.0.1:", ui)).Wait().Expect(0)
	b.Drydock("doctor", "--address", forwarded, "--context", b.Kube.Context).Expect(0, "volume of demo")

	worker := b.ReadyPods(workers, 1)[0].UID
	for typo, complaint := range map[string]string{
		`targets.demo.registry.minAeg="1h"`: "minAeg",
		`targets.demo.schedules=[{"name": "late", "cron": "0 25 * * *", "workflow": "RegistryCheck"}]`: "the hour is from 0 to 23",
	} {
		r.upgradeTo(filepath.Join(bed.Root(t), "deploy/chart"), "--set-json", typo).Expect(1, "drydock-check")
		require.Contains(t, b.Kubectl("logs", "job/drydock-check"), complaint)
		require.Equal(t, worker, b.ReadyPods(workers, 1)[0].UID)
	}

	// Only a cancellation through Temporal reaches the workflow, so the worker's log shows that the hook got there.
	proceed := registry.HoldExecutors()
	r.drydock(1, "registry", "gc", "demo", "--exclusive", "--id", "last", "--detach").Expect(0)
	b.Eventually(func() error { return kube.WhyNotStarted(new(b.Executor("last"))) })
	log := b.Start("kubectl", "logs", "--namespace", b.Namespace, "--follow", "deployment/drydock")
	uninstall := b.Start("helm", "uninstall", "drydock", "--namespace", b.Namespace, "--wait")
	registry.AwaitStopRequest()
	proceed()
	uninstall.Wait().Expect(0)
	log.Wait().Expect(0, `"outcome":"`+string(api.OutcomeCanceled)+`"`)
	require.NotContains(t, b.Kubectl("get", "roles", "--output", "name"), "drydock-uninstall")
}
