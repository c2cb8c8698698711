// Package layout builds and recognizes the paths at which Distribution stores tags, links, blobs and uploads. The path
// of each one's directory is also the name under which the gate and the collector claim it.
package layout

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"
)

// These are the store's directories, relative to the root.
const (
	Tree         = "docker/registry/v2"
	Blobs        = Tree + "/blobs"
	Repositories = Tree + "/repositories"
)

// Data is the file that holds a blob's or upload's bytes. Link is the file that holds a link's digest.
const (
	Data = "data"
	Link = "link"
)

// MaxLinkSize is the most that is read of a link file. It exceeds the longest digest.
const MaxLinkSize = 256

// These errors say why a file in the store cannot be used.
var (
	ErrBadLink    = errors.New("the link file holds no valid digest")
	ErrTooLarge   = errors.New("the file is too large")
	ErrNotRegular = errors.New("this is not a regular file")
)

// WithoutPath strips the path from an error, for a warning that shows the path already.
func WithoutPath(err error) error {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if ok {
		return pathErr.Err
	}
	return err
}

// Blob is the directory of a blob's data.
func Blob(d Digest) string { return Blobs + "/" + d.Algorithm() + "/" + d.Hex()[:2] + "/" + d.Hex() }

// BlobData is the file that holds a blob's bytes.
func BlobData(d Digest) string { return Blob(d) + "/" + Data }

// Repository is the directory of a repository.
type Repository string

// Named returns a repository's directory without resolving aliases. store.Reader's Resolve does resolve them.
func Named(name string) Repository { return Repository(Repositories + "/" + name) }

// Layer is the directory of the link that lets the repository serve a blob.
func (r Repository) Layer(d Digest) string {
	return string(r) + "/" + LayersDir + "/" + d.Algorithm() + "/" + d.Hex()
}

// Manifests is the directory that puts the repository in the catalog.
func (r Repository) Manifests() string { return string(r) + "/" + ManifestsDir }

// Revision is the directory of the link that lets the repository serve a manifest.
func (r Repository) Revision(d Digest) string {
	return string(r) + "/" + ManifestsDir + "/revisions/" + d.Algorithm() + "/" + d.Hex()
}

// Tags is the directory of all tags.
func (r Repository) Tags() string { return string(r) + "/" + ManifestsDir + "/tags" }

// Tag is the directory of a tag.
func (r Repository) Tag(tag string) string { return r.Tags() + "/" + tag }

// Current is the directory of the link to a tag's manifest.
func (r Repository) Current(tag string) string { return r.Tag(tag) + "/current" }

// History is the directory of the link which records that a tag once named a manifest.
func (r Repository) History(tag string, d Digest) string {
	return r.Tag(tag) + "/index/" + d.Algorithm() + "/" + d.Hex()
}

// Upload is the directory of an upload in progress.
func (r Repository) Upload(id string) string { return string(r) + "/" + UploadsDir + "/" + id }

var (
	tagPattern       = regexp.MustCompile(`^\w[\w.-]*$`)
	componentPattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	uploadPattern    = regexp.MustCompile(`^[\w.=-]+$`)
	temporarySuffix  = regexp.MustCompile(`^\.(?:[0-9a-f-]{36}|\d+)\.tmp$`)
)

const maxTagLength = 128

// IsTag reports whether the registry would accept this tag.
func IsTag(tag string) bool { return len(tag) <= maxTagLength && tagPattern.MatchString(tag) }

// IsRepository accepts every repository name that the registry can store, and none that could escape its directory.
func IsRepository(name string) bool {
	for component := range strings.SplitSeq(name, "/") {
		if !componentPattern.MatchString(component) {
			return false
		}
	}
	return true
}

// IsUpload reports whether the registry would accept id as an upload's ID.
func IsUpload(id string) bool { return id != "." && id != ".." && uploadPattern.MatchString(id) }

// IsTemporary reports whether name is a temporary file that Distribution 3, or an undo, would rename to final.
func IsTemporary(name, final string) bool {
	suffix, ok := strings.CutPrefix(name, final)
	return ok && temporarySuffix.MatchString(suffix)
}

// ProxyState is the file in which a pull-through cache schedules its own removals. A collection leaves it alone: an
// entry for something that is gone only makes the cache log an error when it falls due.
const ProxyState = "scheduler-state.json"
