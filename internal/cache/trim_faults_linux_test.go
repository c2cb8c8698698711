//go:build e2e && faults

package cache

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// In each round every cached file is old, and the trim begins at another point of the build's lookups. The packages import
// nothing from the standard library, so that they compile quickly.
func TestCacheTrimRacesARealGoBuild(t *testing.T) {
	const packages, rounds = 12, 24
	f, module := newFixture(t), newFixture(t)
	write := func(name, content string) {
		require.NoError(t, os.MkdirAll(module.path(name, ".."), 0o755))
		require.NoError(t, os.WriteFile(module.path(name), []byte(content), 0o644))
	}
	write("go.mod", "module example\n\ngo 1.24\n")
	var imports strings.Builder
	for i := range packages {
		write(fmt.Sprintf("p%d/p.go", i), fmt.Sprintf("package p\n\nconst N = %d\n", i))
		fmt.Fprintf(&imports, "import p%[1]d \"example/p%[1]d\"\n", i)
	}
	for i := range packages {
		fmt.Fprintf(&imports, "const _ = p%d.N\n", i)
	}
	start := func(round int) (wait func() (compiled int)) {
		write("top.go", fmt.Sprintf("package top\n\n%sconst Round = %d\n", &imports, round))
		var output strings.Builder
		build := exec.CommandContext(t.Context(), "go", "build", "-v", ".")
		build.Dir, build.Env, build.Stderr = module.root, append(os.Environ(), "GOCACHE="+f.path("go")), &output
		require.NoError(t, build.Start())
		return func() int {
			require.NoError(t, build.Wait(), &output)
			return strings.Count(output.String(), "\n")
		}
	}
	start(-2)()
	began := time.Now()
	require.Equal(t, 1, start(-1)())
	usual := time.Since(began)

	var compiled []int
	for round := range rounds {
		f.age("go", 30)
		wait := start(round)
		time.Sleep(usual * time.Duration(round) / rounds)
		require.Positive(t, f.clean(trimming).Trimmed.Files)
		compiled = append(compiled, wait())
	}
	t.Log("packages compiled in each round:", compiled)
}
