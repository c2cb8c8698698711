package executor

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/drydock-ops/drydock/api"
)

const maxLineBytes = 1 << 20

// line is one JSON line of an executor's log. It has a number, and exactly one of the other fields.
type line struct {
	N        int             `json:"n"`
	Progress *api.Progress   `json:"progress,omitempty"`
	Report   json.RawMessage `json:"report,omitempty"`
	Item     json.RawMessage `json:"item,omitempty"`
}

// tally counts and hashes the report and item lines, so that the worker can tell whether it has read all of them.
type tally struct {
	lines int
	hash  hash.Hash
}

func newTally() *tally { return &tally{hash: sha256.New()} }

func (t *tally) add(l line, text []byte) {
	if l.Progress == nil {
		t.lines++
		t.hash.Write(text)
	}
}

func (t *tally) sum() string { return hex.EncodeToString(t.hash.Sum(nil)) }

type logWriter struct {
	out      io.Writer
	tally    *tally
	n        int
	started  time.Time
	reported time.Time
	phase    string
}

func (w *logWriter) write(l line) error {
	w.n++
	l.N = w.n
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	w.tally.add(l, text)
	_, err = w.out.Write(append(text, '\n'))
	return err
}

// progress writes fewer lines the longer the executor runs, so that even a day's log is too small for the kubelet to
// rotate.
func (w *logWriter) progress(p api.Progress) {
	interval := min(250*time.Millisecond+time.Since(w.started)/100, 10*time.Second)
	if p.Phase == w.phase && time.Since(w.reported) < interval {
		return
	}
	w.phase, w.reported = p.Phase, time.Now()
	// A progress line that cannot be written must not stop the work.
	_ = w.write(line{Progress: &p})
}

// scan calls each for every numbered JSON line, and skips whatever else the process printed.
func scan(log io.Reader, each func(line, []byte)) error {
	scanner := bufio.NewScanner(log)
	scanner.Buffer(nil, maxLineBytes)
	for scanner.Scan() {
		var l line
		if json.Unmarshal(scanner.Bytes(), &l) == nil && l.N > 0 {
			each(l, scanner.Bytes())
		}
	}
	return scanner.Err()
}

// Follow calls progress for each progress line until the log ends.
func Follow(log io.Reader, progress func(api.Progress)) error {
	return scan(log, func(l line, _ []byte) {
		if l.Progress != nil {
			progress(*l.Progress)
		}
	})
}

// ReadLog returns the report and the items of a whole log. It fails unless they match the count and hash in the
// receipt.
func ReadLog(log io.Reader, receipt *Receipt) (report json.RawMessage, items []json.RawMessage, err error) {
	seen := newTally()
	err = scan(log, func(l line, text []byte) {
		seen.add(l, text)
		if l.Report != nil {
			report = l.Report
		}
		if l.Item != nil {
			items = append(items, l.Item)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	if seen.lines != receipt.Lines || seen.sum() != receipt.SHA256 {
		return nil, nil, fmt.Errorf("the log's %d report lines do not match the %d of the receipt", seen.lines, receipt.Lines)
	}
	return report, items, nil
}
