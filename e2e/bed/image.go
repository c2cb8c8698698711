//go:build e2e

package bed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/drydock-ops/drydock/kube"
)

var (
	root, program once
	images        sync.Map
)

func output(dir, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(name, args...)
	command.Dir, command.Stderr = dir, &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Root returns the top directory of the repository.
func Root(t testing.TB) string {
	t.Helper()
	return root.get(t, func() (string, error) { return output("", "go", "list", "-m", "-f", "{{.Dir}}") })
}

// Program builds the drydock binary as it is shipped, without test hooks, and returns its path.
func Program(t testing.TB) string {
	t.Helper()
	return program.get(t, func() (string, error) {
		path := filepath.Join(Root(t), "bin", "e2e", "drydock")
		_, err := output(Root(t), "go", "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", path, "./cmd/drydock")
		return path, err
	})
}

// Image builds an image from local files, as hack/image does, and returns its reference. With no files
// it has only busybox.
func Image(t testing.TB, name string, files ...string) string {
	t.Helper()
	args := append([]string{name}, files...)
	entry, _ := images.LoadOrStore(strings.Join(args, " "), new(once))
	return entry.(*once).get(t, func() (string, error) { return output(Root(t), "hack/image", args...) })
}

// DrydockImage returns the reference of an image that contains Program and busybox.
func DrydockImage(t testing.TB) string {
	t.Helper()
	return Image(t, "drydock", "--entrypoint", `["`+kube.Program+`"]`, Program(t)+"="+kube.Program)
}

// Tool is the path of a file that hack/tools installs, such as "bin/etcd" or "valkey/bin/valkey-server".
func Tool(name string) string { return filepath.Join(os.Getenv("TOOLS"), name) }
