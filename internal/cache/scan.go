package cache

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/api"
)

// maxWarnings is low because each node's report is stored in the Temporal history of the parent workflow.
const maxWarnings = 10

// Result is what a scan or a clean found and did, even if it failed.
type Result struct {
	api.CacheFigures
	// Entries are the entries that a scan found, or that a clean removed.
	Entries []api.CacheEntry
}

func (r *Result) warn(path, format string, args ...any) {
	if len(r.Warnings) == maxWarnings {
		r.WarningsOmitted++
		return
	}
	r.Warnings = append(r.Warnings, api.Warning{Path: path, Message: fmt.Sprintf(format, args...)})
}

func (r *Result) found(in *root, entries []api.CacheEntry) {
	r.Leftovers = int64(len(in.leftovers))
	for _, entry := range entries {
		r.Found.Add(entry.Amount())
	}
	for _, stray := range in.strays {
		r.warn(stray.Path, "%s", stray.Message)
	}
}

func newResult(dryRun bool) Result {
	return Result{CacheFigures: api.CacheFigures{DryRun: dryRun, Warnings: []api.Warning{}}}
}

// Scan measures every entry of the cache on a volume, and lists them largest first. It writes nothing.
func Scan(ctx context.Context, volume string, place Place, progress func(api.Progress)) (Result, error) {
	result := newResult(false)
	r, err := openRoot(volume, place)
	if err != nil {
		return result, err
	}
	defer r.close()
	entries, err := r.scan(newCrew(ctx), progress)
	if err != nil {
		return result, err
	}
	slices.SortStableFunc(entries, func(a, b api.CacheEntry) int { return cmp.Compare(b.Bytes, a.Bytes) })
	if len(entries) > api.MaxCacheEntries {
		result.warn(".", "only the largest %d of %d entries are listed", api.MaxCacheEntries, len(entries))
	}
	result.found(r, entries)
	result.Entries = entries[:min(len(entries), api.MaxCacheEntries)]
	return result, nil
}

func (r *root) scan(c *crew, progress func(api.Progress)) (entries []api.CacheEntry, err error) {
	c.during(api.Progress{Phase: "scanning"}, progress, func() { entries = r.measureAll(c, r.entries) })
	return entries, c.ctx.Err()
}
