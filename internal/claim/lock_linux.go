package claim

import "golang.org/x/sys/unix"

const (
	setLockCommand = unix.F_OFD_SETLK
	getLockCommand = unix.F_OFD_GETLK
)
