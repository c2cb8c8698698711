package cache

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestScanEstimatesItsTotalFromTheFinishedEntries(t *testing.T) {
	c := newCrew(t.Context())
	estimated := make(chan api.Progress, 1)
	var seen api.Progress
	c.during(api.Progress{Phase: "scanning"}, func(p api.Progress) {
		if p.Estimated && p.Done > 0 && len(estimated) == 0 {
			estimated <- p
		}
	}, func() {
		c.scanning.entries.Add(10)
		c.scanning.files.Add(200)
		c.scanning.finished.Add(2)
		c.files.Add(230)
		seen = <-estimated
	})
	require.Equal(t, "scanning 230/~1030 files", seen.String())
}
