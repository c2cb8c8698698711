package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryRepairAsksAndFailsUntilEveryTagIsHealed(t *testing.T) {
	s := storetest.New(t)
	image := s.Push("app", "v1", storetest.Image("image"))
	data := storetest.BlobDir(image.Blobs[1].Digest) + "/data"
	s.Write(data, "cut")
	repair := func(status int, text string, flags ...string) {
		t.Helper()
		run := runRegistry("", append([]string{"repair", "--root", s.Root, "--offline"}, flags...)...)
		require.Equal(t, status, run.status, run.errOut)
		require.Contains(t, run.out+run.errOut, text)
	}

	repair(0, "It would be moved to the quarantine", "--dry-run")
	repair(3, "pass --yes")
	ungated := runRegistry("", "repair", "--root", s.Root, "--yes")
	require.Contains(t, ungated.errOut, "no gate is running")
	require.NotContains(t, ungated.errOut, "would be moved", "the refusal must come before every blob is read")
	require.FileExists(t, s.Path(data))
	repair(1, "It was moved to the quarantine", "--yes")
	repair(1, "Remedy: push app:v1 again")
	s.Push("app", "v1", image)
	repair(0, "It was deleted", "--yes")
	repair(0, "Checked 1 tag: none is broken")
	repair(2, "--stop needs a TARGET", "--stop")
	require.Contains(t, runRegistry("", "repair", "demo", "--from", "example.com").errOut, "repairFrom")
}
