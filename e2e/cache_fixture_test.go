//go:build e2e

package e2e

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// cacheWorld is a worker and a cache on the node, with one builder pod that is annotated as using "drydock claim". Its
// targets "builds" and "hasty" differ in how long they wait for other writers, and "trimmed" trims Go's caches and ccache.
type cacheWorld struct {
	*bed.Bed
	volume, root string
}

const (
	cacheDay     = 24 * time.Hour
	cacheBuilder = `labels: {app: builder}, annotations: {drydock.io/claims: "true"}`
	cacheIdle    = "trap exit TERM; sleep 1d & wait"
)

var cacheClean = api.CacheCleanRequest{Target: "builds", CacheRule: api.CacheRule{UnusedFor: new(api.Duration(14 * cacheDay))}}

// cacheListing is what the CLI prints as JSON.
type cacheListing struct {
	api.CacheReport
	Entries []api.CacheEntry `json:"entries"`
}

func (l cacheListing) names() (names []string) {
	for _, entry := range l.Entries {
		names = append(names, entry.Name)
	}
	return names
}

func newCacheWorld(b *bed.Bed) *cacheWorld {
	w := &cacheWorld{Bed: b, volume: filepath.Join(b.Dir, "disk"), root: filepath.Join(b.Dir, "disk", "cache")}
	require.NoError(b.T, os.MkdirAll(w.root, 0o755))
	require.NoError(b.T, os.Chown(w.root, 1000, 1000))
	w.addBuilder()
	b.StartWorker(fmt.Sprintf(`
targets:
  builds: {cache: {namespace: %[1]s, selector: app=builder, mount: /cache, timeouts: {drain: 4m, proof: 1s}}}
  trimmed: {cache: {namespace: %[1]s, selector: app=builder, mount: /cache, trim: [go-*, ccache], timeouts: {drain: 4m, proof: 1s}}}
  hasty: {cache: {namespace: %[1]s, selector: app=builder, mount: /cache, timeouts: {drain: 1s}}}`, b.Namespace), "cache")
	b.ReadyPods("app=builder", 1)
	return w
}

// pod returns the manifest of a pod that mounts a directory of the node at /cache.
func (w *cacheWorld) pod(name, metadata, host, mount, script string, spec ...string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {%s restartPolicy: Never, terminationGracePeriodSeconds: 5, `+
		`securityContext: {runAsUser: 1000, runAsGroup: 1000}, volumes: [{name: cache, hostPath: {path: %q}}], `+
		`containers: [{name: main, image: %q, command: [sh, -c, %q], volumeMounts: [{name: cache, mountPath: /cache, %s}]}]}}`,
		name, metadata, strings.Join(append(spec, ""), ", "), host, bed.DrydockImage(w.T), script, mount)
}

func (w *cacheWorld) addBuilder() {
	w.Apply(w.pod("builder", cacheBuilder, w.volume, "subPath: cache", cacheIdle))
}

func (w *cacheWorld) replaceBuilder() {
	w.Kubectl("delete", "pod/builder")
	w.addBuilder()
}

// addWriter starts a pod that is not a builder, and that mounts a directory of the node read-write.
func (w *cacheWorld) addWriter(name, host string) {
	w.Apply(w.pod(name, "labels: {app: "+name+"}", host, "", cacheIdle))
	w.ReadyPods("app="+name, 1)
}

func (w *cacheWorld) path(names ...string) string {
	return filepath.Join(append([]string{w.root}, names...)...)
}

// entry creates an entry with these files of 4 KiB each, owned by the builder's user and last used some days ago.
func (w *cacheWorld) entry(name string, days int, files ...string) {
	for _, file := range files {
		require.NoError(w.T, os.MkdirAll(filepath.Dir(w.path(name, file)), 0o755))
		require.NoError(w.T, os.WriteFile(w.path(name, file), make([]byte, 4096), 0o644))
	}
	w.age(name, days)
}

func (w *cacheWorld) age(name string, days int) {
	then := unix.NsecToTimeval(time.Now().Add(-time.Duration(days) * cacheDay).UnixNano())
	require.NoError(w.T, filepath.WalkDir(w.path(name), func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, 1000, 1000), unix.Lutimes(path, []unix.Timeval{then, then}))
	}))
}

// left returns the names in the cache's root, except the directory of the lock file.
func (w *cacheWorld) left() (names []string) {
	children, err := os.ReadDir(w.root)
	require.NoError(w.T, err)
	for _, child := range children {
		names = append(names, child.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == ".drydock" })
}

// run runs "drydock cache" with JSON output.
func (w *cacheWorld) run(status int, args ...string) api.Result[cacheListing] {
	w.T.Helper()
	return bed.Result[cacheListing](w.Drydock(append([]string{"cache", "-o", "json"}, args...)...).Expect(status))
}

func (w *cacheWorld) executorOf(id string) corev1.Pod {
	return w.Executor(api.CacheNodeID(id, bed.Node))
}

// cacheTrap pauses an executor inside an entry. With fanotify, the kernel asks the test before any process may open one
// chosen directory.
type cacheTrap struct {
	w      *cacheWorld
	events *os.File
}

func (w *cacheWorld) trap(dir string) *cacheTrap {
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_CONTENT|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY|unix.O_CLOEXEC)
	require.NoError(w.T, err, "this test needs fanotify's permission events")
	t := &cacheTrap{w: w, events: os.NewFile(uintptr(fd), "fanotify")}
	w.T.Cleanup(t.remove)
	require.NoError(w.T, unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_OPEN_PERM|unix.FAN_ONDIR, unix.AT_FDCWD, w.path(dir)))
	return t
}

// catch allows the directory to be opened pass times, and returns the process that is paused at the next open.
func (t *cacheTrap) catch(pass int) (pid int) {
	t.w.T.Helper()
	require.NoError(t.w.T, t.events.SetReadDeadline(time.Now().Add(4*time.Minute)))
	for ; ; pass-- {
		var event unix.FanotifyEventMetadata
		require.NoError(t.w.T, binary.Read(t.events, binary.NativeEndian, &event))
		t.w.T.Cleanup(func() { _ = unix.Close(int(event.Fd)) })
		if pass == 0 {
			return int(event.Pid)
		}
		require.NoError(t.w.T, binary.Write(t.events, binary.NativeEndian, unix.FanotifyResponse{Fd: event.Fd, Response: unix.FAN_ALLOW}))
	}
}

// remove ends the trap, and lets a paused process continue.
func (t *cacheTrap) remove() { _ = t.events.Close() }

// A clean by rule opens each directory to scan it, then to compare it, and then to remove it.
const (
	cacheScanning = iota
	cacheComparing
	cacheRemoving
)
