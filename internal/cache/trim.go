package cache

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
)

const (
	// trimFloor is the age below which no rule trims a file. A build opens a file some time after it has marked it, and
	// Go asks every program that trims its cache to leave what was used in the last day.
	trimFloor = 24 * time.Hour
	// markInterval is added to every age, because Go marks a file as used at most this often.
	markInterval = time.Hour
)

// trim is one clean's work on an entry whose files are independent. It keeps totals, and never a list of files.
type trim struct {
	// limit says which files may go, by its two times, and how many files and bytes at most.
	limit api.CacheEntry

	mu sync.Mutex
	// layers hold the totals of the files within the limit, by age. A rule chooses among them as it does among entries.
	layers              map[int64]api.CacheEntry
	hasData, hasOutputs bool
	// chosen is the total of the layers that the rule took.
	chosen api.CacheEntry
	// removed includes what is being removed at this moment.
	removed api.CacheAmount
	failure error
}

// newTrim returns a trim that stays within what a scan or a dry run saw of the entry, and within the rule.
func newTrim(seen api.CacheEntry, rule api.CacheRule, start time.Time) *trim {
	age := max(cmp.Or(rule.UnusedFor, new(api.Duration)).Std(), trimFloor)
	limit := api.CacheEntry{
		Name: seen.Name, Files: seen.Files, Bytes: seen.Bytes, Trimmed: true,
		LastUsed: start.Add(-age).Add(-markInterval), ScannedAt: start.UTC(),
	}
	if seen.Trimmed {
		limit.ScannedAt = seen.ScannedAt
		if seen.LastUsed.Before(limit.LastUsed) {
			limit.LastUsed = seen.LastUsed
		}
	}
	return &trim{limit: limit, layers: map[int64]api.CacheEntry{}}
}

// allows reports whether a piece is old enough, and was there when the entry was scanned. Only the change time shows the
// second, because a file that is unpacked from an archive arrives with old times.
func (t *trim) allows(name string, p piece) bool {
	return (isLeftover(name) || p.used <= t.limit.LastUsed.UnixNano()) && p.changed <= t.limit.ScannedAt.UnixNano()
}

// note adds a file that the scan of the entry has found to its layer.
func (t *trim) note(dir directory, name string, file info) {
	p, ok := pieceAt(dir, name, file)
	if !ok {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hasData = true
	if !t.allows(name, p) {
		return
	}
	t.hasOutputs = t.hasOutputs || isGoOutput(name)
	used := min(p.used, t.limit.LastUsed.UnixNano()) // A leftover may be younger.
	key := layerOf(t.limit.ScannedAt.UnixNano() - used)
	t.layers[key] = t.joined(t.layers[key], api.CacheEntry{Files: p.files, Bytes: p.bytes, LastUsed: time.Unix(0, used).UTC()})
}

// layerOf rounds an age down by less than 1%, which bounds the number of layers however many files there are.
func layerOf(age int64) int64 {
	dropped := max(bits.Len64(uint64(age))-8, 0)
	return age >> dropped << dropped
}

// joined returns the total of two sets of the entry's files, capped by the limit.
func (t *trim) joined(a, b api.CacheEntry) api.CacheEntry {
	total := t.limit
	total.Files, total.Bytes, total.LastUsed = min(a.Files+b.Files, total.Files), min(a.Bytes+b.Bytes, total.Bytes), a.LastUsed
	if b.LastUsed.After(a.LastUsed) {
		total.LastUsed = b.LastUsed
	}
	return total
}

// prepareTrims decides which entries are trimmed. It comes before the scan, which then sorts their files into layers.
func (c *cleaning) prepareTrims(start time.Time) {
	c.root.trims = map[string]*trim{}
	prepare := func(seen api.CacheEntry) {
		matches := func(pattern string) bool {
			ok, _ := path.Match(pattern, seen.Name) // The worker has validated the pattern.
			return ok
		}
		if !c.Named && slices.ContainsFunc(c.Trim, matches) {
			c.root.trims[seen.Name] = newTrim(seen, c.Rule, start)
		}
	}
	if c.Planned != nil {
		for _, entry := range *c.Planned {
			prepare(entry)
		}
		return
	}
	for _, name := range c.root.entries {
		prepare(api.CacheEntry{Name: name, Files: math.MaxInt64, Bytes: math.MaxInt64})
	}
}

// layered replaces each entry that is to be trimmed with its layers, so that no rule removes it whole.
func (c *cleaning) layered(entries []api.CacheEntry) []api.CacheEntry {
	var whole []api.CacheEntry
	for _, entry := range entries {
		switch {
		case c.root.trims[entry.Name] != nil:
		case entry.Trimmed:
			c.reprieve(entry.Name, "the target does not list it under trim any more")
		default:
			whole = append(whole, entry)
		}
	}
	if c.Planned != nil && len(c.root.trims) > 0 {
		c.crew.during(api.Progress{Phase: "scanning"}, c.progress, func() {
			entries = c.root.measureAll(c.crew, slices.Sorted(maps.Keys(c.root.trims)))
		})
	}
	var layers []api.CacheEntry
	for _, live := range entries {
		switch t := c.root.trims[live.Name]; {
		case t == nil:
		case live.Refusal != "":
			c.reprieve(live.Name, live.Refusal)
		case !t.hasData && live.Files > 1:
			c.result.warn(live.Name, "nothing can be trimmed: a trim removes only files that are named by a hash and have no other hard link")
		default:
			layers = slices.AppendSeq(layers, maps.Values(t.layers))
		}
	}
	return append(whole, layers...)
}

// takeLayer adds a layer to what is trimmed from its entry.
func (c *cleaning) takeLayer(layer api.CacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.root.trims[layer.Name]
	if !t.chosen.Trimmed {
		c.trimming = append(c.trimming, t)
	}
	t.chosen = t.joined(t.chosen, layer)
}

// trimAll removes the chosen layers, and reports what went.
func (c *cleaning) trimAll() {
	if !c.DryRun {
		c.sweepAll()
	}
	for _, t := range c.trimming {
		done := t.chosen
		if !c.DryRun {
			done.Files, done.Bytes = t.removed.Files, t.removed.Bytes
		}
		if done.Files > 0 {
			c.result.Entries = append(c.result.Entries, done)
			c.result.Removed.Add(done.Amount())
			c.result.Trimmed.Add(done.Amount())
		}
		if t.failure != nil && c.crew.ctx.Err() == nil {
			c.fail(done.Name, t.failure)
		}
	}
}
