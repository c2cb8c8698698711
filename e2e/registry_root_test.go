//go:build e2e

package e2e

import (
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryIsCollectedOnOneMachine(t *testing.T) {
	t.Parallel()
	drydock := func(args ...string) *bed.Process {
		command := exec.Command(bed.Program(t), args...)
		command.Env = []string{"TEMPORAL_ADDRESS=127.0.0.1:1"}
		return bed.Launch(t, command)
	}
	store, address, metrics := storetest.New(t), storetest.FreeAddress(t), storetest.FreeAddress(t)
	upstream := storetest.Distribution(t, storetest.Registry3, store.Root, "")
	gate := drydock("gate", "--root", store.Root, "--upstream", upstream, "--listen", address, "--metrics-listen", metrics)
	storetest.Await(t, "http://"+address)
	store.Backend = storetest.Client{URL: "http://" + address}
	garbage := store.Push("app", "v1", storetest.Image("first"))
	current := store.Push("app", "v1", storetest.Image("second"))
	store.Age(48 * time.Hour)

	result := bed.Result[api.RegistryGCReport](drydock("registry", "gc", "--root", store.Root, "--yes", "-o", "json").Wait().Expect(0))
	require.Equal(t, storetest.Size(garbage), result.Report.Removed.Bytes)
	store.Freed(garbage)
	store.Pulls("app", "v1", current)
	bed.Launch(t, exec.Command("curl", "--noproxy", "*", "-fsS", "http://"+metrics+"/metrics")).Wait().Expect(0, "drydock_gate_wait_seconds")

	gate.Signal(syscall.SIGTERM)
	gate.Wait().Expect(0)
	drydock("registry", "gc", "--root", store.Root).Wait().Expect(3, "no gate is running", "--offline")
}
