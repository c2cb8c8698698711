package layout

import (
	"errors"

	"golang.org/x/sys/unix"
)

// OpenAt opens a file for a scan. Where it may, it leaves the atime alone: otherwise the first
// scan of each day would write every inode in the store.
func OpenAt(dir int, name string, flags int) (int, error) {
	quiet := noAtime
	for {
		switch fd, err := unix.Openat(dir, name, flags|quiet, 0); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EPERM) && quiet != 0: // only the owner may ask for that
			quiet = 0
		default:
			return fd, err
		}
	}
}
