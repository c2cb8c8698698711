package filesystem

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
)

var (
	errSymlink = errors.New("this is a symbolic link, which the registry did not write")
	errPinned  = errors.New("a symbolic link points here")
)

func (s *scanner) readBlobs(ctx context.Context) error {
	s.Begin("reading blobs", 0)
	s.warnAboveStore()
	blobs, err := openRoot(s.root, layout.Blobs)
	if vanished(err) {
		return nil
	} else if err != nil {
		return api.Refused("cannot read %s: %v", s.root.Path(layout.Blobs), err)
	}
	defer blobs.close()
	found := &forecast{observer: s}
	for _, algorithm := range blobs.entries {
		if !layout.IsAlgorithm(algorithm) {
			s.Foreign(blobs.path + "/" + algorithm)
			continue
		}
		shards, ok := s.openAmongBlobs(blobs, algorithm)
		if !ok {
			continue
		}
		found.addParts(len(shards.entries))
		parallel.Each(ctx, len(shards.entries), readers, func(i int) {
			s.readShard(shards, algorithm, shards.entries[i], found)
		})
		shards.close()
	}
	s.Graph.IndexBlobs()
	return ctx.Err()
}

// warnAboveStore warns of foreign files under docker/ but outside the blobs and repositories. It ignores the root
// itself, which other programs may share.
func (s *scanner) warnAboveStore() {
	known := []string{path.Dir(layout.Tree), layout.Tree, layout.Blobs, layout.Repositories}
	for level := layout.Tree; level != "."; level = path.Dir(level) {
		for _, name := range entriesOf(s.root, level) {
			if !slices.Contains(known, level+"/"+name) {
				s.Foreign(level + "/" + name)
			}
		}
	}
}

// openAmongBlobs opens a directory below blobs/. A failure is only a warning, because a blob that the scan does not see
// is not removed.
func (s *scanner) openAmongBlobs(parent dir, name string) (dir, bool) {
	d, err := parent.open(name)
	switch {
	case err == nil, vanished(err):
	case notDirectory(err):
		s.Foreign(d.path)
	default:
		s.Warn(d.path, err.Error()+"; this directory cannot be read, so it is left alone")
	}
	return d, err == nil
}

func (s *scanner) readShard(shards dir, algorithm, name string, found *forecast) {
	if !layout.IsShard(name) {
		s.Foreign(shards.path + "/" + name)
		return
	}
	shard, ok := s.openAmongBlobs(shards, name)
	if !ok {
		return
	}
	defer shard.close()
	found.add(1, len(shard.entries))
	for _, sum := range shard.entries {
		s.Advance(0)
		digest, ok := layout.ParseDigest(algorithm + ":" + sum)
		if !ok || !strings.HasPrefix(sum, name) {
			s.Foreign(shard.path + "/" + sum)
			continue
		}
		d, ok := s.openAmongBlobs(shard, sum)
		if ok {
			s.readBlob(d, digest)
			d.close()
		}
	}
}

func (s *scanner) readBlob(d dir, digest layout.Digest) {
	n := s.Graph.NewBlob(digest)
	n.State = graph.Present
	written := readTemporaries(n, d, layout.Data, s.Foreign)
	used, dirErr := d.mtime()
	data, err := d.stat(layout.Data)
	n.Used = max(used, data.Mtim.Nano(), written)
	switch {
	case d.linked || data.Mode&unix.S_IFMT == unix.S_IFLNK:
		s.pin(d.path + "/" + layout.Data)
		s.Doubt(n, d.path, errSymlink, "the blob is kept")
	case vanished(err):
		n.State = graph.Hollow
	case err != nil || dirErr != nil:
		s.Doubt(n, d.path+"/"+layout.Data, errors.Join(dirErr, err), "the blob is kept")
	case !isRegular(&data):
		s.Doubt(n, d.path+"/"+layout.Data, layout.ErrNotRegular, "the blob is kept")
	default:
		n.SetSize(data.Size)
	}
}

func (s *scanner) pinBlob(target string) {
	dir := strings.TrimSuffix(target, "/"+layout.Data)
	algorithm := path.Base(path.Dir(path.Dir(dir)))
	n := s.Graph.Blob(layout.Digest(algorithm + ":" + path.Base(dir)))
	if n != nil {
		s.Doubt(n, n.Dir(), errPinned, "the blob is kept")
	}
}
