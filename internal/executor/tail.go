package executor

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/drydock-ops/drydock/api"
)

// Tail keeps the last api.MaxLogBytes of one or more logs.
type Tail struct {
	// Own is set for Drydock's own executors. Their items are left out, because the ledger has those as a list.
	Own bool

	text    []byte
	dropped int
}

var itemLine = regexp.MustCompile(`^\{"n":\d+,"item":`)

// Add appends a log.
func (t *Tail) Add(log io.Reader) error {
	for lines := bufio.NewReaderSize(log, maxLineBytes); ; {
		line, err := lines.ReadSlice('\n')
		if !t.Own || err != nil || !itemLine.Match(line) {
			t.text = append(t.text, line...)
		}
		if len(t.text) > 2*api.MaxLogBytes {
			t.trim()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// Note appends a line that is Drydock's and not the executor's.
func (t *Tail) Note(text string) {
	if len(t.text) > 0 && !bytes.HasSuffix(t.text, []byte("\n")) {
		t.text = append(t.text, '\n')
	}
	t.text = fmt.Appendf(t.text, "[drydock: %s]\n", text)
}

func (t *Tail) trim() {
	excess := len(t.text) - api.MaxLogBytes
	if excess > 0 {
		t.text, t.dropped = bytes.Clone(t.text[excess:]), t.dropped+excess
	}
}

// Bytes returns what is kept, after a line that says so if the beginning is missing.
func (t *Tail) Bytes() []byte {
	t.trim()
	if t.dropped == 0 {
		return append([]byte{}, t.text...)
	}
	return fmt.Appendf(nil, "[drydock: only the last %d KiB of the log are kept]\n%s", api.MaxLogBytes>>10, t.text)
}
