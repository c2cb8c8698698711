//go:build e2e && faults

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

var cacheTrim = api.CacheCleanRequest{Target: "trimmed", CacheRule: cacheClean.CacheRule}

// cachePausedLinker is for go's -toolexec. It holds a build after it has looked up its packages in the cache, and before
// the linker opens them.
const cachePausedLinker = `#!/bin/sh
case "$1 $2" in *-V=full) ;; */link\ *) touch /work/paused; until [ -e /work/resume ]; do sleep 0.1; done ;; esac
exec "$@"
`

// addGoBuilder starts a builder with this machine's Go and a small module, and returns the module's directory.
func (w *cacheWorld) addGoBuilder() (work string) {
	for name, content := range map[string]string{
		"go.mod": "module example\n\ngo 1.24\n", "pause": cachePausedLinker,
		"app/main.go":     "package main\n\nfunc main() { println(\"app works\") }\n",
		"retired/main.go": "package main\n\nfunc main() { println(\"retired works\") }\n",
	} {
		require.NoError(w.T, os.Chmod(w.WriteFile("work/"+name, content), 0o755))
	}
	work = filepath.Join(w.Dir, "work")
	w.Start("chown", "-R", "1000:1000", work).Wait().Expect(0)
	goroot := strings.TrimSpace(w.Start("go", "env", "GOROOT").Wait().Expect(0).Stdout)
	w.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: go, %s}, spec: {terminationGracePeriodSeconds: 5, `+
		`securityContext: {runAsUser: 1000, runAsGroup: 1000}, `+
		`volumes: [{name: cache, hostPath: {path: %q}}, {name: work, hostPath: {path: %q}}, {name: go, hostPath: {path: %q}}], `+
		`containers: [{name: main, image: %q, command: [sh, -c, %q], workingDir: /work, `+
		`env: [{name: GOCACHE, value: /cache/go-build}, {name: HOME, value: /tmp}, {name: CGO_ENABLED, value: "0"}], `+
		`volumeMounts: [{name: cache, mountPath: /cache}, {name: work, mountPath: /work}, {name: go, mountPath: /go, readOnly: true}]}]}}`,
		cacheBuilder, w.root, work, goroot, bed.DrydockImage(w.T), cacheIdle))
	w.ReadyPods("app=builder", 2)
	return work
}

func (w *cacheWorld) startGo(args ...string) *bed.Process {
	claimed := []string{"--namespace", w.Namespace, "exec", "go", "--", "drydock", "claim", "/cache/go-build", "--", "/go/bin/go"}
	return w.Start("kubectl", append(claimed, args...)...)
}

func (w *cacheWorld) glob(pattern string) []string {
	paths, err := filepath.Glob(w.path(pattern))
	require.NoError(w.T, err)
	return paths
}

func (w *cacheWorld) diskUsage(entry string) int64 {
	bytes, err := strconv.ParseInt(strings.Fields(w.Start("du", "-sB1", w.path(entry)).Wait().Expect(0).Stdout)[0], 10, 64)
	require.NoError(w.T, err)
	return bytes
}

func TestCacheTrimGoesOnBesideARealGoBuild(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	work := w.addGoBuilder()
	w.startGo("run", "./retired").Wait().Expect(0, "retired works")
	require.Len(t, w.glob("go-build/*/*-d/retired"), 1)
	w.age("go-build", 30)

	// This build needs the runtime's packages, which nothing has used for a month.
	build := w.startGo("build", "-v", "-toolexec", "/work/pause", "-o", "built", "./app")
	w.Eventually(func() error { _, err := os.Stat(filepath.Join(work, "paused")); return err })
	before := w.diskUsage("go-build")
	w.Drydock("cache", "clean", "builds", "--unused-for", "14d", "--dry-run").Expect(0, "Would remove 0 entries")
	asked := w.Drydock("cache", "clean", "trimmed", "--unused-for", "14d", "--id", "ask").Expect(3, "go-build (old files)", "pass --yes")
	t.Log(asked.Stderr)
	require.Equal(t, before, w.diskUsage("go-build"))

	hold := w.Hold(bed.After("Grant"))
	id := w.Begin(api.CacheCleanRequest{Target: "trimmed", Plan: "ask.plan"})
	hold.Reached()
	w.KillWorkers()
	w.AddWorker()
	result, err := api.As[api.CacheReport](w.AwaitEnd(id))
	require.NoError(t, err)
	require.NoError(t, result.Err())
	require.Positive(t, result.Report.Trimmed.Bytes)
	require.Equal(t, before-w.diskUsage("go-build"), result.Report.Removed.Bytes)
	require.Empty(t, w.glob("go-build/*/*-d/retired"))
	require.FileExists(t, w.path("go-build", "README"))
	require.FileExists(t, w.path("go-build", "trim.txt"))

	require.False(t, build.Ended())
	w.WriteFile("work/resume", "")
	require.Equal(t, "example/app\n", build.Wait().Expect(0).Stderr, "only the new package is compiled")
	w.Start(filepath.Join(work, "built")).Wait().Expect(0, "app works")
	require.Equal(t, "example/retired\nretired works\n", w.startGo("run", "-v", "./retired").Wait().Expect(0).Stderr)
	w.NothingLeft()
}

func TestCacheTrimOfARealCcacheIsKilledAndRepeated(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	ccache := func(args ...string) string {
		claimed := []string{"claim", w.path("ccache"), "--", "env", "CCACHE_DIR=" + w.path("ccache"), "ccache"}
		return w.Drydock(append(claimed, args...)...).Expect(0).Stdout
	}
	hits := func(name string) bool {
		source := filepath.Join(w.Dir, name+".c")
		ccache("--zero-stats")
		ccache("gcc", "-c", source, "-o", source+".o")
		return strings.Contains(ccache("--print-stats"), "\ncache_miss\t0\n")
	}
	ccache("--max-size", "7G")
	for _, name := range []string{"used", "unused"} {
		w.WriteFile(name+".c", "int "+name+"(void) { return 1; }\n")
		require.False(t, hits(name))
	}
	w.age("ccache", 30)
	require.True(t, hits("used"))
	require.Len(t, w.glob("ccache/?/?/*R"), 2)
	counters := w.glob("ccache/?/stats")

	// The first open is the scan's, and the second is the trim's.
	trap := w.trap("ccache")
	id := w.Begin(cacheTrim)
	require.NoError(t, syscall.Kill(trap.catch(1), syscall.SIGKILL))
	killed := w.AwaitEnd(id)
	trap.remove()
	require.Equal(t, api.OutcomeFailed, killed.Outcome)
	require.Contains(t, killed.Message, "without a receipt")

	t.Log(w.Drydock("cache", "clean", "trimmed", "--free", "100%", "--yes").Expect(0, "old files of 1 entry").Stdout)
	require.Len(t, w.glob("ccache/?/?/*R"), 1)
	require.Equal(t, counters, w.glob("ccache/?/stats"))
	require.Contains(t, ccache("--get-config", "max_size"), "7.0")
	require.True(t, hits("used"))
	require.False(t, hits("unused"))
	w.NothingLeft()
}

func TestCacheTrimObeysTheTargetsLimits(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	w.KillWorkers()
	w.WriteFile("worker.yaml", fmt.Sprintf(`
targets:
  trimmed:
    cache: {namespace: %s, selector: app=builder, mount: /cache, trim: [go-build]}
    limits: {minAge: 7d, maxBytes: 6KiB}`, w.Namespace))
	w.AddWorker()
	for _, days := range []int{3, 10, 20} {
		w.entry(fmt.Sprintf("go-build/%02d", days), days, fmt.Sprintf("%064d-d", days))
	}

	w.Drydock("cache", "clean", "trimmed", "--free", "100%", "--yes").Expect(3, "would remove 8.0 KiB, and limits.maxBytes allows 6KiB")
	require.Len(t, w.glob("go-build/*/*"), 3)
	w.Drydock("cache", "clean", "trimmed", "--unused-for", "14d", "--yes").Expect(0, "Removed 1 old file of 1 entry (4.0 KiB)")
	require.Len(t, w.glob("go-build/*/*"), 2)
	w.NothingLeft()
}
