package storetest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// BlobDir holds a blob's data.
func BlobDir(digest string) string {
	algorithm, sum, _ := strings.Cut(digest, ":")
	return Blobs + "/" + algorithm + "/" + sum[:2] + "/" + sum
}

// LayerDir holds a repository's link to a blob.
func LayerDir(repo, digest string) string {
	return Repositories + "/" + repo + "/_layers/" + split(digest)
}

// RevisionDir holds a repository's link to a manifest.
func RevisionDir(repo, digest string) string {
	return Repositories + "/" + repo + "/_manifests/revisions/" + split(digest)
}

// TagDir holds a tag.
func TagDir(repo, tag string) string { return Repositories + "/" + repo + "/_manifests/tags/" + tag }

// HistoryDir records that a tag once named a manifest.
func HistoryDir(repo, tag, digest string) string {
	return TagDir(repo, tag) + "/index/" + split(digest)
}

func split(digest string) string { return strings.Replace(digest, ":", "/", 1) }

// Disk reads and writes a root as the registry would.
type Disk string

func (d Disk) PutBlob(repo string, blob Content) error { return direct{d}.PutBlob(repo, blob) }

func (d Disk) PutManifest(repo, reference string, m Content) error {
	return direct{d}.PutManifest(repo, reference, m)
}

func (d Disk) GetBlob(repo, digest string) ([]byte, error) { return direct{d}.GetBlob(repo, digest) }

func (d Disk) GetManifest(repo, reference string) ([]byte, error) {
	return direct{d}.GetManifest(repo, reference)
}

func (d Disk) Catalog() (names []string, err error) {
	err = fs.WalkDir(os.DirFS(filepath.Join(string(d), Repositories)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasPrefix(entry.Name(), "_") {
			return err
		}
		if entry.Name() == "_manifests" {
			names = append(names, filepath.Dir(path))
		}
		return fs.SkipDir
	})
	return names, err
}

func (d Disk) get(name string) ([]byte, error) { return os.ReadFile(filepath.Join(string(d), name)) }

func (d Disk) put(name string, content []byte) error {
	return write(filepath.Join(string(d), name), content)
}

//nolint:gosec // the registry's own modes
func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
