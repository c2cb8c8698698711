package cli

import (
	"bytes"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// terminalWith returns a terminal into which a line has been typed.
func terminalWith(t *testing.T, line string) *os.File {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	_, err = keyboard.WriteString(line + "\n")
	require.NoError(t, err)
	return terminal
}

func TestRegistryGCInATerminalShowsUntaggedImagesAndAsks(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	for _, step := range []struct {
		answer string
		status int
	}{{"n", 3}, {"y", 0}} {
		var out, errOut bytes.Buffer
		before := s.DataBytes()

		status := Main([]string{"registry", "gc", "--root", s.Root, "--offline"}, terminalWith(t, step.answer), &out, &errOut)

		require.Equal(t, step.status, status, errOut.String())
		require.Contains(t, errOut.String(), "Untagged images that would go:\n  app@sha256:")
		require.Contains(t, errOut.String(), "Remove 1 untagged image")
		require.Equal(t, step.answer == "y", s.DataBytes() < before)
	}
}
