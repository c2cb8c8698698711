package claim

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// firstTimeByte stands for the Unix epoch among the locks on the root directory, and each later byte for a later second.
const firstTimeByte = 1 << 32

// AnnounceTime publishes the time since which this process has marked uses, until Close. It takes a lock whose offset is
// that time, so it works on a full volume. The zero time withdraws it, and so does a volume that cannot store a mark.
func (t *Table) AnnounceTime(since time.Time) error {
	unlockFrom := func(offset, length int64) error {
		return fcntl(t.dir, setLockCommand, &unix.Flock_t{Type: unix.F_UNLCK, Whence: io.SeekStart, Start: offset, Len: length})
	}
	if since.IsZero() {
		return unlockFrom(firstTimeByte, 0)
	}
	if err := touch(t.root); err != nil {
		return errors.Join(err, unlockFrom(firstTimeByte, 0))
	}
	// The new lock comes first, so that a reader never finds none.
	offset := firstTimeByte + since.Unix()
	return errors.Join(setLock(t.dir, unix.F_RDLCK, offset), unlockFrom(firstTimeByte, since.Unix()), unlockFrom(offset+1, 0))
}

// AnnouncedTime returns a time that another Table on this machine announces now, or the zero time if it finds none.
func (t *Table) AnnouncedTime() time.Time {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Whence: io.SeekStart, Start: firstTimeByte}
	// Another program may lock the whole directory, which announces nothing.
	if fcntl(t.dir, getLockCommand, &lock) != nil || lock.Type == unix.F_UNLCK || lock.Start < firstTimeByte || lock.Len != 1 {
		return time.Time{}
	}
	return time.Unix(lock.Start-firstTimeByte, 0).UTC()
}
