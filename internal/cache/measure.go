package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

// sums are of some files of a tree. The fingerprint is a sum of hashes, so their order does not matter.
type sums struct {
	bytes, files, lastUsed int64
	high, low              uint64
}

// hash covers a file's place, identity and change time, which every write sets and nobody can put back.
func (s *sums) hash(parent uint64, name string, file info) {
	var buffer [320]byte
	record := buffer[:0]
	for _, field := range [...]uint64{parent, file.inode, file.size, uint64(file.mode), uint64(file.modified), uint64(file.changed)} {
		record = binary.LittleEndian.AppendUint64(record, field)
	}
	sum := sha256.Sum256(append(record, name...))
	s.add(sums{
		files: 1, high: binary.LittleEndian.Uint64(sum[:]), low: binary.LittleEndian.Uint64(sum[8:]),
		// An archive can date a file in the future, which would keep it for ever.
		lastUsed: min(file.modified, file.changed),
	})
}

func (s *sums) add(more sums) {
	s.bytes, s.files, s.high, s.low = s.bytes+more.bytes, s.files+more.files, s.high+more.high, s.low+more.low
	s.lastUsed = max(s.lastUsed, more.lastUsed)
}

// measurement is one walk of one entry.
type measurement struct {
	*crew
	mu      sync.Mutex
	total   sums
	linked  map[uint64]bool
	refusal string
}

// measure walks an entry. One that is not there has no files.
func (r *root) measure(c *crew, name string) api.CacheEntry {
	m := &measurement{crew: c, linked: map[uint64]bool{}}
	m.visit(directory{fd: r.fd}, []child{{name: name}})
	if why, ok := r.pinned[name]; ok {
		m.refusal = why
	}
	return api.CacheEntry{
		Name: name, Bytes: m.total.bytes, Files: m.total.files, LastUsed: time.Unix(0, m.total.lastUsed).UTC(),
		Fingerprint: fmt.Sprintf("%016x%016x", m.total.high, m.total.low), Refusal: m.refusal,
	}
}

// measureAll leaves out the entries that are gone.
func (r *root) measureAll(c *crew, names []string) []api.CacheEntry {
	all := make([]api.CacheEntry, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		if c.ctx.Err() == nil {
			c.fork(&group, func() { all[i] = r.measure(c, name) })
		}
	}
	group.Wait()
	entries := all[:0]
	for _, entry := range all {
		if entry.Files > 0 || entry.Refusal != "" {
			entries = append(entries, entry)
		}
	}
	return entries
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
			if file.dir {
				err = m.descend(dir, c.name, file.inode)
			}
		}
		if d, ok := markers[c.name]; ok {
			err = errors.New(d.String())
		}
		// A builder may be at work. What it removes changes its directory, and so the fingerprint.
		if err != nil && !errors.Is(err, unix.ENOENT) {
			m.refuse(fmt.Sprintf("%.200s: %v", dir.below(c.name), err))
		}
	}
	m.files.Add(s.files)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.add(s)
}

func (m *measurement) descend(parent directory, name string, inode uint64) error {
	fd, err := openDir(parent.fd, name)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	children, err := readDir(fd)
	dir := directory{fd: fd, inode: inode, path: parent.below(name)}
	m.each(children, func(part []child) { m.visit(dir, part) })
	return err
}

func (m *measurement) firstLink(inode uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := m.linked[inode]
	m.linked[inode] = true
	return !seen
}

// refuse keeps the least reason, so that two walks of one tree agree.
func (m *measurement) refuse(why string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refusal == "" || why < m.refusal {
		m.refusal = why
	}
}
