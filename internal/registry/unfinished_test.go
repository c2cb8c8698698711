package registry

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestTagThatNeverGotItsLinkIsGarbage(t *testing.T) {
	image := st.Image("app:v1")
	entry := st.HistoryDir("app", "new", image.Digest)
	for name, write := range map[string]func(s *st.Store){
		"an empty history entry": func(s *st.Store) { s.Write(entry+"/link", "") },
		"no inode for the entry": func(s *st.Store) { require.NoError(s.T, os.MkdirAll(s.Path(entry), 0o750)) },
		"two attempts": func(s *st.Store) {
			s.Write(entry+"/link", "")
			s.Write(st.HistoryDir("app", "new", st.Image("app:v2").Digest)+"/link", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			pushDaily(s, "app", "v1", "v2")
			write(s)
			hadGate(s, 100*day, 0)

			report, _, err := Collect(t.Context(), s.Root, withDefaults(keepLast(1)), nil)
			require.NoError(t, err)
			require.Empty(t, report.Warnings)
			s.Lacks("app", image.Digest)
			require.Contains(t, tagsOf(s, "app"), "new", "it may still be being written")

			collectOld(s, Options{})
			require.Equal(t, []string{"v2"}, tagsOf(s, "app"))
		})
	}
}

func TestTagThatLostItsLinkKeepsOnlyTheImagesThatItHad(t *testing.T) {
	current := st.TagDir("app", "latest") + "/current"
	for name, lose := range map[string]func(s *st.Store){
		"an empty link": func(s *st.Store) { s.Write(current+"/link", "") },
		"no link":       func(s *st.Store) { s.Remove(current + "/link") },
		"no directory":  func(s *st.Store) { s.Remove(current) },
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			first, second := s.Push("app", "latest", st.Image("first")), s.Push("app", "latest", st.Image("second"))
			lose(s)
			s.Age(old)
			images := pushDaily(s, "app", "v1", "v2")

			warned(t, collect(s, keepLast(1)).Warnings, current)

			require.Equal(t, []string{"latest", "v2"}, tagsOf(s, "app"))
			s.Lacks("app", images["v1"].Digest)
			s.Pulls("app", "", first)
			s.Pulls("app", "", second)
		})
	}
}
