package claim

import (
	"os"
	"time"
)

// WriteDated is WriteUnsynced for a file that has a given mtime from the moment at which it appears.
func WriteDated(path string, data []byte, modified time.Time) error {
	return replace(path, data, func(file *os.File) error { return os.Chtimes(file.Name(), modified, modified) })
}
