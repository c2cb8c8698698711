package podlog

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/drydock-ops/drydock/api"
)

const (
	// tailBytes is more than Text returns, so that a follower who is behind when the pod goes can still catch up.
	tailBytes = 1 << 20
	// TailLines is how many lines of each container Add needs at most. Fewer lines than bytes fit into what Text returns.
	TailLines = api.MaxLogBytes
	format    = 1
)

// Tail is the end of the logs of a pod's containers. The names of its fields, and of theirs, are part of a stored format.
type Tail struct {
	Format     int
	Containers []Container
}

// Container is the end of one container's log.
type Container struct {
	Name  string
	Lines []Line
	// Cut is set if there were earlier lines, and Problem if later ones could not be read.
	Cut     bool
	Problem string
}

// Add appends the end of a container's log.
func (t *Tail) Add(name string, source Source) {
	c, size := Container{Name: name}, 0
	err := source(func(line Line) bool {
		c.Lines, size = append(c.Lines, line), size+len(line.Text)
		for size > tailBytes || len(c.Lines) >= TailLines {
			c.Lines, size, c.Cut = c.Lines[1:], size-len(c.Lines[0].Text), true
		}
		return true
	})
	if err != nil {
		c.Problem = "the log could not be read: " + err.Error()
	}
	t.Containers = append(t.Containers, c)
}

// Text returns the last api.MaxLogBytes, after a line that says so if the beginning is missing.
func (t Tail) Text() []byte {
	text, cut := []byte{}, false
	for _, c := range t.Containers {
		if len(t.Containers) > 1 {
			text = note(text, "container "+c.Name)
		}
		for _, line := range c.Lines {
			text = append(text, line.Text...)
		}
		if c.Problem != "" {
			text = note(text, c.Problem)
		}
		cut = cut || c.Cut
	}
	if !cut && len(text) <= api.MaxLogBytes {
		return text
	}
	notice := note(nil, fmt.Sprintf("only the last %d KiB of the log are shown", api.MaxLogBytes>>10))
	return append(notice, text[max(len(text)-api.MaxLogBytes, 0):]...)
}

// Pack returns the tail in the form that is stored: a gob, compressed with gzip.
func (t Tail) Pack() ([]byte, error) {
	t.Format = format
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	err := errors.Join(gob.NewEncoder(compressor).Encode(t), compressor.Close())
	return packed.Bytes(), err
}

// Unpack reads what Pack returned.
func Unpack(packed []byte) (t Tail, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = gob.NewDecoder(reader).Decode(&t)
	}
	switch {
	case err != nil:
		return t, api.Refused("the log in the ledger is damaged: %v", err)
	case t.Format != format:
		return t, api.Refused("the log was kept in format %d, and this worker knows only %d; upgrade it", t.Format, format)
	}
	return t, nil
}
