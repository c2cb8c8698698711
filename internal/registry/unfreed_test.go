package registry

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestFreeStopsExpiringTagsWhereThatFreesNothing(t *testing.T) {
	patience := freeingPatience
	freeingPatience = 0
	t.Cleanup(func() { freeingPatience = patience })
	s := st.New(t)
	pushDaily(s, "app", "v3", "v4")
	for _, tag := range []string{"v1", "v2"} {
		s.Push("app", tag, st.Image(tag, st.Layer(strings.Repeat(tag, leastMeasurable/2))))
	}
	s.Age(old)
	s.AgeTree(st.TagDir("app", "v1"), old+day)
	s.AgeTree(st.TagDir("app", "v3"), 3*day)
	s.AgeTree(st.TagDir("app", "v4"), 2*day)
	// This volume stays as full as it is, as one with snapshots does.
	run := func(free int64) error {
		volume := sized{newRig(s.Root), store.Space{Capacity: capacity, Free: free}}
		_, _, err := collectFrom(t.Context(), volume, Options{Request: Request{Free: "1MiB"}, Offline: true}, nil)
		return err
	}

	require.ErrorContains(t, run(0), "gained only 0 B")
	require.FileExists(t, s.Path(".drydock/unfreed.v1"))
	require.Equal(t, api.CauseRefused, api.CauseOf(run(0)))
	require.Equal(t, []string{"v2", "v3", "v4"}, tagsOf(s, "app"))

	require.NoError(t, run(2<<20))
	require.NoFileExists(t, s.Path(unfreedFile))
}
