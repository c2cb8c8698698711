package executor

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// line is one JSON line of an executor's log. It has a number, and exactly one of the other fields.
type line struct {
	N        int             `json:"n"`
	Progress *api.Progress   `json:"progress,omitempty"`
	Report   json.RawMessage `json:"report,omitempty"`
	// Item is a row of a longlist.List.
	Item json.RawMessage `json:"item,omitempty"`
}

// hashOf returns the hash by which the worker can tell whether it has read all of an executor's result, and its size.
func hashOf(result []line) (sum string, bytes int, err error) {
	hash := sha256.New()
	for _, l := range result {
		text, err := json.Marshal(l)
		if err != nil {
			return "", 0, err
		}
		hash.Write(text)
		bytes += len(text)
	}
	return hex.EncodeToString(hash.Sum(nil)), bytes, nil
}

type logWriter struct {
	out      io.Writer
	n        int
	started  time.Time
	reported time.Time
	last     api.Progress
}

func (w *logWriter) next() int {
	w.n++
	return w.n
}

func (w *logWriter) write(l line) error { return json.NewEncoder(w.out).Encode(l) }

// progress writes fewer lines the longer the executor runs, so that even a day's log is too small for the kubelet to
// rotate.
func (w *logWriter) progress(p api.Progress) {
	interval := min(250*time.Millisecond+time.Since(w.started)/100, 10*time.Second)
	if p == w.last || (p.Phase == w.last.Phase && time.Since(w.reported) < interval) {
		return
	}
	w.last, w.reported = p, time.Now()
	// A progress line that cannot be written must not stop the work.
	_ = w.write(line{N: w.next(), Progress: &p})
}

// repeatAbove is the size of a result that may make the kubelet rotate the log, which by default it does at 10 MiB.
const repeatAbove = 5 << 20

// result writes an output's list and its report, and enters their count and hash in the receipt.
//
// A large result is written twice. The kubelet rotates a log at most once in ten seconds, and lines can be lost or torn
// at that moment. If it comes during the first copy, the new file has all of the second. If it comes later, the worker
// that follows the log has all of the first.
func (w *logWriter) result(output Output, receipt *Receipt) error {
	if output.Items.Err != nil {
		return output.Items.Err
	}
	var lines []line
	for _, row := range output.Items.Rows {
		lines = append(lines, line{N: w.next(), Item: row})
	}
	if output.Report != nil {
		report, err := json.Marshal(output.Report)
		if err != nil {
			return err
		}
		lines = append(lines, line{N: w.next(), Report: report})
	}
	sum, bytes, err := hashOf(lines)
	if err != nil {
		return err
	}
	receipt.Lines, receipt.SHA256 = len(lines), sum
	if bytes > repeatAbove {
		lines = append(lines, lines...)
	}
	for _, l := range lines {
		if err := w.write(l); err != nil {
			return err
		}
	}
	return nil
}
