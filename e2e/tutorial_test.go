//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/e2e/bed"
)

// TestTutorialFreesAFullRegistryInThreeCommands types the commands of docs/tutorial.md, and expects the output that it shows.
// It is alone in the cluster, because the commands find the registry and the release by themselves.
func TestTutorialFreesAFullRegistryInThreeCommands(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	registry := b.Registry(bed.RegistryOptions{Ungated: true, Edit: smallVolume(b)})
	fillRegistry(b, registry)
	awaitClusterWithoutDrydock(b)
	host, temporal := prepareInstall(b, "drydock", "")
	onBed := strings.NewReplacer("registry/registry", registry.String(), "ghcr.io/me", host+"/me")

	page, err := os.ReadFile(filepath.Join(bed.Root(t), "docs/tutorial.md"))
	require.NoError(t, err)
	steps := regexp.MustCompile("(?s)```console\n\\$ drydock ([^\n]*)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, steps, 3)
	began := time.Now()
	for _, step := range steps {
		args := strings.Fields(onBed.Replace(step[1]))
		if args[0] == "install" {
			args = append(args, "--temporal-image", temporal)
		}
		command := b.Command("drydock", args...)
		command.Stdin, command.Env = terminalThatAgrees(t), append(command.Env, "PATH="+t.TempDir()) // There is no other tool.
		output := bed.Launch(t, command).Wait().Expect(0)
		shown := output.Stderr + output.Stdout
		t.Logf("after %.0f s:\n$ drydock %s\n%s", time.Since(began).Seconds(), step[1], shown)

		assert.Equal(t, strings.Count(step[2], "[y/N]"), strings.Count(shown, "[y/N]"), "the number of questions")
		shown = strings.NewReplacer(b.Namespace, "registry", host, "ghcr.io", runtime.GOARCH, "amd64").Replace(shown)
		for line := range strings.Lines(step[2]) {
			if line = strings.TrimSuffix(strings.TrimSpace(line), "] y"); line != "..." {
				assert.Contains(t, withoutFigures(shown), withoutFigures(line))
			}
		}
	}

	require.GreaterOrEqual(t, freeShare(b), 0.2)
	require.NoError(t, registry.Push("team/web:after"))
	for _, oldest := range []string{"team/web:pr-0", "team/web:pr-1"} {
		require.ErrorContains(t, registry.Pull(oldest, registry.Digest(oldest)), "MANIFEST_UNKNOWN")
		registry.Forget(oldest)
	}
	registry.PullAll(t)
}

// awaitClusterWithoutDrydock waits for earlier tests' workloads to go. It fails if a release remains, which the test would change.
func awaitClusterWithoutDrydock(b *bed.Bed) {
	b.Eventually(func() error {
		ending := b.Kubectl("get", "namespaces", "--field-selector", "status.phase=Terminating", "--output", "jsonpath={..metadata.name}")
		busy := b.Kubectl("get", "deployments,statefulsets,replicasets", "--all-namespaces", "--output", "jsonpath={..metadata.namespace}")
		lingers := func(namespace string) bool {
			return namespace == "drydock" || slices.Contains(strings.Fields(busy), namespace)
		}
		return holds(!slices.ContainsFunc(strings.Fields(ending), lingers), "earlier tests' workloads are gone")
	})
	b.Start("kubectl", "get", "namespace", "drydock").Wait().Expect(1, "NotFound")
	workers := b.Kubectl("get", "deployments", "--all-namespaces", "--selector", "app.kubernetes.io/name=drydock", "--output", "name")
	require.Empty(b.T, workers)
}

const tutorialTags = 14

// fillRegistry pushes until the volume has no byte left, and dates the tags as if one had been pushed each day.
func fillRegistry(b *bed.Bed, registry *bed.Registry) {
	push := func(tag string) error {
		image, err := random.Image(1<<20, 1)
		require.NoError(b.T, err)
		return registry.PushImage(tag, image)
	}
	require.NoError(b.T, push("team/web:pr-0")) // This image becomes garbage.
	for i := range tutorialTags {
		require.NoError(b.T, push(fmt.Sprint("team/web:pr-", i)))
	}
	require.Error(b.T, push("team/web:too-much"))
	age := func(dir string, days int) string {
		return fmt.Sprintf("find %s -exec touch -d '%s' {} +\n", dir, time.Now().AddDate(0, 0, -days).Format(time.DateTime))
	}
	script := "cd /var/lib/registry; cat /dev/zero >rest; set -e\n" + age("docker", 30)
	for i := range tutorialTags {
		script += age(fmt.Sprint("docker/registry/v2/repositories/team/web/_manifests/tags/pr-", i), 20-i)
	}
	b.Kubectl("exec", "deployment/registry", "--", "sh", "-c", script)
	require.Zero(b.T, freeShare(b))
}

// freeShare asks the kernel how much of the registry's volume is free.
func freeShare(b *bed.Bed) float64 {
	var free, all float64
	blocks := b.Kubectl("exec", "pod/disk", "--", "/bin/busybox", "stat", "-f", "-c", "%a %b", "/disk")
	_, err := fmt.Sscan(blocks, &free, &all)
	require.NoError(b.T, err)
	return free / all
}

var figure = regexp.MustCompile(`\b[0-9a-f]{12,}\b|\d[\d.,]*( [KMG]?i?B\b)?`)

// withoutFigures removes what differs from run to run: sizes, counts and hashes, and the widths of columns.
func withoutFigures(text string) string {
	return strings.Join(strings.Fields(figure.ReplaceAllString(text, "N")), " ")
}

// terminalThatAgrees returns a terminal into which one "y" has been typed, and after it a "n".
func terminalThatAgrees(t *testing.T) *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	_, err = keyboard.WriteString("y\nn\n")
	require.NoError(t, err)
	return terminal
}
