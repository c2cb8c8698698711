package cache

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

func TestScanAgreesWithDu(t *testing.T) {
	f := newFixture(t)
	var many []string
	for i := range 2*batch + 7 {
		many = append(many, fmt.Sprint("flat/", i))
	}
	f.entry("many", 1, many...)
	f.entry("odd", 1, "a/b/c", "sparse", "new\nline", "\xff")
	require.NoError(t, os.Truncate(f.path("odd", "sparse"), 1<<30))
	require.NoError(t, os.Link(f.path("odd", "a/b/c"), f.path("odd", "hard")))
	require.NoError(t, os.Symlink(f.path("many"), f.path("odd", "soft")))
	require.NoError(t, unix.Mkfifo(f.path("odd", "pipe"), 0o600))
	require.NoError(t, os.WriteFile(f.path("file"), []byte("x"), 0o644))

	result := f.scan()
	require.Equal(t, []string{"many", "odd", "file"}, result.names())
	for _, entry := range result.Entries {
		out, err := exec.Command("du", "-sB1", f.path(entry.Name)).Output()
		require.NoError(t, err)
		require.Equal(t, strings.Fields(string(out))[0], strconv.FormatInt(entry.Bytes, 10), entry.Name)
	}
	require.EqualValues(t, len(many)+2, result.Entries[0].Files)
	require.Equal(t, result, f.scan(), "two walks of one tree differ")
	require.NoDirExists(t, f.path(".drydock"))
}

func TestScanTakesTheLatestWriteAsTheLastUse(t *testing.T) {
	f := newFixture(t)
	f.entry("deep", 30, "a/b/c", "d")
	f.age("deep/a/b/c", 2)
	f.entry("future", -1000, "1")
	entries := f.scan().Entries
	require.WithinDuration(t, time.Now().Add(-2*day), entries[0].LastUsed, time.Hour)
	require.WithinDuration(t, time.Now(), entries[1].LastUsed, time.Hour)
}

func TestScanPassesOverWhatIsNoEntry(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{".drydock", "lost+found", "\xff", asidePrefix + "x", ".hidden"} {
		f.entry(name, 30, "1")
	}
	result := f.scan()
	require.Equal(t, []string{".hidden"}, result.names())
	require.EqualValues(t, 1, result.Leftovers)
	require.Contains(t, result.Warnings[0].Message, "not valid UTF-8")
	f.clean(twoWeeks)
	require.Equal(t, []string{"lost+found", "\xff"}, f.left())
	require.FileExists(t, f.path(".drydock", "1"))
}

func TestScanAndCleanRefuseADaemonsDirectory(t *testing.T) {
	for marker, prune := range map[string]string{
		"buildkitd.lock": "buildctl prune", "runc-overlayfs": "buildctl prune", "io.containerd.metadata.v1.bolt": "crictl rmi --prune",
		"engine-id": "docker system prune", "overlay-layers": "podman system prune",
	} {
		f := newFixture(t)
		f.entry("nested", 30, "state/"+marker)
		require.Contains(t, f.scan().Entries[0].Refusal, prune)
		require.Zero(t, f.clean(twoWeeks).Removed)

		f.entry(marker, 30, "1")
		f.entry("sub", 30, "entry/1")
		_, err := Scan(t.Context(), f.root, Place{}, quietly)
		require.ErrorContains(t, err, prune)
		f.requireEnds(twoWeeks, api.CauseRefused, prune)
		f.requireEnds(Options{Place: Place{SubPath: "sub"}, Rule: twoWeeks.Rule}, api.CauseRefused, prune)
	}
}

func TestASubPathStaysInsideItsVolume(t *testing.T) {
	f, outside := newFixture(t), newFixture(t)
	outside.entry("precious", 30, "1")
	require.NoError(t, os.Symlink(outside.root, f.path("link")))
	for _, subPath := range []string{"link", "link/precious", "..", outside.root, "absent"} {
		f.requireEnds(Options{Place: Place{SubPath: subPath}, Rule: twoWeeks.Rule}, api.CauseRefused, "sub-path")
	}
	require.FileExists(t, outside.path("precious", "1"))
}
