package program

import (
	"archive/zip"
	"bytes"
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

// The tests build a small module with the real Go, in place of Drydock's.
const module = "example.com/tool"

var files = map[string]string{
	"go.mod":           "module " + module + "\n\ngo 1.26\n",
	"cmd/tool/main.go": "package main\n\nfunc main() {}\n",
	"cmd/tool/libc.go": "//go:build dynamic\n\npackage main\n\n//go:cgo_import_dynamic _ _ \"libc.so.6\"\n",
}

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	c := exec.CommandContext(t.Context(), command[0], command[1:]...)
	c.Dir = dir
	out, err := c.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func write(t *testing.T, file, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(t, os.WriteFile(file, []byte(text), 0o644))
	return file
}

// isolate keeps Go's build cache, and replaces every other place that a build reads or writes.
func isolate(t *testing.T) {
	t.Setenv("GOCACHE", run(t, "", "go", "env", "GOCACHE"))
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -modcacherw")
	for _, name := range []string{"XDG_CACHE_HOME", "GOMODCACHE", "GOBIN"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOSUMDB", "off")
	t.Setenv("CGO_ENABLED", "0")
}

func commit(t *testing.T, dir string) {
	run(t, dir, "git", "add", ".")
	run(t, dir, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "Change")
}

func newCheckout(t *testing.T) string {
	isolate(t)
	dir := t.TempDir()
	for name, text := range files {
		write(t, filepath.Join(dir, name), text)
	}
	run(t, dir, "git", "init")
	commit(t, dir)
	return dir
}

// publish serves the module as v1.2.3.
func publish(t *testing.T, comment string) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, text := range files {
		file, err := archive.Create(module + "@v1.2.3/" + name)
		require.NoError(t, err)
		if name != "go.mod" {
			text += comment
		}
		_, err = file.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	proxy := t.TempDir()
	for name, text := range map[string]string{
		"list": "v1.2.3\n", "v1.2.3.info": `{"Version":"v1.2.3"}`, "v1.2.3.mod": files["go.mod"], "v1.2.3.zip": packed.String(),
	} {
		write(t, filepath.Join(proxy, module, "@v", name), text)
	}
	t.Setenv("GOPROXY", "file://"+proxy)
}

// install runs "go install", and returns the program as it would see itself.
func install(t *testing.T, dir string, args ...string) origin {
	run(t, dir, append([]string{"go", "install"}, args...)...)
	file := filepath.Join(os.Getenv("GOBIN"), "tool")
	info, err := buildinfo.ReadFile(file)
	require.NoError(t, err)
	return origin{info: info, file: file}
}

// dynamic makes a program that needs the system's loader, as one that is built with cgo does.
const dynamic = "-tags=dynamic"

func TestRunningProgramIsUsedIfItFits(t *testing.T) {
	o := install(t, newCheckout(t), "./cmd/tool")
	want, err := os.ReadFile(o.file)
	require.NoError(t, err)
	t.Setenv("PATH", "")

	got, err := o.linux(t.Context(), runtime.GOARCH, "", func() { t.Error("nothing needs to be built") })
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got))

	_, err = o.linux(t.Context(), "s390x", "", func() {})
	require.ErrorContains(t, err, `there is no "go" on the PATH`)
	require.ErrorContains(t, err, "--binary FILE")
}

func TestDynamicProgramIsRebuiltFromItsCheckoutAtTheSameCommit(t *testing.T) {
	dir := newCheckout(t)
	o := install(t, dir, dynamic, "./cmd/tool")
	o.dirs = []string{"no/such/directory", t.TempDir(), filepath.Join(dir, "cmd")}

	builds := 0
	content, err := o.linux(t.Context(), runtime.GOARCH, "", func() { builds++ })
	require.NoError(t, err)
	require.Equal(t, 1, builds)
	require.NoError(t, checkStatic(content))

	commit(t, dir)
	_, err = o.linux(t.Context(), runtime.GOARCH, "", func() {})
	require.ErrorContains(t, err, "is now at")

	o.dirs, o.info.Main.Version = nil, "(devel)"
	_, err = o.linux(t.Context(), runtime.GOARCH, "", func() {})
	require.ErrorContains(t, err, "run the command inside that checkout")
}

func TestInstalledVersionIsRebuiltFromTheSameSource(t *testing.T) {
	dir := newCheckout(t)
	publish(t, "")
	o := install(t, t.TempDir(), module+"/cmd/tool@v1.2.3")
	o.file, o.dirs = "", []string{dir}
	t.Setenv("GOPROXY", "off")

	content, err := o.linux(t.Context(), runtime.GOARCH, "", func() {})
	require.NoError(t, err)
	built, err := buildinfo.Read(bytes.NewReader(content))
	require.NoError(t, err)
	require.Equal(t, o.info.Main, built.Main)

	t.Setenv("GOMODCACHE", t.TempDir())
	publish(t, "// The tag was moved.\n")
	_, err = o.linux(t.Context(), runtime.GOARCH, "", func() {})
	require.ErrorContains(t, err, "checksum mismatch")
}

func TestBinaryThatAPodCannotRunIsBadInput(t *testing.T) {
	dir := newCheckout(t)
	o := install(t, dir, "./cmd/tool")
	good, err := o.linux(t.Context(), runtime.GOARCH, o.file, nil)
	require.NoError(t, err)
	linked := filepath.Join(t.TempDir(), "linked")
	run(t, dir, "go", "build", dynamic, "-o", linked, "./cmd/tool")
	other, err := os.Executable()
	require.NoError(t, err)

	for _, c := range []struct{ file, arch, want string }{
		{o.file, "s390x", "and the node is linux/s390x"},
		{linked, runtime.GOARCH, "linked dynamically"},
		{other, runtime.GOARCH, "not a whole drydock program"},
		{write(t, filepath.Join(dir, "half"), string(good[:len(good)/2])), runtime.GOARCH, "not a whole drydock program"},
		{write(t, filepath.Join(dir, "script"), "#!/bin/sh\n"), runtime.GOARCH, "not a whole drydock program"},
		{dir, runtime.GOARCH, "not a regular file"},
		{filepath.Join(dir, "missing"), runtime.GOARCH, "no such file"},
	} {
		_, err := o.linux(t.Context(), c.arch, c.file, nil)
		require.ErrorContains(t, err, c.want)
		require.Equal(t, api.CauseBadInput, api.CauseOf(err))
	}
}
