package storetest

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// These are the store's two main directories, relative to the root.
const (
	Blobs        = "docker/registry/v2/blobs"
	Repositories = "docker/registry/v2/repositories"
)

// Backend is a registry as a client sees it. A reference is a tag or a digest.
type Backend interface {
	PutBlob(repo string, blob Content) error
	PutManifest(repo, reference string, manifest Content) error
	GetBlob(repo, digest string) ([]byte, error)
	GetManifest(repo, reference string) ([]byte, error)
	Catalog() ([]string, error)
}

// Store is a registry's root, and a way to push and pull there.
type Store struct {
	Backend
	T    testing.TB
	Root string
}

// New is an empty store with no registry: pushes and pulls go straight to the disk.
func New(t testing.TB) *Store { return At(t, t.TempDir()) }

// At is New in a given directory.
func At(t testing.TB, root string) *Store { return &Store{Backend: Disk(root), T: t, Root: root} }

// Push stores an image from the bottom up. Without a tag it is pushed by its digest.
func (s *Store) Push(repo, tag string, c Content) Content {
	s.T.Helper()
	require.NoError(s.T, Push(s.Backend, repo, tag, c))
	return c
}

// Push is Store.Push for a goroutine that may not end the test.
func Push(b Backend, repo, tag string, c Content) error {
	for _, blob := range c.Blobs {
		if err := b.PutBlob(repo, blob); err != nil {
			return err
		}
	}
	for _, child := range c.Children {
		if err := Push(b, repo, "", child); err != nil {
			return err
		}
	}
	return b.PutManifest(repo, cmp.Or(tag, c.Digest), c)
}

// Pull fetches all of an image, and compares it with c. Without a tag it is pulled by its digest.
func Pull(b Backend, repo, tag string, c Content) error {
	reference := cmp.Or(tag, c.Digest)
	if body, err := b.GetManifest(repo, reference); err != nil {
		return err
	} else if !bytes.Equal(body, c.Body) {
		return fmt.Errorf("%s %s is not %s", repo, reference, c.Digest)
	}
	for _, blob := range c.Blobs {
		if body, err := b.GetBlob(repo, blob.Digest); err != nil {
			return err
		} else if !bytes.Equal(body, blob.Body) {
			return fmt.Errorf("blob %s in %s has other content", blob.Digest, repo)
		}
	}
	for _, child := range c.Children {
		if err := Pull(b, repo, "", child); err != nil {
			return err
		}
	}
	return nil
}

// Pulls requires that an image is whole.
func (s *Store) Pulls(repo, tag string, c Content) {
	s.T.Helper()
	require.NoError(s.T, Pull(s.Backend, repo, tag, c))
}

// Lacks requires that a repository does not serve a tag or digest.
func (s *Store) Lacks(repo, reference string) {
	s.T.Helper()
	_, err := s.GetManifest(repo, reference)
	require.ErrorIs(s.T, err, fs.ErrNotExist, "%s %s", repo, reference)
}

// Freed requires that no data is left of these images.
func (s *Store) Freed(images ...Content) {
	s.T.Helper()
	for _, image := range images {
		for _, c := range image.All() {
			require.NoDirExists(s.T, s.Path(BlobDir(c.Digest)))
		}
	}
}

// Path makes a name absolute.
func (s *Store) Path(name string) string { return filepath.Join(s.Root, name) }

// Write makes a file and its parents.
func (s *Store) Write(name, content string) {
	s.T.Helper()
	require.NoError(s.T, write(s.Path(name), []byte(content)))
}

// Remove deletes a file or tree that must be there.
func (s *Store) Remove(name string) {
	s.T.Helper()
	_, err := os.Lstat(s.Path(name))
	require.NoError(s.T, err)
	require.NoError(s.T, os.RemoveAll(s.Path(name)))
}

// Age sets every mtime in the store to the given time ago.
func (s *Store) Age(age time.Duration) { s.AgeTree("", age) }

// AgeTree is Age for one file or directory.
func (s *Store) AgeTree(name string, age time.Duration) {
	s.T.Helper()
	then := time.Now().Add(-age)
	require.NoError(s.T, filepath.WalkDir(s.Path(name), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		return os.Chtimes(path, then, then)
	}))
}

// Snapshot describes every file and directory under name, with its mtime.
func (s *Store) Snapshot(name string) map[string]string {
	s.T.Helper()
	files := map[string]string{}
	require.NoError(s.T, filepath.Walk(s.Path(name), func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			files[strings.TrimPrefix(path, s.Root+"/")] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return err
	}))
	return files
}

// DataBytes adds up the data of all blobs and uploads.
func (s *Store) DataBytes() (total int64) {
	s.T.Helper()
	require.NoError(s.T, filepath.Walk(s.Root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() == "data" && info.Mode().IsRegular() {
			total += info.Size()
		}
		return err
	}))
	return total
}
