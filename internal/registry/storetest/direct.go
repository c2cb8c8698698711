package storetest

import (
	"errors"
	"io/fs"
	"strings"
)

// files are those of a root, on a disk or in a bucket.
type files interface {
	get(name string) ([]byte, error)
	put(name string, content []byte) error
}

// direct pushes and pulls without a registry, by reading and writing the files that the registry would.
type direct struct{ files }

func (d direct) PutBlob(repo string, blob Content) error {
	return errors.Join(d.put(BlobDir(blob.Digest)+"/data", blob.Body), d.link(LayerDir(repo, blob.Digest), blob))
}

func (d direct) PutManifest(repo, reference string, m Content) error {
	err := errors.Join(d.put(BlobDir(m.Digest)+"/data", m.Body), d.link(RevisionDir(repo, m.Digest), m))
	if reference == m.Digest {
		return err
	}
	return errors.Join(err, d.link(HistoryDir(repo, reference, m.Digest), m), d.link(TagDir(repo, reference)+"/current", m))
}

func (d direct) GetBlob(repo, digest string) ([]byte, error) { return d.follow(LayerDir(repo, digest)) }

func (d direct) GetManifest(repo, reference string) ([]byte, error) {
	if !strings.Contains(reference, ":") {
		digest, err := d.get(TagDir(repo, reference) + "/current/link")
		if err != nil {
			return nil, err
		}
		reference = string(digest)
	}
	return d.follow(RevisionDir(repo, reference))
}

func (d direct) follow(dir string) ([]byte, error) {
	digest, err := d.get(dir + "/link")
	if err != nil || len(digest) == 0 {
		return nil, errors.Join(err, fs.ErrNotExist)
	}
	return d.get(BlobDir(string(digest)) + "/data")
}

func (d direct) link(dir string, c Content) error { return d.put(dir+"/link", []byte(c.Digest)) }
