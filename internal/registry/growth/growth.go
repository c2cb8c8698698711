// Package growth compares a registry's usage with what an earlier run measured. A worker finds that run in its ledger,
// and a command without a worker finds it in a History.
package growth

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
)

const (
	day = 24 * time.Hour
	// horizon is the longest forecast.
	horizon = 100 * 365 * day
)

// Measurement is what a later run needs of a usage report that selected no repositories.
type Measurement struct {
	At           time.Time `json:"at"`
	Bytes        int64     `json:"bytes"`
	Repositories Sizes     `json:"repositories"`
	Prefixes     Sizes     `json:"prefixes"`
}

// Sizes holds the rows of one table of a report.
type Sizes struct {
	Bytes map[string]int64 `json:"bytes"`
	// Partial is set if rows were omitted. A name that is missing may then have existed.
	Partial bool `json:"partial,omitempty"`
}

// Of returns the measurement in a report that was made at this time.
func Of(report api.RegistryUsageReport, at time.Time) Measurement {
	return Measurement{
		At: at.UTC(), Bytes: report.Totals.Bytes,
		Repositories: SizesOf(report.Repositories, report.RepositoriesOmitted), Prefixes: SizesOf(report.Prefixes, report.PrefixesOmitted),
	}
}

// SizesOf returns the sizes of the rows that take space. omitted counts the rows that their table lacks.
func SizesOf(rows []api.RepositorySpace, omitted int64) Sizes {
	sizes := Sizes{Bytes: make(map[string]int64, len(rows)), Partial: omitted > 0}
	for _, row := range rows {
		if row.Bytes() > 0 { // The row of a name that has gone would otherwise be handed on from run to run.
			sizes.Bytes[key(row)] += row.Bytes()
		}
	}
	return sizes
}

// key is a row's name as it comes back from JSON, which replaces bytes that are not UTF-8.
func key(row api.RepositorySpace) string { return string([]rune(row.Name)) }

// Baseline returns the index of the run to compare with, or -1 if there is none. The times must be sorted, oldest first.
// It is the oldest run of the period. If that covers less than half of the period, the last run before the period is a
// better guide to the rate.
func Baseline(runs []time.Time, now time.Time, period time.Duration) int {
	past, _ := slices.BinarySearchFunc(runs, now, time.Time.Compare)
	oldest, _ := slices.BinarySearchFunc(runs[:past], now.Add(-period), time.Time.Compare)
	if oldest == past || oldest > 0 && now.Sub(runs[oldest]) < period/2 {
		return oldest - 1
	}
	return oldest
}

// Add puts the growth since an earlier run into a report that was made now, or a warning if earlier is nil. whole says
// that the request selected no repositories, so that a name which the report lacks has left the store.
func Add(report *api.RegistryUsageReport, earlier *Measurement, now time.Time, whole bool) {
	if earlier == nil || !earlier.At.Before(now) {
		report.Warnings = slices.Insert(report.Warnings, 0, api.Warning{Path: "since", Message: "the growth is not known, " +
			"because there is no earlier run to compare with; each run of \"drydock registry usage\" without --repo is kept for that"})
		return
	}
	grown, elapsed := report.Totals.Bytes-earlier.Bytes, now.Sub(earlier.At)
	// Over less than a second, the rate of a large change would overflow.
	perDay := float64(grown) * float64(day) / float64(max(elapsed, time.Second))
	report.Growth = &api.StoreGrowth{
		From: earlier.At.Truncate(time.Second), To: now.UTC().Truncate(time.Second), Bytes: grown, BytesPerDay: int64(perDay),
	}
	if report.Volume != nil && grown > 0 {
		left := float64(report.Volume.FreeBytes) / perDay * float64(day)
		if left < float64(horizon) {
			report.Growth.FullAt = now.UTC().Add(time.Duration(left)).Truncate(time.Second)
		}
	}
	report.Repositories = earlier.Repositories.compare(report.Repositories, whole && report.RepositoriesOmitted == 0)
	report.Prefixes = earlier.Prefixes.compare(report.Prefixes, whole && report.PrefixesOmitted == 0)
}

// compare sets the growth of each row. If the rows are complete, it adds one for each name that has gone.
func (s Sizes) compare(rows []api.RepositorySpace, complete bool) []api.RepositorySpace {
	gone := maps.Clone(s.Bytes)
	for i, row := range rows {
		before, known := s.Bytes[key(row)]
		if known || !s.Partial {
			rows[i].GrowthBytes = new(row.Bytes() - before)
		}
		delete(gone, key(row))
	}
	if complete {
		for _, name := range slices.Sorted(maps.Keys(gone)) {
			rows = append(rows, api.RepositorySpace{Name: name, GrowthBytes: new(-gone[name])})
		}
	}
	return rows
}

// ByChange returns the rows with the largest change first, whether up or down, and those of unknown growth last.
func ByChange(rows []api.RepositorySpace) []api.RepositorySpace {
	change := func(row api.RepositorySpace) int64 {
		if row.GrowthBytes == nil {
			return -1
		}
		return max(*row.GrowthBytes, -*row.GrowthBytes)
	}
	return slices.SortedStableFunc(slices.Values(rows), func(a, b api.RepositorySpace) int { return cmp.Compare(change(b), change(a)) })
}
