package postgres

import (
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// localWAL is the WAL on one member's volume. It is read from the files alone, so the server may be running or stopped.
type localWAL struct {
	claim, dir string
	// systemID is empty if the volume has neither a control file nor WAL.
	systemID string
	primary  bool
	// checkpoint is the latest one that the control file knows of.
	checkpoint lsn
	// unreadable is set if there may be WAL that could not be read.
	unreadable error

	// The other fields are zero if there is no WAL. segments leaves out the files that only wait to be reused.
	size     segmentSize
	segments map[segment]bool
	line     lineage
	// reach is the start of the last page up to which the WAL has complete records.
	reach lsn
}

// readWAL reads the WAL of the data directory, or what an unfinished overwrite has saved of it.
func (v *volume) readWAL() localWAL {
	w := localWAL{claim: v.Claim, dir: v.walDir()}
	w.systemID, w.checkpoint = v.identity()
	_, err := os.Stat(filepath.Join(v.data, "standby.signal"))
	w.primary = w.systemID != "" && errors.Is(err, fs.ErrNotExist)
	saved := filepath.Join(v.data, savedWAL)
	if !empty(saved) {
		w.dir, w.primary = saved, true
	}
	if _, err := os.Stat(w.dir); err != nil && v.wal.target != "" && v.wal.dir == "" {
		w.unreadable = fmt.Errorf("pg_wal is a link to %s, which is not on a PVC that the executor can mount", v.wal.target)
		return w
	}
	w.unreadable = w.scan()
	return w
}

func (w *localWAL) scan() error {
	entries, err := os.ReadDir(w.dir)
	if err != nil {
		return absent(err)
	}
	w.segments = map[segment]bool{}
	// The newest segment comes first, and says whose WAL this is if there is no control file.
	for _, entry := range slices.Backward(entries) {
		s, header, err := readSegmentHeader(filepath.Join(w.dir, entry.Name()))
		if err != nil {
			return err
		}
		systemID := strconv.FormatUint(header.SystemID, 10)
		if s.timeline == 0 || systemID != cmp.Or(w.systemID, systemID) {
			continue
		}
		w.systemID, w.size, w.segments[s] = systemID, segmentSize(header.SegmentSize), true
	}
	for _, s := range slices.Backward(slices.SortedFunc(maps.Keys(w.segments), segment.compare)) {
		if w.line == nil {
			if w.line, err = readLineage(w.dir, s.timeline); err != nil {
				return err
			}
		}
		if w.line.segment(w.size, s.number) != s {
			continue
		}
		w.reach, err = lastCompletePage(w.path(s))
		if err != nil || w.reach != 0 {
			return err
		}
	}
	return nil
}

func (w localWAL) path(s segment) string { return filepath.Join(w.dir, w.size.name(s)) }

// timeline returns 0 if there is no WAL.
func (w localWAL) timeline() uint32 {
	if w.line == nil {
		return 0
	}
	return w.line.tip()
}

// compare orders the WAL of one database's members by how far it goes.
func (w localWAL) compare(other localWAL) int {
	rank := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(w.timeline(), other.timeline()), cmp.Compare(w.reach, other.reach),
		cmp.Compare(rank[w.primary], rank[other.primary]))
}

func readLineage(dir string, timeline uint32) (lineage, error) {
	text, err := os.ReadFile(filepath.Join(dir, historyName(timeline)))
	if err != nil {
		return lineage{{timeline, math.MaxUint64}}, absent(err)
	}
	return parseHistory(timeline, string(text))
}

// pageHeader is PostgreSQL's XLogPageHeaderData, which begins every page of WAL.
type pageHeader struct {
	Magic, Info uint16
	Timeline    uint32
	Address     lsn
	// Remaining is how much is left of a record that began on an earlier page.
	Remaining uint32
	_         uint32
}

// segmentHeader is XLogLongPageHeaderData, which begins a segment's first page.
type segmentHeader struct {
	Page                  pageHeader
	SystemID              uint64
	SegmentSize, PageSize uint32
}

// readSegmentHeader returns the zero segment unless the file holds the WAL that its name says. PostgreSQL renames old
// segments to future names long before it writes to them.
func readSegmentHeader(path string) (s segment, header segmentHeader, err error) {
	_, named := usualSize.parse(filepath.Base(path))
	if !named {
		return s, header, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return s, header, absent(err)
	}
	defer file.Close()
	err = binary.Read(file, binary.NativeEndian, &header)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return s, header, nil
	}
	size := segmentSize(header.SegmentSize)
	if err != nil || !slices.Contains(segmentSizes, size) || header.PageSize < 1024 {
		return s, header, err
	}
	s, _ = size.parse(filepath.Base(path))
	if size.start(s.number) != header.Page.Address {
		return segment{}, header, nil
	}
	return s, header, nil
}

// lastCompletePage returns the address of a segment's last page that is more than the middle of a long record, which a
// crash may have cut off. It returns 0 if there is none.
func lastCompletePage(path string) (lsn, error) {
	s, first, err := readSegmentHeader(path)
	if err != nil || s.timeline == 0 {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, absent(err)
	}
	defer file.Close()
	pageSize := int64(first.PageSize)
	for offset := int64(first.SegmentSize) - pageSize; offset >= 0; offset -= pageSize {
		var page pageHeader
		err := binary.Read(io.NewSectionReader(file, offset, pageSize), binary.NativeEndian, &page)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		written := page.Magic == first.Page.Magic && page.Address == first.Page.Address+lsn(offset)
		if written && int64(page.Remaining) <= pageSize-int64(binary.Size(first)) {
			return page.Address, nil
		}
	}
	return 0, nil
}

// checksum returns a file's SHA-1, by which pgBackRest names an archived segment.
func checksum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha1.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}
