package filesystem

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const noAtime = unix.O_NOATIME

// syncVolume flushes the volume that holds a directory.
func syncVolume(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}
