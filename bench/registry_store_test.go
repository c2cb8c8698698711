//go:build bench

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// storeShape describes a store in which every tag was pushed twice, so that half of it is garbage. Each image has four
// blobs.
type storeShape struct{ repositories, tags int }

func (s storeShape) String() string { return fmt.Sprintf("%dx%d", s.repositories, s.tags) }

func (s storeShape) garbageImages() int64 { return int64(s.repositories * s.tags) }

// build writes the store at root, and returns the directories of its garbage.
func (s storeShape) build(b *testing.B, root string) (*st.Store, []string) {
	b.Helper()
	store, garbage := st.At(b, root), make([][]string, s.repositories)
	var writers errgroup.Group
	writers.SetLimit(4)
	for r := range s.repositories {
		writers.Go(func() error {
			repo := fmt.Sprintf("team/app-%d", r)
			for i := range 2 * s.tags {
				name, tag := fmt.Sprint(repo, "#", i), fmt.Sprint("v", i%s.tags)
				image := st.Image(name, st.Layer(strings.Repeat(name, 64)))
				if err := st.Push(store, repo, tag, image); err != nil {
					return err
				}
				if i < s.tags {
					garbage[r] = append(garbage[r], st.HistoryDir(repo, tag, image.Digest), st.RevisionDir(repo, image.Digest), st.BlobDir(image.Digest))
					for _, blob := range image.Blobs {
						garbage[r] = append(garbage[r], st.LayerDir(repo, blob.Digest), st.BlobDir(blob.Digest))
					}
				}
			}
			return nil
		})
	}
	require.NoError(b, writers.Wait())
	store.Age(48 * time.Hour)
	syscall.Sync() // Otherwise the benchmark would remove files that never reached the disk, which is faster.
	return store, slices.Concat(garbage...)
}

// fresh builds a new store, calls measure with it, and removes it again.
func (s storeShape) fresh(b *testing.B, measure func(store *st.Store, garbage []string)) {
	b.Helper()
	root := b.TempDir()
	measure(s.build(b, root))
	require.NoError(b, os.RemoveAll(root))
}

type processCost struct {
	seconds, megabytes float64
	output             []byte
}

func timeProcess(b *testing.B, cmd *exec.Cmd) processCost {
	b.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	require.NoError(b, cmd.Start())
	// The kernel's peak memory for a child process includes its parent's, so the child is polled instead.
	done, peak := make(chan error), 0.0
	go func() { done <- cmd.Wait() }()
	for ticks := time.Tick(20 * time.Millisecond); ; {
		select {
		case err := <-done:
			require.NoError(b, err, "%s", &stderr)
			return processCost{time.Since(began).Seconds(), peak, stdout.Bytes()}
		case <-ticks:
			peak = max(peak, processMegabytes(cmd.Process.Pid, "VmHWM"))
		}
	}
}

// processMegabytes reads a field of Linux's process status, or gives 0.
func processMegabytes(pid int, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6
}

// timeCollection times one collection, and checks that it found all the garbage.
func timeCollection(b *testing.B, drydock string, store *st.Store, shape storeShape, flags ...string) processCost {
	b.Helper()
	args := append([]string{"registry", "gc", "--root", store.Root, "--min-age", "1h", "--yes", "-o", "json"}, flags...)
	cost := timeProcess(b, exec.CommandContext(b.Context(), drydock, args...))
	var report api.RegistryGCReport
	require.NoError(b, json.Unmarshal(cost.output, &report))
	require.Equal(b, shape.garbageImages(), report.Removed.Manifests)
	require.Equal(b, 4*shape.garbageImages(), report.Removed.Blobs)
	return cost
}

func medianOf(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func logLoadAverage(b *testing.B) {
	b.Helper()
	load, _ := os.ReadFile("/proc/loadavg")
	b.Logf("load average: %s", bytes.TrimSpace(load))
}
