package usagepage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/growth"
)

const (
	// aspect is the treemap's width over its height, as the template sets it.
	aspect = 2
	// A group or tile whose share of the whole is less than one in this many is too small to see.
	mostGroups, mostTiles = 400, 2000
)

// tile is one rectangle. Growth is empty if it is not known.
type tile struct {
	box
	Name, Class, Growth string
	Bytes               int64
}

// group is a prefix with its repositories or, in a report that selects repositories, a repository with its tags.
type group struct {
	tile
	Tiles []tile
}

// Label is the name without its prefix, which the group shows.
func (t tile) Label() string {
	_, rest, _ := strings.Cut(t.Name, "/")
	return cmp.Or(rest, t.Name)
}

func tileOf(row api.RepositorySpace, bytes int64) tile {
	t := tile{Name: row.Name, Bytes: bytes, Class: trend(row)}
	if row.GrowthBytes != nil && *row.GrowthBytes != 0 {
		t.Growth = growth.Change(row)
	}
	return t
}

// treemap gives each member of a group the area of what only it needs. What members share is one more tile, so that a
// base image counts once in a group, however many of its members have it.
func treemap(r api.RegistryUsageReport) []group {
	rows, members, rest := r.Prefixes, map[string][]tile{}, "shared"
	if len(rows) > 0 {
		for _, repo := range r.Repositories {
			prefix, _, _ := strings.Cut(repo.Name, "/")
			members[prefix] = append(members[prefix], tileOf(repo, repo.Bytes()-repo.SharedBytes))
		}
	} else {
		rows, rest = r.Repositories, "shared or untagged"
		for _, tag := range r.Tags {
			members[tag.Repository] = append(members[tag.Repository], tile{Name: tag.Tag, Bytes: tag.OwnBytes, Class: "steady"})
		}
	}
	if r.RepositoriesOmitted+r.TagsOmitted > 0 {
		rest += ", or not listed"
	}
	var outer []tile
	for _, row := range rows {
		outer = append(outer, tileOf(row, row.Bytes()))
	}
	total := sum(outer)
	var groups []group
	for _, t := range arrange(outer, total/mostGroups, aspect) {
		inner := append(members[t.Name], tile{Name: rest, Bytes: t.Bytes - sum(members[t.Name]), Class: "rest"})
		if t.Class == "rest" {
			inner = nil
		}
		groups = append(groups, group{t, arrange(inner, total/mostTiles, aspect*t.Width/t.Height)})
	}
	return groups
}

func sum(tiles []tile) (bytes int64) {
	for _, t := range tiles {
		bytes += t.Bytes
	}
	return bytes
}

// arrange joins the tiles that have less than the least bytes, and lays all out in a rectangle of this width over height.
func arrange(tiles []tile, least int64, ratio float64) []tile {
	largestFirst := func(a, b tile) int { return cmp.Compare(b.Bytes, a.Bytes) }
	tiles = slices.DeleteFunc(slices.SortedStableFunc(slices.Values(tiles), largestFirst), func(t tile) bool { return t.Bytes <= 0 })
	small := slices.IndexFunc(tiles, func(t tile) bool { return t.Bytes < least })
	if small >= 0 && small < len(tiles)-1 {
		joined := tile{Name: fmt.Sprint(len(tiles)-small, " more"), Bytes: sum(tiles[small:]), Class: "rest"}
		tiles = append(tiles[:small], joined)
		slices.SortStableFunc(tiles, largestFirst)
	}
	weights := make([]float64, len(tiles))
	for i, t := range tiles {
		weights[i] = float64(t.Bytes)
	}
	for i, b := range squarify(weights, box{Width: 100 * ratio, Height: 100}) {
		b.Left, b.Width = b.Left/ratio, b.Width/ratio
		tiles[i].box = b
	}
	return tiles
}
