//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestRegistryCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	b.StartWorker(registry.Config(), "registry")
	b.Setenv("PATH", filepath.Dir(bed.Program(t))+":"+os.Getenv("PATH"))

	pages, err := filepath.Glob(filepath.Join(bed.Root(t), "docs/*.md"))
	require.NoError(t, err)
	for _, page := range append(pages, filepath.Join(bed.Root(t), "README.md")) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range regexp.MustCompile("(?s)<!-- tested -->\n```sh\n(.*?)```").FindAllSubmatch(text, -1) {
			b.Start("bash", "-euxc", string(block[1])).Wait().Expect(0)
			b.NothingLeft()
		}
	}
	require.False(t, registry.Stores(garbage))
	registry.PullAll(t)
}
