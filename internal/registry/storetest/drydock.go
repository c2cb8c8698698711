package storetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Drydock builds the program, unless $DRYDOCK names one, and returns its path.
func Drydock(t testing.TB) string {
	t.Helper()
	if program := os.Getenv("DRYDOCK"); program != "" {
		return program
	}
	program := filepath.Join(t.TempDir(), "drydock")
	const source = "github.com/drydock-ops/drydock/cmd/drydock"
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, source) //nolint:gosec // a temporary path
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

// StartGate runs the program as a gate, which ends with the test unless it is killed and waited for earlier.
func StartGate(t testing.TB, program, root, upstream, address string, more ...string) *exec.Cmd {
	t.Helper()
	args := append([]string{"gate", "--root", root, "--upstream", upstream, "--listen", address}, more...)
	cmd := exec.CommandContext(t.Context(), program, args...) //nolint:gosec // the test's own program
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	Await(t, "http://"+address)
	return cmd
}
