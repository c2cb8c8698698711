// Package podlog keeps the end of a pod's log, and lets a reader go on exactly where it stopped. A line is identified by the
// time that the container runtime gave it, which is the same in the running pod's log and in the copy that outlives the pod.
package podlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Line is a line of a container's log, with its line break, or a piece of a very long one.
type Line struct {
	Mark api.LogMark
	Text []byte
	// Open is set if the log ends in the middle of the line, so that a running container may still add to it.
	Open bool
}

// Source passes the lines of one container to visit, until that returns false.
type Source func(visit func(Line) bool) error

const pieceBytes = 64 << 10

var itemLine = regexp.MustCompile(`^\{"n":\d+,"item":`)

// Scan reads a log that the kubelet serves with timestamps. If own is set, the log is from one of Drydock's executors, and
// Scan leaves out its items, because the ledger has those as a list.
func Scan(log io.Reader, own bool, visit func(Line) bool) error {
	var stamp int64
	counts := map[int64]int{}
	begins, item := true, false
	for reader := bufio.NewReaderSize(log, pieceBytes); ; {
		text, err := reader.ReadSlice('\n')
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if begins {
			stamp, text = cutStamp(text, stamp)
			item = own && itemLine.Match(text)
		}
		begins = err == nil
		if !item && len(text) > 0 {
			counts[stamp]++
			ended = !visit(Line{Mark: api.LogMark{UnixNano: stamp, N: counts[stamp]}, Text: bytes.Clone(text), Open: ended}) || ended
		}
		if ended {
			return nil
		}
	}
}

// cutStamp gives a line without a time, such as a complaint of the kubelet itself, the time of the line before it.
func cutStamp(line []byte, previous int64) (stamp int64, text []byte) {
	prefix, text, _ := bytes.Cut(line, []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(prefix))
	if err != nil {
		return previous, line
	}
	return at.UnixNano(), text
}

// note appends a line that is Drydock's and not the executor's.
func note(text []byte, message string) []byte {
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return append(text, "[drydock: "+message+"]\n"...)
}
