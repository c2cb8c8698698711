//go:build e2e && faults

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestDemoRunsWithGoAloneWhereMicromambaIsMissing(t *testing.T) {
	t.Parallel()
	programs, temporary, usersStore := t.TempDir(), t.TempDir(), t.TempDir()
	// A Mac has these too. It may lack realpath, jq and the like, so the demo must not find them here.
	for _, name := range []string{"bash", "dirname", "go", "grep", "id", "mkdir", "tail"} {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(programs, name)))
	}
	bed.Program(t) // This fills Go's cache, outside the time for which the test waits.
	demo := exec.Command("make", "-C", bed.Root(t), "demo")
	demo.Env = append(os.Environ(), "PATH="+programs, "TMPDIR="+temporary, "CONTEXT=", "MAKEFLAGS=", "GOPROXY=off",
		"REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY="+usersStore)

	output := bed.Launch(t, demo).Wait().Expect(0, "Missing here: micromamba.", "freed 200 MiB",
		"pushes succeeded during the collection, and none failed", "tags pull, with the digests that were pushed")
	t.Log(output.Stdout)
	for _, dir := range []string{temporary, usersStore} {
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, left)
	}
}
