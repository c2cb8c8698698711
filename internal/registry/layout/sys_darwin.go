package layout

import "golang.org/x/sys/unix"

const noAtime = 0

// Sync writes out every volume: macOS cannot do it for one.
func (Root) Sync() error { return unix.Sync() }
