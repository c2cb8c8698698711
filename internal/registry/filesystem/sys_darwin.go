package filesystem

import "golang.org/x/sys/unix"

const noAtime = 0

// syncVolume flushes every volume, because macOS cannot flush only one.
func syncVolume(string) error { return unix.Sync() }
