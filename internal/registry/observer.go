package registry

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/drydock-ops/drydock/api"
)

const (
	// maxWarnings limits the warnings kept in memory, listBudget the bytes of each list in a report, and maxText the
	// bytes of one path or message.
	maxWarnings = 10_000
	listBudget  = 48 << 10
	maxText     = 600
)

// observer collects the warnings and progress of one run. It is safe for concurrent use.
type observer struct {
	// report may be nil. It is called for each unit of work, so it must be quick, as that of progress.Relay is. Its calls
	// never overlap.
	report func(api.Progress)

	mu       sync.Mutex
	progress api.Progress
	warnings []api.Warning
	omitted  int64
}

func (o *observer) Warn(path, message string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.warnings) == maxWarnings {
		o.omitted++
		return
	}
	o.warnings = append(o.warnings, api.Warning{Path: clip(path), Message: clip(message)})
}

func (o *observer) Begin(phase string, total int) {
	o.count(func(p *api.Progress) { *p = api.Progress{Phase: phase, Total: int64(total)} })
}

func (o *observer) Advance(bytes int64) {
	o.count(func(p *api.Progress) { p.Done, p.Bytes = p.Done+1, p.Bytes+bytes })
}

func (o *observer) Add(units int) {
	o.count(func(p *api.Progress) { p.Done += int64(units) })
}

func (o *observer) Expect(units int) {
	o.count(func(p *api.Progress) { p.Total += int64(units) })
}

func (o *observer) Estimate(total int) {
	o.count(func(p *api.Progress) { p.Total, p.Estimated = int64(total), true })
}

// count reports every change, so that what is shown of a run that stalls is exact. Whoever shows it sets the pace.
func (o *observer) count(change func(*api.Progress)) {
	if o.report == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	change(&o.progress)
	if o.progress.Estimated && o.progress.Done > o.progress.Total {
		o.progress.Total, o.progress.Estimated = 0, false // The guess was too low, so the total is unknown again.
	}
	o.report(o.progress)
}

// listWarnings returns the warnings that fit in a report, never nil, and how many it left out. Rare messages come
// first, so that a flood of one kind cannot hide another.
func (o *observer) listWarnings() ([]api.Warning, int64) {
	counts := map[string]int{}
	for _, w := range o.warnings {
		counts[w.Message]++
	}
	all := append([]api.Warning{}, o.warnings...)
	slices.SortFunc(all, func(a, b api.Warning) int {
		return cmp.Or(counts[a.Message]-counts[b.Message], cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
	listed, omitted := fit(slices.Compact(all), listBudget)
	return listed, omitted + o.omitted
}

// fit returns the longest start of a list whose JSON fits in budget bytes, and how many items it left out.
func fit[T any](list []T, budget int) (kept []T, omitted int64) {
	for i, item := range list {
		text, err := json.Marshal(item)
		if budget -= len(text) + 1; budget < 0 || err != nil {
			return list[:i], int64(len(list) - i)
		}
	}
	return list, 0
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText/2]+"…"+text[len(text)-maxText/2:], "")
}
