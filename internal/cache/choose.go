package cache

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
)

// candidates returns the entries that a rule lets go, least recently used first. No rule lets all go.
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

// shortfall is how many bytes must go before the rule is met.
func shortfall(rule api.CacheRule, d disk) (int64, error) {
	if rule.Free == "" {
		return math.MaxInt64, nil
	}
	wanted, err := rule.Free.Of(d.capacity)
	return wanted - d.free, err
}

// next splits off the first candidates, as many as would make up the shortfall, and at most room.
func next(candidates []api.CacheEntry, shortfall int64, room int) (chosen, rest []api.CacheEntry) {
	n := 0
	for ; n < min(len(candidates), room) && shortfall > 0; n++ {
		shortfall -= candidates[n].Bytes
	}
	return candidates[:n], candidates[n:]
}

// objection says why a planned entry must stay, given what is there now, or returns "".
func objection(planned, live api.CacheEntry) string {
	switch {
	case live.Refusal != "":
		return live.Refusal
	case live.Files == 0:
		return "it is gone already"
	case live.Fingerprint != planned.Fingerprint:
		return "it was used or changed after the scan"
	}
	return ""
}
