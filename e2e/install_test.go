//go:build e2e && faults

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestRegistryIsCollectedByInstalledBinaries(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	platform, clone := runtime.GOOS+"/"+runtime.GOARCH, filepath.Join(b.Dir, "clone")
	b.Setenv("GOBIN", b.Dir)
	b.Start("git", "clone", "--quiet", "file://"+bed.Root(t), clone).Wait().Expect(0)
	b.Start("go", "install", "-C", clone, "./cmd/drydock").Wait().Expect(0)
	b.Start("make", "-C", clone, "dist", "PLATFORMS="+platform).Wait().Expect(0)
	dist := filepath.Join(b.Dir, "dist")
	require.NoError(t, os.Rename(filepath.Join(clone, "dist"), dist))
	require.NoError(t, os.RemoveAll(clone))
	check := b.Command("sha256sum", "--check", "SHA256SUMS")
	check.Dir = dist
	bed.Launch(t, check).Wait().Expect(0, "OK")

	for _, program := range []string{filepath.Join(b.Dir, "drydock"), filepath.Join(dist, "drydock-"+runtime.GOOS+"-"+runtime.GOARCH)} {
		b.Start(program, "version").Wait().Expect(0, "drydock v", platform)
		garbage := registry.Garbage("app:" + filepath.Base(program))
		collect := b.Command(program, "registry", "gc", "--root", registry.Dir, "--min-age", time.Hour.String(), "--yes", "-o", "json")
		collect.Dir, collect.Env = t.TempDir(), []string{}
		require.EqualValues(t, 1, bed.Result[api.RegistryGCReport](bed.Launch(t, collect).Wait().Expect(0)).Report.Removed.Manifests)
		require.False(t, registry.Stores(garbage))
	}
	registry.PullAll(t)
}
