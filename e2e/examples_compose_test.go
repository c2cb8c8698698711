//go:build e2e && faults

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// This test runs the two programs of the Compose example with the example's arguments and variables, on loopback
// instead of its networks.
func TestRegistryAndGateOfTheComposeExampleRestartInTurn(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(bed.Root(t), "examples/compose/compose.yaml"))
	require.NoError(t, err)
	root, front, back := t.TempDir(), storetest.FreeAddress(t), storetest.FreeAddress(t)
	local := strings.NewReplacer("registry:5080", back, `":5080"`, back, "=:5000", "="+front, "/var/lib/registry", root)
	var file struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(local.Replace(string(text))), &file))

	startGate := func() *bed.Process {
		defer storetest.Await(t, "http://"+front)
		return bed.Launch(t, exec.Command(bed.Program(t), file.Services["gate"].Command...))
	}
	startRegistry := func() *bed.Process {
		defer storetest.Await(t, "http://"+back)
		command := exec.Command(storetest.Program(t, storetest.Registry3), "serve", storetest.Config(t, root, storetest.FreeAddress(t), ""))
		command.Env = []string{"OTEL_TRACES_EXPORTER=none"}
		for name, value := range file.Services["registry"].Environment {
			command.Env = append(command.Env, name+"="+value)
		}
		return bed.Launch(t, command)
	}
	store := &storetest.Store{Backend: storetest.Client{URL: "http://" + front}, T: t, Root: root}
	gate, registry := startGate(), startRegistry()
	first := store.Push("app", "v1", storetest.Image("first"))

	gate.Kill()
	startGate()
	store.Pulls("app", "v1", first)
	second := store.Push("app", "v2", storetest.Image("second"))

	registry.Kill()
	startRegistry()
	store.Pulls("app", "v2", second)
	store.Push("app", "v3", storetest.Image("third"))
}
