//go:build e2e

package registry

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// leaveRoom fills a small volume but for some pages of 4 KiB, each of which holds one link.
func leaveRoom(s *st.Store, pages int64) {
	s.T.Helper()
	require.ErrorIs(s.T, os.WriteFile(s.Path("filler"), make([]byte, 2<<20), 0o600), syscall.ENOSPC)
	info, err := os.Stat(s.Path("filler"))
	require.NoError(s.T, err)
	require.NoError(s.T, os.Truncate(s.Path("filler"), info.Size()-pages*4096))
}

func TestRegistryTagThatAFullDiskCutShortDoesNotStopFree(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		for pages := range int64(2) {
			s := smallVolume(t)
			s.Backend = st.Client{URL: st.Distribution(t, version, s.Root, "")}
			images := pushDaily(s, "app", "v1", "v2", "v3")
			leaveRoom(s, pages)
			require.Error(t, s.PutManifest("app", "new", images["v3"]))
			if _, err := os.Stat(s.Path(st.TagDir("app", "new"))); version == st.Registry2 {
				require.NoError(t, err)
				s.AgeTree(st.TagDir("app", "new"), day)
			}

			_, gone := fullVolume(s).free(1, Options{})

			require.NotEmpty(t, gone)
			s.Freed(images["v1"])
			s.Pulls("app", "v3", images["v3"])
			if pages == 0 {
				require.NotContains(t, tagsOf(s, "app"), "new")
			}
		}
	})
}

func TestRegistryUndoThatRunsOutOfSpaceLeavesNoBrokenTag(t *testing.T) {
	for pages := range int64(5) {
		t.Run(fmt.Sprint(pages, " pages"), func(t *testing.T) {
			s := smallVolume(t)
			images := pushDaily(s, "app", "v1", "v2")
			collect(s, withWindow(keepLast(1)))
			leaveRoom(s, pages)

			_, err := Undo(t.Context(), s.Root, UndoOptions{Offline: true}, nil)

			require.ErrorContains(t, err, "enlarge the volume")
			_, err = Check(t.Context(), s.Root, true, nil)
			require.NoError(t, err)
			s.Remove("filler")
			undo(s)
			s.Pulls("app", "v1", images["v1"])
		})
	}
}
