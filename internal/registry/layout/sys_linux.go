package layout

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const noAtime = unix.O_NOATIME

// Sync writes out the volume that holds the repositories.
func (r Root) Sync() error {
	dir, err := os.Open(r.Path(Repositories))
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}
