package cache

import (
	"strings"

	"golang.org/x/sys/unix"
)

// namedByHash reports whether a name is that of cache data: a hash in hex or base32hex, and a short suffix such as Go's
// "-a" or ccache's "R". Settings, counters, locks and temporary files have other names, so a trim cannot take them.
func namedByHash(name string) bool {
	const shortestHash, longestSuffix = 24, 3
	name = strings.TrimPrefix(name, asidePrefix)
	suffix := strings.TrimLeft(name, "0123456789abcdefghijklmnopqrstuv")
	hash := name[:len(name)-len(suffix)]
	return len(hash) >= shortestHash && strings.ContainsAny(hash, "0123456789") &&
		len(suffix) <= longestSuffix && !strings.Contains(suffix, ".")
}

// isGoOutput reports whether a name is that of an output in Go's build cache. A build looks an output up, and opens it by
// name only later. An executable is stored as a directory of that name with one file in it.
func isGoOutput(name string) bool { return strings.HasSuffix(name, "-d") && namedByHash(name) }

// closedToTrim reports whether a trim must not pick single files from a directory. The corpus in Go's "fuzz" can be named
// by hashes too, but no build makes it again. So are Git's "objects" and an image layout's "blobs", which need each other,
// and which a pattern under trim can take in by mistake.
func closedToTrim(name string) bool {
	return name == "fuzz" || name == "objects" || name == "blobs" || isGoOutput(name)
}

// piece is what a trim removes as one: a file, or a Go executable with its directory. Times are in Unix nanoseconds.
type piece struct{ files, bytes, used, changed int64 }

// pieceAt returns the piece of cache data with this name and status, if it is one.
func pieceAt(dir directory, name string, file info) (piece, bool) {
	if dir.path == "" || dir.closedToTrim || file.mount || !namedByHash(name) {
		return piece{}, false
	}
	if !file.dir {
		return file.piece(), file.soleName()
	}
	if !isGoOutput(name) {
		return piece{}, false
	}
	fd, err := openDir(dir.fd, name)
	if err != nil {
		return piece{}, false
	}
	defer func() { _ = unix.Close(fd) }()
	children, err := readDir(fd, 2)
	if err != nil || len(children) != 1 {
		return file.piece(), err == nil && len(children) == 0
	}
	// Go marks the directory as used, and not the executable in it.
	program, err := statAt(fd, children[0].name)
	outer, inner := file.piece(), program.piece()
	both := piece{files: 2, bytes: outer.bytes + inner.bytes, used: max(outer.used, inner.used), changed: max(outer.changed, inner.changed)}
	return both, err == nil && program.soleName()
}

// piece takes a time in the future for a use, because Go does not mark such a file again when it uses it.
func (i info) piece() piece {
	return piece{files: 1, bytes: i.bytes, used: max(i.modified, i.read), changed: i.changed}
}

// soleName reports whether this is a regular file without another hard link, so that removing it frees its space.
func (i info) soleName() bool { return i.mode&unix.S_IFMT == unix.S_IFREG && i.links == 1 && !i.mount }
