package claim

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errLocked = errors.New("locked by another process")

// byteOf returns the offset in the lock file that stands for a name. Gates and collectors of different versions must
// agree on it. If two names collide, the only cost is a short wait or a skipped removal.
func byteOf(name string) int64 {
	sum := sha256.Sum256([]byte(filepath.Clean(name)))
	return 1<<8 + int64(binary.BigEndian.Uint64(sum[:])>>2)
}

// setLock locks or unlocks one byte. It returns errLocked instead of waiting.
func setLock(file *os.File, kind int16, offset int64) error {
	err := fcntl(file, setLockCommand, &unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: offset, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return errLocked
	}
	return err
}

func lockedByOther(file *os.File, offset int64) (bool, error) {
	return conflicts(file, unix.F_WRLCK, offset, 1)
}

// conflicts reports whether someone else's lock would prevent a lock of this kind on a range of bytes.
func conflicts(file *os.File, kind int16, offset, length int64) (bool, error) {
	lock := unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: offset, Len: length}
	err := fcntl(file, getLockCommand, &lock)
	return err == nil && lock.Type != unix.F_UNLCK, err
}

func fcntl(file *os.File, command int, lock *unix.Flock_t) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	if err := conn.Control(func(fd uintptr) { failure = unix.FcntlFlock(fd, command, lock) }); err != nil {
		failure = err
	}
	if failure != nil {
		return &os.PathError{Op: "lock", Path: file.Name(), Err: failure}
	}
	return nil
}
