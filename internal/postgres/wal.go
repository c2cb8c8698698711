package postgres

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
)

type lsn = api.PostgresLSN

// segment is one file of the write-ahead log.
type segment struct {
	timeline uint32
	number   uint64
}

func (s segment) compare(other segment) int {
	return cmp.Or(cmp.Compare(s.timeline, other.timeline), cmp.Compare(s.number, other.number))
}

// segmentSize is the size of a WAL segment in bytes, which was chosen at initdb.
type segmentSize uint64

const usualSize segmentSize = 16 << 20

// segmentSizes are all that initdb allows.
var segmentSizes = []segmentSize{1 << 20, 2 << 20, 4 << 20, 8 << 20, 16 << 20, 32 << 20, 64 << 20, 128 << 20, 256 << 20, 512 << 20, 1 << 30}

func (size segmentSize) perLog() uint64          { return 1 << 32 / uint64(size) }
func (size segmentSize) of(at lsn) uint64        { return uint64(at) / uint64(size) }
func (size segmentSize) start(number uint64) lsn { return lsn(number * uint64(size)) }

func (size segmentSize) name(s segment) string {
	return fmt.Sprintf("%08X%08X%08X", s.timeline, s.number/size.perLog(), s.number%size.perLog())
}

func (size segmentSize) parse(name string) (s segment, ok bool) {
	if len(name) != 24 {
		return s, false
	}
	var parts [3]uint64
	for i := range parts {
		var err error
		if parts[i], err = strconv.ParseUint(name[8*i:8*i+8], 16, 32); err != nil {
			return s, false
		}
	}
	return segment{uint32(parts[0]), parts[1]*size.perLog() + parts[2]}, true
}

// timelineOf reads the timeline that a segment's or a history file's name begins with, or returns 0.
func timelineOf(name string) uint32 {
	timeline, _ := strconv.ParseUint(name[:min(8, len(name))], 16, 32) // Timelines start at 1, so 0 can mean "none".
	return uint32(timeline)
}

// stretch is the part of the WAL that one timeline wrote, up to the LSN at which the next timeline branched off.
type stretch struct {
	timeline uint32
	until    lsn
}

// lineage is a timeline's ancestors, oldest first, and then the timeline itself.
type lineage []stretch

func historyName(timeline uint32) string { return fmt.Sprintf("%08X.history", timeline) }

func parseHistory(timeline uint32, text string) (lineage, error) {
	var line lineage
	for row := range strings.Lines(text) {
		fields := strings.Fields(row)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		parent, err := strconv.ParseUint(fields[0], 10, 32)
		s := stretch{timeline: uint32(parent)}
		if err != nil || len(fields) < 2 || s.until.UnmarshalText([]byte(fields[1])) != nil {
			return nil, api.Failed("the history of timeline %d is damaged: it has the line %.80q", timeline, row)
		}
		line = append(line, s)
	}
	return append(line, stretch{timeline, math.MaxUint64}), nil
}

func (l lineage) tip() uint32 { return l[len(l)-1].timeline }

// fork returns the parent timeline and the LSN at which the last timeline branched off it. It is zero if no parent is
// known.
func (l lineage) fork() stretch {
	if len(l) < 2 {
		return stretch{}
	}
	return l[len(l)-2]
}

func (l lineage) includes(timeline uint32, at lsn) bool {
	return slices.ContainsFunc(l, func(s stretch) bool { return s.timeline == timeline && at <= s.until })
}

// segment returns the WAL file with this number that recovery needs. A segment in which a timeline branches off is
// taken from the new timeline.
func (l lineage) segment(size segmentSize, number uint64) segment {
	for _, s := range l {
		if number < size.of(s.until) {
			return segment{s.timeline, number}
		}
	}
	return segment{l.tip(), number}
}

// archive is a listing of one database's WAL in the repository.
type archive struct {
	size segmentSize
	// segments maps each archived segment to its SHA-1 checksum.
	segments  map[segment]string
	histories map[uint32]history
	// files has each segment's path in the repository.
	files map[segment]string
}

type history struct {
	lineage
	archivedAt time.Time
}

func (a archive) lineage(timeline uint32) lineage {
	if h, ok := a.histories[timeline]; ok {
		return h.lineage
	}
	return lineage{{timeline, math.MaxUint64}}
}

// last returns the number of the last archived segment that belongs to a lineage.
func (a archive) last(line lineage) (number uint64) {
	for s := range a.segments {
		if s.number > number && line.segment(a.size, s.number) == s {
			number = s.number
		}
	}
	return number
}

// gap returns the name of the first missing segment between two segment numbers, inclusive, or "".
func (a archive) gap(line lineage, from, to uint64) string {
	for number := from; number <= to; number++ {
		s := line.segment(a.size, number)
		if a.segments[s] == "" {
			return a.size.name(s)
		}
	}
	return ""
}
