package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// fault is the first file that keeps an image from being pulled.
type fault struct{ path, problem string }

func faultAt(path string, err error) *fault {
	if errors.Is(err, fs.ErrNotExist) {
		return &fault{path, "the file is missing"}
	}
	return &fault{path, withoutPath(err).Error()}
}

// verifier follows a pull through the files. It shares no conclusions with the collector's scan.
type verifier struct {
	root layout.Root
	deep bool
	warn func(path, message string)
	// hashed holds a func() *fault for each blob, so that a shared layer is read once.
	hashed sync.Map
}

// pull is one image's verification.
type pull struct {
	*verifier
	repo layout.Repository
	seen map[layout.Digest]bool
}

func (v *verifier) image(ctx context.Context, repo layout.Repository, d layout.Digest) *fault {
	return pull{v, repo, map[layout.Digest]bool{}}.manifest(ctx, d)
}

func (p pull) manifest(ctx context.Context, d layout.Digest) *fault {
	if p.seen[d] {
		return nil
	}
	p.seen[d] = true
	target, err := p.root.ReadLink(p.repo.Revision(d))
	if err != nil {
		return faultAt(p.repo.Revision(d)+"/"+layout.Link, err)
	}
	return p.content(ctx, target)
}

func (p pull) content(ctx context.Context, d layout.Digest) *fault {
	data := layout.Blob(d) + "/" + layout.Data
	m, err := manifest.Read(p.root, d)
	if errors.Is(err, manifest.ErrUnknownKind) || errors.Is(err, layout.ErrTooLarge) ||
		errors.Is(err, manifest.ErrTooDeep) || errors.Is(err, manifest.ErrTooMany) {
		p.warn(data, err.Error()+"; what it refers to may not all be checked")
	} else if err != nil {
		return faultAt(data, err)
	}
	for _, blob := range m.Blobs {
		if f := p.blob(ctx, blob); f != nil && !blob.External {
			return f
		}
	}
	for _, child := range m.Children {
		// An index may list blobs, as BuildKit's caches do.
		if f := p.manifest(ctx, child.Digest); f != nil && !child.External && (p.isRevision(child.Digest) || p.blob(ctx, child) != nil) {
			return f
		}
	}
	return nil
}

func (p pull) isRevision(d layout.Digest) bool {
	_, err := os.Lstat(p.root.Path(p.repo.Revision(d) + "/" + layout.Link))
	return err == nil
}

func (p pull) blob(ctx context.Context, blob manifest.Reference) *fault {
	target, err := p.root.ReadLink(p.repo.Layer(blob.Digest))
	if err != nil {
		return faultAt(p.repo.Layer(blob.Digest)+"/"+layout.Link, err)
	}
	data := layout.Blob(target) + "/" + layout.Data
	switch info, err := os.Stat(p.root.Path(data)); {
	case err != nil:
		return faultAt(data, err)
	case !info.Mode().IsRegular():
		return faultAt(data, layout.ErrNotRegular)
	case blob.Size > 0 && info.Size() != blob.Size:
		return &fault{data, fmt.Sprintf("it has %d bytes, and the manifest says %d", info.Size(), blob.Size)}
	case blob.Digest.Algorithm() == target.Algorithm() && blob.Digest != target:
		return &fault{p.repo.Layer(blob.Digest) + "/" + layout.Link, "the link leads to another blob"}
	case !p.deep:
		return nil
	}
	once, _ := p.hashed.LoadOrStore([2]layout.Digest{blob.Digest, target}, sync.OnceValue(func() *fault { return p.hash(ctx, data, blob.Digest) }))
	hash, _ := once.(func() *fault)
	return hash()
}

func (v *verifier) hash(ctx context.Context, data string, d layout.Digest) *fault {
	file, err := os.OpenFile(v.root.Path(data), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return faultAt(data, err)
	}
	defer func() { _ = file.Close() }()
	h := d.NewHash()
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(h, file, 16<<20)
	}
	switch {
	case !errors.Is(err, io.EOF):
		return faultAt(data, errors.Join(err, ctx.Err()))
	case !d.Matches(h):
		return faultAt(data, manifest.ErrCorrupt)
	}
	return nil
}
