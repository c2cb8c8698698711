package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestWindowThatCannotGiveWayStillCountsTowardsTheGoal(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2", "v3")
	mustCollectOn(s, roomy, keepLast(2))
	for _, c := range images["v1"].All() {
		s.AgeTree(st.BlobDir(c.Digest), 0) // A client has asked for what is set aside.
	}

	report, gone := fullVolume(s).free(1, Options{DefaultWindow: true})

	require.Empty(t, gone)
	require.Equal(t, st.Size(images["v1"]), report.Free.AsideBytes)
}
