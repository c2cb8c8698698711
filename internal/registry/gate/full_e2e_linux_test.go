//go:build e2e

package gate_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/registry/filesystem"
	"github.com/drydock-ops/drydock/internal/registry/pulls"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryGateOnAFullVolumeKnowsPullsFromItsStart(t *testing.T) {
	t.Parallel()
	s := st.New(t)
	require.NoError(t, unix.Mount("tmpfs", s.Root, "tmpfs", 0, "size=1m"), "this test needs root")
	t.Cleanup(func() { require.NoError(t, unix.Unmount(s.Root, unix.MNT_DETACH)) })
	s.Push("app", "v1", st.Image("image"))
	require.ErrorIs(t, os.WriteFile(s.Path("filler"), make([]byte, 2<<20), 0o600), unix.ENOSPC)
	reader := filesystem.New(s.Root)
	require.NoError(t, reader.Open(t.Context()))
	defer reader.Close()
	require.Zero(t, pulls.Read(t.Context(), reader))

	st.Gate(t, s.Root, "http://"+st.FreeAddress(t))

	known := pulls.Read(t.Context(), reader)
	require.NoFileExists(t, s.Path(pulls.File))
	require.WithinDuration(t, time.Now(), known.Since, time.Minute)
	s.Remove("filler")
	require.Eventually(t, func() bool { return reader.AnnouncedPulls().IsZero() }, time.Minute, 50*time.Millisecond)
	require.Equal(t, known.Since, pulls.Read(t.Context(), reader).Since, "the file does not go on where the lock ended")
}
