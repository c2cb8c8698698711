//go:build e2e

package registry

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryPullThroughCacheIsCollectedByLastUse(t *testing.T) {
	t.Parallel()
	st.EachRegistry(t, func(t *testing.T, version string) {
		t.Parallel()
		upstream := st.Client{URL: st.Distribution(t, version, t.TempDir(), "")}
		shared, platform := st.Layer("shared"), st.Image("amd64")
		used, unused, alone, pinned := st.Image("used", shared), st.Image("unused", shared), st.Image("alone"), st.Image("pinned")
		index := st.Index(platform, st.Image("arm64"))
		type image struct {
			repo, tag string
			st.Content
		}
		kept := []image{{"app", "used", used}, {"app", "", pinned}, {"multi", "", platform}}
		all := append([]image{{"app", "unused", unused}, {"alone", "v1", alone}}, kept...)
		for _, i := range append(all, image{"multi", "v1", index}) {
			require.NoError(t, st.Push(upstream, i.repo, i.tag, i.Content))
		}
		s := st.New(t)
		// A cache runs for as long as its subtest.
		withCache := func(name, remote string, use func(t *testing.T, cache st.Client)) {
			require.True(t, t.Run(name, func(t *testing.T) {
				use(t, st.Client{URL: st.Distribution(t, version, s.Root, fmt.Sprintf("proxy: {remoteurl: %q}", remote))})
			}))
		}
		pull := func(t *testing.T, cache st.Client, images ...image) {
			for _, i := range images {
				require.NoError(t, st.Pull(cache, i.repo, i.tag, i.Content))
				// The cache finishes storing a blob after it has served it.
				pulls := func() bool { return st.Pull(s.Backend, i.repo, i.tag, i.Content) == nil }
				require.Eventually(t, pulls, time.Minute, 10*time.Millisecond)
			}
		}

		withCache("fill", upstream.URL, func(t *testing.T, cache st.Client) {
			pull(t, cache, all...)
			_, err := cache.GetManifest("multi", "v1")
			require.NoError(t, err)
			require.Eventually(t, func() bool {
				_, err := os.Stat(s.Path(layout.ProxyState))
				return err == nil
			}, time.Minute, 50*time.Millisecond)
			s.Age(old)
			s.AgeTree(st.RevisionDir("app", pinned.Digest), day)
			_, first := cache.GetManifest("app", "used")
			_, second := cache.GetManifest("multi", "v1")
			require.NoError(t, errors.Join(first, second))
		})

		report := collect(s, Options{Request: Request{Retention: []api.Retention{{OlderThan: api.Duration(2 * day)}}}})
		require.EqualValues(t, 2, report.Removed.Tags)
		require.Empty(t, report.Warnings, "neither a platform that nobody pulled nor the lack of a gate is a problem")
		s.Freed(alone)
		s.Lacks("app", unused.Digest)

		empty := st.Distribution(t, version, t.TempDir(), "")
		withCache("what was kept needs no upstream", empty, func(t *testing.T, cache st.Client) { pull(t, cache, kept...) })
		withCache("the rest is fetched again", upstream.URL, func(t *testing.T, cache st.Client) {
			pull(t, cache, append(all, image{"multi", "v1", index})...)
		})
	})
}
