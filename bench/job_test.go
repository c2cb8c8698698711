//go:build e2e && bench

package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// BenchmarkJobDowntime measures the downtime that Drydock adds before and after a Job. In the second case the replica
// count is restored while the Job runs, so the ReplicaSet controller has its pods rejected and backs off.
func BenchmarkJobDowntime(b *testing.B) {
	for name, fight := range map[string]time.Duration{"plain": 0, "after 90s of rejected pods": 90 * time.Second} {
		b.Run(name, func(b *testing.B) {
			world := bed.New(b)
			dir := jobDeploy(world)
			var before, after time.Duration
			for b.Loop() {
				began := time.Now()
				id := world.Begin(api.JobRunRequest{Target: "app"})
				before += jobTakeMark(world, dir, "running").Sub(began)
				if fight > 0 {
					world.Kubectl("scale", "deployment/app", "--replicas", "1")
					time.Sleep(fight)
				}
				ended := time.Now()
				require.NoError(b, os.WriteFile(filepath.Join(dir, "end"), nil, 0o644))
				after += jobTakeMark(world, dir, "started").Sub(ended)
				require.NoError(b, world.AwaitEnd(id).Err())
			}
			b.ReportMetric(before.Seconds()/float64(b.N), "s-until-job-runs")
			b.ReportMetric(after.Seconds()/float64(b.N), "s-until-writer-is-back")
		})
	}
}

func jobDeploy(world *bed.Bed) (dir string) {
	dir = world.Claim("data")
	pod := func(script string) string {
		return fmt.Sprintf(`{volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], `+
			`containers: [{name: main, image: %q, command: [sh, -c, %q], volumeMounts: [{name: data, mountPath: /data}]}]}`, bed.Image(world.T, "busybox"), script)
	}
	world.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, `+
		`spec: {selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}}, spec: %s}}}`,
		pod(`trap exit TERM; touch /data/started; sleep 1d & wait`)))
	world.StartWorker(fmt.Sprintf(`targets: {app: {job: {namespace: %s, workloads: [{kind: Deployment, name: app}], claims: [data], template: {spec: %s}}}}`,
		world.Namespace, pod(`touch /data/running; until rm /data/end 2>/dev/null; do sleep 0.05; done`)), "job")
	jobTakeMark(world, dir, "started")
	return dir
}

// jobTakeMark waits for a file, removes it, and returns when it was made.
func jobTakeMark(world *bed.Bed, dir, name string) (made time.Time) {
	world.Eventually(func() error {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return errors.New("no pod has written " + name)
		}
		made = info.ModTime()
		return os.Remove(filepath.Join(dir, name))
	})
	return made
}
