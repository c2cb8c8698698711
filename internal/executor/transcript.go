package executor

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/drydock-ops/drydock/api"
)

const maxLineBytes = 1 << 20

// Transcript gathers an executor's result from its log. The kubelet serves only the latest file of a log that it has
// rotated, so a long result may have to be put together from that file and from what was followed before. The zero
// value is empty, and it is safe for concurrent use.
type Transcript struct {
	mu    sync.Mutex
	lines map[int]line
}

// Follow reads a log while it is written, and calls progress for each progress line.
func (t *Transcript) Follow(log io.Reader, progress func(api.Progress)) error {
	return scan(log, func(l line) {
		if l.Progress != nil {
			progress(*l.Progress)
			return
		}
		t.keep(l, false)
	})
}

// Read reads the log of an executor that has ended.
func (t *Transcript) Read(log io.Reader) error {
	return scan(log, func(l line) {
		if l.Progress == nil {
			t.keep(l, true)
		}
	})
}

// keep lets only a line from a single file replace an earlier copy. A followed line can be spliced from two files.
func (t *Transcript) keep(l line, replace bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[int]line{}
	}
	if _, has := t.lines[l.N]; replace || !has {
		t.lines[l.N] = l
	}
}

// Begun reports whether any of the result has been read.
func (t *Transcript) Begun() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.lines) > 0
}

// Result returns the report and the rows of the list. It fails unless they match the count and hash in the receipt.
func (t *Transcript) Result(receipt *Receipt) (report json.RawMessage, rows []json.RawMessage, err error) {
	t.mu.Lock()
	lines := slices.SortedFunc(maps.Values(t.lines), func(a, b line) int { return cmp.Compare(a.N, b.N) })
	t.mu.Unlock()
	mismatch := fmt.Errorf("the log's %d report lines do not match the %d of the receipt", len(lines), receipt.Lines)
	if len(lines) != receipt.Lines {
		return nil, nil, mismatch
	}
	sum, _, err := hashOf(lines)
	if err != nil || sum != receipt.SHA256 {
		return nil, nil, cmp.Or(err, mismatch)
	}
	for _, l := range lines {
		if l.Report != nil {
			report = l.Report
		}
		if l.Item != nil {
			rows = append(rows, l.Item)
		}
	}
	return report, rows, nil
}

// scan calls each for every numbered JSON line, and skips whatever else the process printed.
func scan(log io.Reader, each func(line)) error {
	scanner := bufio.NewScanner(log)
	scanner.Buffer(nil, maxLineBytes)
	for scanner.Scan() {
		var l line
		if json.Unmarshal(scanner.Bytes(), &l) == nil && l.N > 0 {
			each(l)
		}
	}
	return scanner.Err()
}
