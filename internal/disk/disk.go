// Package disk tells how much room a file system has, and recognizes the errors of one that has none.
package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Space is a file system's size in bytes, and how much of it an ordinary user can still write. Blocks that are reserved
// for root count neither as capacity nor as free, as in df.
type Space struct {
	Capacity, Free int64
	// Reserved is what this process can write beyond Free, because it runs as root.
	Reserved int64
	NoInodes bool
}

// Measure returns the space of the file system that holds dir.
func Measure(dir string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Space{}, fmt.Errorf("reading the free space of %s: %w", dir, err)
	}
	block := uint64(stat.Bsize)
	space := Space{
		Capacity: int64((stat.Blocks - stat.Bfree + stat.Bavail) * block),
		Free:     int64(stat.Bavail * block),
		NoInodes: stat.Files > 0 && stat.Ffree == 0,
	}
	if os.Geteuid() == 0 {
		space.Reserved = int64((stat.Bfree - stat.Bavail) * block)
	}
	return space, nil
}

// IsFull reports whether err comes from a volume or quota with no room left.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
