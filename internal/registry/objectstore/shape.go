package objectstore

import (
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// A directory that contains any of these is a repository.
const (
	manifestsDir = "_manifests"
	layersDir    = "_layers"
	uploadsDir   = "_uploads"
)

var repositoryParts = []string{manifestsDir, layersDir, uploadsDir}

// currentLink is the link of a tag, relative to the tag's directory.
const currentLink = "current/" + layout.Link

// shape describes the directories that the registry writes. It reports whether the last of some nested directories is
// expected, given that those before it are.
type shape func(dirs []string) bool

// foreignPart returns the first part of a name, below top, that the registry would not have written. So a foreign
// directory gets one warning, however many objects it holds.
func foreignPart(name, top string, expected shape) string {
	parts := strings.Split(name[len(top)+1:], "/")
	end := 1
	for end < len(parts) && expected(parts[:end]) {
		end++
	}
	return top + "/" + strings.Join(parts[:end], "/")
}

// blobShape is ALGORITHM/SHARD/SUM.
func blobShape(dirs []string) bool {
	switch len(dirs) {
	case 2:
		return len(dirs[1]) == 2 && layout.IsHex(dirs[1])
	case 3:
		return strings.HasPrefix(dirs[2], dirs[1]) && linkShape([]string{dirs[0], dirs[2]})
	}
	return linkShape(dirs)
}

// linkShape is ALGORITHM/SUM.
func linkShape(dirs []string) bool {
	if len(dirs) == 2 {
		_, ok := layout.ParseDigest(dirs[0] + ":" + dirs[1])
		return ok
	}
	return len(dirs) == 1 && layout.IsAlgorithm(dirs[0])
}

// tagShape is current, or index/ALGORITHM/SUM.
func tagShape(dirs []string) bool {
	if len(dirs) == 1 {
		return dirs[0] == "current" || dirs[0] == "index"
	}
	return dirs[0] == "index" && linkShape(dirs[1:])
}

// uploadShape is hashstates/ALGORITHM.
func uploadShape(dirs []string) bool {
	return len(dirs) == 1 && dirs[0] == "hashstates" || len(dirs) == 2 && layout.IsAlgorithm(dirs[1])
}

// parseLink splits ALGORITHM/SUM/FILE, where the file is a link or a temporary one.
func parseLink(rest string) (d layout.Digest, file string, ok bool) {
	algorithm, rest, _ := strings.Cut(rest, "/")
	sum, file, _ := strings.Cut(rest, "/")
	d, ok = layout.ParseDigest(algorithm + ":" + sum)
	return d, file, ok && (file == layout.Link || layout.IsTemporary(file, layout.Link))
}

// isUploadFile accepts data, startedat and hashstates/ALGORITHM/OFFSET, and their temporary files.
func isUploadFile(rest string) bool {
	parts := strings.Split(rest, "/")
	file := parts[len(parts)-1]
	base, _, _ := strings.Cut(file, ".")
	if file != base && !layout.IsTemporary(file, base) {
		return false
	}
	if len(parts) == 1 {
		return base == layout.Data || base == "startedat"
	}
	_, err := strconv.ParseUint(base, 10, 64)
	return len(parts) == 3 && uploadShape(parts[:1]) && uploadShape(parts[:2]) && err == nil
}
