//go:build e2e && faults

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

func TestRegistryPlanThatLostPartOfItsLogFails(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	// Only the last lines reach the log, which is what the worker finds after the kubelet has rotated it.
	script := b.WriteFile("rotated-executor", "#!/bin/sh\n/drydock \"$@\" | tail -n 2\n")
	require.NoError(t, os.Chmod(script, 0o755))
	image := bed.Image(t, "rotated", script+"="+kube.Program, bed.Program(t)+"=/drydock")
	b.StartWorker(reg.Config()+"image: "+image+"\n", "registry")
	for _, tag := range []string{"app:v1", "app:v2", "app:v3", "app:v4"} {
		require.NoError(t, reg.Push(tag))
	}
	ageInOrder(t, reg, "v1", "v2", "v3", "v4")

	b.Drydock("registry", "gc", "demo", "--id", "cut", "--dry-run", "--keep-last", "1").Expect(1, "incomplete", "containerLogMaxSize")

	b.Drydock("registry", "gc", "--plan", "cut", "--yes").Expect(3, "no plan")
	b.Drydock("registry", "gc", "demo", "--keep-last", "1", "--yes").Expect(1, "incomplete")
	reg.PullAll(t)
}

// rotatingExecutor begins once the file "begin" exists. After its result it fills the log, and it ends once "end" exists.
const rotatingExecutor = `#!/bin/sh
until [ -e "$3/begin" ]; do echo '{"n":1,"progress":{"phase":"held"}}'; sleep 0.2; done
/drydock "$@"
yes "$(printf %09999d 0)" | head -n 1100
until [ -e "$3/end" ]; do echo filled; sleep 0.2; done
`

func TestRegistryPlanOutlivesTheRotationOfItsLog(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	script := b.WriteFile("rotating-executor", rotatingExecutor)
	require.NoError(t, os.Chmod(script, 0o755))
	image := bed.Image(t, "rotating", script+"="+kube.Program, bed.Program(t)+"=/drydock")
	b.StartWorker(reg.Config()+"image: "+image+"\n", "registry")
	for _, tag := range []string{"app:v1", "app:v2"} {
		require.NoError(t, reg.Push(tag))
	}
	ageInOrder(t, reg, "v1", "v2")

	id := b.Begin(api.RegistryGCRequest{Target: "demo", DryRun: true, Retention: []api.Retention{{KeepLast: 1}}})
	b.AwaitStatus(id, func(s api.Status) bool { return s.Progress != nil && s.Progress.Phase == "held" })
	require.NoError(t, os.WriteFile(filepath.Join(reg.Dir, "begin"), nil, 0o600))
	b.Eventually(func() error {
		log := b.Start("kubectl", "logs", "--namespace", b.Namespace, "job/"+kube.Name(id)).Wait().Stdout
		return holds(strings.Contains(log, "filled") && !strings.Contains(log, `"report"`), "the kubelet has rotated the log")
	})
	require.NoError(t, os.WriteFile(filepath.Join(reg.Dir, "end"), nil, 0o600))

	require.NoError(t, b.AwaitEnd(id).Err())
	b.Drydock("status", id).Expect(0, "app:v1")
}

func TestRegistryKeepsTheImageThatAStatefulSetCanBeRolledBackTo(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config(), "registry")
	for _, tag := range []string{"app:v0", "app:v1", "app:v2"} {
		require.NoError(t, reg.Push(tag))
	}
	for revision := 1; revision <= 2; revision++ {
		b.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
  spec: {replicas: 0, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "%s/app:v%d"}]}}}}`, reg.Address, revision))
		b.Eventually(func() error {
			return holds(len(strings.Fields(b.Kubectl("get", "controllerrevisions", "--output", "name"))) == revision, "the revision exists")
		})
	}
	ageInOrder(t, reg, "v0", "v1", "v2")

	require.EqualValues(t, 1, collect(b, "--keep-last", "1", "--yes").Report.Removed.Tags)

	reg.Forget("app:v0")
	reg.PullAll(t)
}
