package storetest

import (
	"errors"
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

// PutBlob implements Backend.
func (d Disk) PutBlob(repo string, blob Content) error {
	return errors.Join(d.put(BlobDir(blob.Digest)+"/data", blob.Body), d.link(LayerDir(repo, blob.Digest), blob))
}

// PutManifest implements Backend.
func (d Disk) PutManifest(repo, reference string, m Content) error {
	err := errors.Join(d.put(BlobDir(m.Digest)+"/data", m.Body), d.link(RevisionDir(repo, m.Digest), m))
	if reference == m.Digest {
		return err
	}
	return errors.Join(err, d.link(HistoryDir(repo, reference, m.Digest), m), d.link(TagDir(repo, reference)+"/current", m))
}

// GetBlob implements Backend.
func (d Disk) GetBlob(repo, digest string) ([]byte, error) { return d.follow(LayerDir(repo, digest)) }

// GetManifest implements Backend.
func (d Disk) GetManifest(repo, reference string) ([]byte, error) {
	if !strings.Contains(reference, ":") {
		digest, err := d.get(TagDir(repo, reference) + "/current/link")
		if err != nil {
			return nil, err
		}
		reference = string(digest)
	}
	return d.follow(RevisionDir(repo, reference))
}

// Catalog implements Backend.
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

func (d Disk) follow(dir string) ([]byte, error) {
	digest, err := d.get(dir + "/link")
	if err != nil || len(digest) == 0 {
		return nil, errors.Join(err, fs.ErrNotExist)
	}
	return d.get(BlobDir(string(digest)) + "/data")
}

func (d Disk) link(dir string, c Content) error { return d.put(dir+"/link", []byte(c.Digest)) }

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
