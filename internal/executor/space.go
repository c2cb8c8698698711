package executor

import (
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

// Space measures dir's file system as an ordinary user sees it. It returns the zero value if it cannot.
func Space(dir string) api.VolumeSpace {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return api.VolumeSpace{}
	}
	block := uint64(stat.Bsize)
	return api.VolumeSpace{CapacityBytes: int64((stat.Blocks - stat.Bfree + stat.Bavail) * block), FreeBytes: int64(stat.Bavail * block)}
}
