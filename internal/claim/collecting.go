package claim

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Collecting reports whether a collector is running under this root. It writes nothing, and keeps no collector out.
func (t *Table) Collecting() (bool, error) {
	if running, err := lockedByOther(t.dir, collectorByte); running || err != nil {
		return running, err
	}
	// Another client of an NFS server shows only in the file.
	file, err := os.Open(filepath.Join(t.root, Dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	return lockedByOther(file, collectorByte)
}
