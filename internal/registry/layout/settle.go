package layout

import (
	"os"
	"path"
	"time"
)

// settling is how long a link may be seen half written.
const settling = 2 * time.Second

// Settle waits while the link in dir is missing or empty and has only just changed. Distribution 2.8
// writes links in place, so a push looks like damage for a moment.
func (r Root) Settle(dir string) {
	for r.halfWritten(dir) {
		time.Sleep(10 * time.Millisecond)
	}
}

func (r Root) halfWritten(dir string) bool {
	for _, name := range []string{dir + "/" + Link, dir, path.Dir(dir)} {
		if info, err := os.Stat(r.Path(name)); err == nil {
			return (info.IsDir() || info.Size() == 0) && time.Since(info.ModTime()).Abs() < settling
		}
	}
	return false
}
