package cache

import (
	"cmp"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
)

// candidates returns the entries that a rule allows to be removed, least recently used first. An empty rule allows all.
func candidates(entries []api.CacheEntry, rule api.CacheRule, now time.Time) []api.CacheEntry {
	entries = slices.Clone(entries)
	if rule != (api.CacheRule{}) {
		cutoff := claim.Cutoff(now, cmp.Or(rule.UnusedFor, new(api.Duration)).Std())
		entries = slices.DeleteFunc(entries, func(e api.CacheEntry) bool { return !e.LastUsed.Before(cutoff) })
	}
	slices.SortFunc(entries, func(a, b api.CacheEntry) int {
		return cmp.Or(a.LastUsed.Compare(b.LastUsed), cmp.Compare(a.Name, b.Name))
	})
	return entries
}

// next splits off as many of the first candidates as would free shortfall bytes, but no more than room of them.
func next(candidates []api.CacheEntry, shortfall int64, room int) (chosen, rest []api.CacheEntry) {
	n := 0
	for ; n < min(len(candidates), room) && shortfall > 0; n++ {
		shortfall -= candidates[n].Bytes
	}
	return candidates[:n], candidates[n:]
}

// objection compares an entry as it was scanned with how it is now, and returns why it must be kept, or "".
func objection(planned, live api.CacheEntry) string {
	switch {
	case live.Refusal != "":
		return live.Refusal
	case live.Files == 0:
		return "it does not exist any more"
	case live.Fingerprint != planned.Fingerprint, live.LastUsed.After(planned.LastUsed):
		return "it was used or changed after the scan"
	}
	return ""
}
