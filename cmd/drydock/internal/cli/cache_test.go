package cli

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCacheCleanNeverWidensAnEmptyFlag(t *testing.T) {
	for _, flag := range []string{"--scan=", "--plan=", "--free=", "--node=", "--entry="} {
		status, _, stderr := runMain("cache", "clean", "builds", "--yes", "--unused-for", "14d", flag)
		require.Equal(t, 2, status, stderr)
	}
}

func TestClaimEndsAsItsCommandDoes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "entry")
	for want, args := range map[int][]string{
		0: {dir, "--", "test", "-d", dir}, 42: {dir, "--", "sh", "-c", "exit 42"}, 128 + 9: {dir, "--", "sh", "-c", "kill -KILL $$"},
		127: {dir, "--", "no-such-program"}, 126: {dir, "--", dir}, 2: {dir, "true"},
	} {
		status, _, stderr := runMain(append([]string{"claim"}, args...)...)
		require.Equal(t, want, status, stderr)
	}
}

func TestClaimLeavesArgumentsAndStreamsAlone(t *testing.T) {
	var out strings.Builder
	args := []string{
		"claim", filepath.Join(t.TempDir(), "entry"), "--", "sh", "-c", `cat; printf '%s|' "$@"`, "sh", "--help", "-o", "--", "a b",
	}
	require.Zero(t, Main(args, strings.NewReader("\x1b\xff"), &out, io.Discard))
	require.Equal(t, "\x1b\xff--help|-o|--|a b|", out.String())
}

func TestClaimPassesSignalsOn(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "USR1": syscall.SIGUSR1} {
		read, write := io.Pipe()
		args := []string{
			"claim", filepath.Join(t.TempDir(), "entry"), "--", "sh", "-c", "trap 'exit 9' " + name + "; echo; while sleep 0.05; do :; done",
		}
		status := make(chan int)
		go func() { status <- Main(args, strings.NewReader(""), write, io.Discard) }()
		_, err := bufio.NewReader(read).ReadString('\n')
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(os.Getpid(), signal))
		require.Equal(t, 9, <-status, name)
	}
}
