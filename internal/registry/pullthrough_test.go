package registry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestPullThroughCacheIsNotChangedBesideAGate(t *testing.T) {
	s := st.New(t)
	s.Push("app", "", st.Image("untagged"))
	s.Write(layout.ProxyState, "{}")
	s.Age(old)
	liveGate(s)
	before := s.Snapshot("docker")

	_, _, err := Collect(t.Context(), s.Root, Options{}, nil)
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	require.ErrorContains(t, err, "add --stop")
	_, err = Undo(t.Context(), s.Root, UndoOptions{}, nil)
	require.ErrorContains(t, err, "add --stop")
	_, err = Check(t.Context(), s.Root, false, nil)
	require.ErrorIs(t, err, ErrCheckOfCache)
	require.Equal(t, before, s.Snapshot("docker"))
}

func TestOnlyAPullThroughCacheLosesItsNewestTag(t *testing.T) {
	for name, c := range map[string]struct {
		file, gone bool
		configured *bool
	}{
		"a cache":                 {file: true, gone: true},
		"a cache with no ttl":     {configured: new(true), gone: true},
		"a registry that was one": {file: true, configured: new(false)},
		"any other registry":      {},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			s.Push("app", "v1", st.Image("only"))
			if c.file {
				s.Write(layout.ProxyState, "{}")
			}
			s.Age(old)
			report := collect(s, Options{
				Request:     Request{Retention: []api.Retention{{OlderThan: api.Duration(48 * time.Hour)}}},
				PullThrough: c.configured,
			})
			require.Equal(t, c.gone, report.Removed.Tags == 1)
		})
	}
}
