package usagepage

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func pageOf(t *testing.T, target string, report api.RegistryUsageReport) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, Write(&out, api.Result[api.RegistryUsageReport]{Status: api.Status{Target: target}, Report: report}))
	require.NotContains(t, out.String(), "ZgotmplZ", "the template refused one of its own values")
	return out.String()
}

func TestPageShowsNamesAsText(t *testing.T) {
	const name = `"><img src=x>`
	rows := []api.RepositorySpace{{Name: name, OwnBytes: 10, GrowthBytes: new(int64(5))}}
	for _, report := range []api.RegistryUsageReport{
		{Prefixes: rows, Repositories: rows, Growth: &api.StoreGrowth{Bytes: 5}},
		{Repositories: rows, Tags: []api.TagSpace{{Repository: name, Tag: name, OwnBytes: 10}}},
	} {
		page := pageOf(t, name, report)

		require.NotContains(t, page, "<img")
		require.Contains(t, page, "&#34;&gt;&lt;img src=x&gt;")
	}
}

func TestPageOfAnEmptyStoreHasNoTreemap(t *testing.T) {
	page := pageOf(t, "", api.RegistryUsageReport{})

	require.Contains(t, page, "The store holds 0 B")
	require.NotContains(t, page, `class="treemap"`)
}

func TestTreemapCountsABaseImageOnceInAPrefix(t *testing.T) {
	groups := treemap(api.RegistryUsageReport{
		Prefixes: []api.RepositorySpace{{Name: "team", OwnBytes: 100}, {Name: "gone"}},
		Repositories: []api.RepositorySpace{
			{Name: "team/a", OwnBytes: 20, GarbageBytes: 10, SharedBytes: 60}, {Name: "team/b", OwnBytes: 10, SharedBytes: 60},
			{Name: "gone"},
		},
	})

	require.Len(t, groups, 1)
	sizes := map[string]int64{}
	for _, tile := range groups[0].Tiles {
		sizes[tile.Name] = tile.Bytes
	}
	require.Equal(t, map[string]int64{"shared": 60, "team/a": 30, "team/b": 10}, sizes)
}

func TestTilesFillTheirRectangleInProportion(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tiles []tile
		for i := range 1 + random.IntN(60) {
			tiles = append(tiles, tile{Name: fmt.Sprint(i), Bytes: 1 + random.Int64N(1<<random.IntN(40))})
		}
		total := sum(tiles)

		placed := arrange(tiles, total/mostTiles, 0.1+4*random.Float64())

		require.Equal(t, total, sum(placed))
		const slack = 1e-6
		for i, a := range placed {
			require.InDelta(t, float64(a.Bytes)/float64(total), a.Width*a.Height/1e4, slack, "seed %d", seed)
			require.True(t, min(a.Left, a.Top) > -slack && max(a.Left+a.Width, a.Top+a.Height) < 100+slack, "seed %d: %v", seed, a)
			for _, b := range placed[:i] {
				across := min(a.Left+a.Width, b.Left+b.Width) - max(a.Left, b.Left)
				down := min(a.Top+a.Height, b.Top+b.Height) - max(a.Top, b.Top)
				require.Less(t, min(across, down), slack, "seed %d: %v overlaps %v", seed, a, b)
			}
		}
	}
}

func TestEqualTilesAreSquares(t *testing.T) {
	for _, b := range squarify([]float64{1, 1, 1, 1, 1, 1}, box{Width: 3, Height: 2}) {
		require.InDelta(t, 1, b.Width, 1e-9)
		require.InDelta(t, 1, b.Height, 1e-9)
	}
}
