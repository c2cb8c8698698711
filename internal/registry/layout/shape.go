package layout

import (
	"strconv"
	"strings"
)

// These are the parts of a repository. A directory that contains any of them is a repository.
const (
	ManifestsDir = "_manifests"
	LayersDir    = "_layers"
	UploadsDir   = "_uploads"
)

// CurrentLink is the link of a tag, relative to the tag's directory.
const CurrentLink = "current/" + Link

// IsRepositoryPart reports whether an entry of this name makes its directory a repository.
func IsRepositoryPart(name string) bool {
	return name == ManifestsDir || name == LayersDir || name == UploadsDir
}

// NameOf returns the name of the repository in a directory. It is the reverse of Named.
func NameOf(dir string) string { return strings.TrimPrefix(dir, Repositories+"/") }

// Shape describes the directories that the registry writes. It reports whether the last of some nested directories is
// expected, given that those before it are.
type Shape func(dirs []string) bool

// ForeignPart returns the first part of a name, below top, that the registry would not have written. So a foreign
// directory gets one warning, however many objects it holds.
func ForeignPart(name, top string, expected Shape) string {
	parts := strings.Split(name[len(top)+1:], "/")
	end := 1
	for end < len(parts) && expected(parts[:end]) {
		end++
	}
	return top + "/" + strings.Join(parts[:end], "/")
}

// IsShard reports whether name is one of the directories that divide an algorithm's blobs.
func IsShard(name string) bool { return len(name) == 2 && IsHex(name) }

// BlobShape is ALGORITHM/SHARD/SUM.
func BlobShape(dirs []string) bool {
	switch len(dirs) {
	case 2:
		return IsShard(dirs[1])
	case 3:
		return strings.HasPrefix(dirs[2], dirs[1]) && LinkShape([]string{dirs[0], dirs[2]})
	}
	return LinkShape(dirs)
}

// LinkShape is ALGORITHM/SUM.
func LinkShape(dirs []string) bool {
	if len(dirs) == 2 {
		_, ok := ParseDigest(dirs[0] + ":" + dirs[1])
		return ok
	}
	return len(dirs) == 1 && IsAlgorithm(dirs[0])
}

// TagShape is current, or index/ALGORITHM/SUM.
func TagShape(dirs []string) bool {
	if len(dirs) == 1 {
		return dirs[0] == "current" || dirs[0] == "index"
	}
	return dirs[0] == "index" && LinkShape(dirs[1:])
}

// UploadShape is hashstates/ALGORITHM.
func UploadShape(dirs []string) bool {
	return len(dirs) == 1 && dirs[0] == "hashstates" || len(dirs) == 2 && IsAlgorithm(dirs[1])
}

// ParseBlob splits the name of a file in a blob's directory.
func ParseBlob(name string) (d Digest, file string, ok bool) {
	rest, inside := strings.CutPrefix(name, Blobs+"/")
	algorithm, rest, _ := strings.Cut(rest, "/")
	shard, rest, _ := strings.Cut(rest, "/")
	sum, file, _ := strings.Cut(rest, "/")
	d, ok = ParseDigest(algorithm + ":" + sum)
	return d, file, ok && inside && shard == sum[:2]
}

// ParseLinkName splits ALGORITHM/SUM/FILE, where the file is a link or a temporary one.
func ParseLinkName(rest string) (d Digest, file string, ok bool) {
	algorithm, rest, _ := strings.Cut(rest, "/")
	sum, file, _ := strings.Cut(rest, "/")
	d, ok = ParseDigest(algorithm + ":" + sum)
	return d, file, ok && (file == Link || IsTemporary(file, Link))
}

// IsUploadFile reports whether the registry writes a file of this name, relative to an upload's directory. It accepts
// data, startedat and hashstates/ALGORITHM/OFFSET, and their temporary files.
func IsUploadFile(rest string) bool {
	parts := strings.Split(rest, "/")
	file := parts[len(parts)-1]
	base, _, _ := strings.Cut(file, ".")
	if file != base && !IsTemporary(file, base) {
		return false
	}
	if len(parts) == 1 {
		return base == Data || base == "startedat"
	}
	_, err := strconv.ParseUint(base, 10, 64)
	return len(parts) == 3 && UploadShape(parts[:1]) && UploadShape(parts[:2]) && err == nil
}
