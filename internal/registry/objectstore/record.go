package objectstore

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Claims, their summaries and notices are all text in one format. The first line gives the format's version and the
// lifetime in seconds. Every other line is about one name, and its times are Unix nanoseconds by the bucket's clock:
//
//	drydock 1 10
//	ID h            The name is held from the object's LastModified for the lifetime.
//	ID c TIME       The name was claimed until TIME.
//	ID a TIME       The registry accepted a request for the name at TIME.
//	ID p TIME RANK  The tag's link was written at TIME, and counts as pushed at RANK.
const formatLine = "drydock 1 "

var errFormat = errors.New("this version of Drydock does not understand the content")

// id stands for a name, and is the start of its SHA-256. If two names ever shared one, that could only keep garbage or
// delay a request.
type id uint64

func idOf(name string) id {
	sum := sha256.Sum256([]byte(name))
	return id(binary.BigEndian.Uint64(sum[:]))
}

// use holds the latest times at which a name was claimed, and at which the registry accepted a request for it.
type use struct{ claimed, accepted int64 }

func (u use) last() int64 { return max(u.claimed, u.accepted) }

// push gives a tag a time that its LastModified cannot. That has only whole seconds, and an undo cannot set it.
type push struct{ written, rank int64 }

// history is what any number of claims say together.
type history struct {
	uses   map[id]use
	pushes map[id]push
}

func newHistory() history { return history{map[id]use{}, map[id]push{}} }

func (h history) addUse(name id, u use) {
	known := h.uses[name]
	h.uses[name] = use{max(known.claimed, u.claimed), max(known.accepted, u.accepted)}
}

func (h history) addPush(name id, p push) {
	if p.written > h.pushes[name].written {
		h.pushes[name] = p
	}
}

func (h history) add(other history) {
	for name, u := range other.uses {
		h.addUse(name, u)
	}
	for name, p := range other.pushes {
		h.addPush(name, p)
	}
}

// encode returns an object that holds some names for a lifetime, and also records h.
func encode(held []id, life time.Duration, h history) []byte {
	text := fmt.Appendf(nil, "%s%d\n", formatLine, life/time.Second)
	for _, name := range held {
		text = fmt.Appendf(text, "%016x h\n", name)
	}
	for name, u := range h.uses {
		if u.claimed != 0 {
			text = fmt.Appendf(text, "%016x c %d\n", name, u.claimed)
		}
		if u.accepted != 0 {
			text = fmt.Appendf(text, "%016x a %d\n", name, u.accepted)
		}
	}
	for name, p := range h.pushes {
		text = fmt.Appendf(text, "%016x p %d %d\n", name, p.written, p.rank)
	}
	return text
}

// decode adds the content of an object that was written at a given time.
func (h history) decode(content []byte, written time.Time) error {
	first, rest, _ := bytes.Cut(content, []byte("\n"))
	seconds, ok := strings.CutPrefix(string(first), formatLine)
	life, err := strconv.ParseUint(seconds, 10, 31)
	if !ok || err != nil || !bytes.HasSuffix(content, []byte("\n")) {
		return errFormat
	}
	until := written.Add(time.Duration(life) * time.Second).UnixNano()
	for line := range bytes.Lines(rest) {
		if !h.decodeLine(strings.Fields(string(line)), until) {
			return errFormat
		}
	}
	return nil
}

func (h history) decodeLine(fields []string, until int64) bool {
	if len(fields) < 2 {
		return false
	}
	number, err := strconv.ParseUint(fields[0], 16, 64)
	times := make([]int64, len(fields)-2)
	for i := 0; i < len(times) && err == nil; i++ {
		times[i], err = strconv.ParseInt(fields[2+i], 10, 64)
	}
	switch name, kind := id(number), fields[1]; {
	case err != nil:
		return false
	case kind == "h" && len(times) == 0:
		h.addUse(name, use{claimed: until})
	case kind == "c" && len(times) == 1:
		h.addUse(name, use{claimed: times[0]})
	case kind == "a" && len(times) == 1:
		h.addUse(name, use{accepted: times[0]})
	case kind == "p" && len(times) == 2:
		h.addPush(name, push{times[0], times[1]})
	default:
		return false
	}
	return true
}
