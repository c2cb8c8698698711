package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

// sums holds the totals of some files of an entry. high and low are the fingerprint, which is a sum of hashes so that
// the order in which files are visited does not matter.
type sums struct {
	bytes, files, lastUsed int64
	high, low              uint64
}

// hash adds one file to the sums. The hash covers the file's directory, name, inode and change time. Every write
// updates the change time, and no program can set it back.
func (s *sums) hash(parent uint64, name string, file info) {
	var buffer [320]byte
	record := buffer[:0]
	for _, field := range [...]uint64{parent, file.inode, file.size, uint64(file.mode), uint64(file.modified), uint64(file.changed)} {
		record = binary.LittleEndian.AppendUint64(record, field)
	}
	sum := sha256.Sum256(append(record, name...))
	// A file unpacked from an archive can have times in the future, which would keep its entry for ever.
	used := min(file.modified, file.changed)
	if file.read > used && file.read <= time.Now().UnixNano() {
		used = file.read
	}
	s.add(sums{
		files: 1, high: binary.LittleEndian.Uint64(sum[:]), low: binary.LittleEndian.Uint64(sum[8:]),
		lastUsed: used,
	})
}

func (s *sums) add(more sums) {
	s.bytes, s.files, s.high, s.low = s.bytes+more.bytes, s.files+more.files, s.high+more.high, s.low+more.low
	s.lastUsed = max(s.lastUsed, more.lastUsed)
}

// measurement holds the state of one walk through one entry.
type measurement struct {
	*crew
	trim    *trim
	mu      sync.Mutex
	total   sums
	linked  map[uint64]bool
	refusal string
}

// measure walks an entry. For an entry that does not exist, it returns zero Files.
func (r *root) measure(c *crew, name string) api.CacheEntry {
	m := &measurement{crew: c, trim: r.trims[name], linked: map[uint64]bool{}}
	m.visit(directory{fd: r.fd}, []child{{name: name}})
	if why, ok := r.pinned[name]; ok {
		m.refusal = why
	}
	return api.CacheEntry{
		Name: name, Bytes: m.total.bytes, Files: m.total.files, LastUsed: time.Unix(0, m.total.lastUsed).UTC(),
		Fingerprint: fmt.Sprintf("%016x%016x", m.total.high, m.total.low), Refusal: m.refusal,
	}
}

// measureAll measures entries in parallel, and leaves out those that do not exist.
func (r *root) measureAll(c *crew, names []string) []api.CacheEntry {
	all := make([]api.CacheEntry, len(names))
	c.scanning.entries.Add(int64(len(names)))
	var group sync.WaitGroup
	for i, name := range names {
		if c.ctx.Err() == nil {
			c.fork(&group, func() {
				all[i] = r.measure(c, name)
				c.scanning.files.Add(all[i].Files)
				c.scanning.finished.Add(1)
			})
		}
	}
	group.Wait()
	return slices.DeleteFunc(all, func(entry api.CacheEntry) bool { return entry.Files == 0 && entry.Refusal == "" })
}

func (m *measurement) visit(dir directory, children []child) {
	var s sums
	for _, c := range children {
		file, err := statAt(dir.fd, c.name)
		if err == nil && file.mount {
			err = errMount
		}
		if err == nil {
			s.hash(dir.inode, c.name, file)
			if file.dir || file.links <= 1 || m.firstLink(file.inode) {
				s.bytes += file.bytes
			}
			if m.trim != nil {
				m.trim.note(dir, c.name, file)
			}
			if file.dir {
				err = m.descend(dir, c.name, file.inode, m.visit)
			}
		}
		if d, ok := markers[c.name]; ok {
			err = errors.New(d.String())
		}
		// A file may vanish because a builder is at work. That is safe to ignore: the removal changes the file's
		// directory, and with it the fingerprint.
		if err != nil && !errors.Is(err, unix.ENOENT) {
			m.refuse(fmt.Sprintf("%.200s: %v", dir.below(c.name), err))
		}
	}
	m.files.Add(s.files)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.add(s)
}

func (m *measurement) firstLink(inode uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := m.linked[inode]
	m.linked[inode] = true
	return !seen
}

// refuse records why the entry cannot be removed. Of several reasons it keeps the first in alphabetical order, so that
// two parallel walks of the same entry give the same one.
func (m *measurement) refuse(why string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refusal == "" || why < m.refusal {
		m.refusal = why
	}
}
