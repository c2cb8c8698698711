package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// fault describes the first file that prevents an image from being pulled.
type fault struct {
	path, problem string
	kind          faultKind
}

// faultKind decides a fault's remedy.
type faultKind int

const (
	// unreadable is a file that may be sound, so it must not be deleted.
	unreadable faultKind = iota
	missing
	// damaged is a file whose content is known to be wrong.
	damaged
	// misdescribed is a sound blob, of which a manifest gives another size.
	misdescribed
)

func faultAt(path string, err error) *fault {
	f := &fault{path: path, problem: layout.WithoutPath(err).Error()}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.problem, f.kind = "the file is missing", missing
	case errors.Is(err, manifest.ErrCorrupt), errors.Is(err, layout.ErrBadLink), errors.Is(err, layout.ErrNotRegular):
		f.kind = damaged
	}
	return f
}

func wrongLink(dir string) *fault {
	return &fault{dir + "/" + layout.Link, "the link leads to another blob", damaged}
}

func sizeFault(data string, size, described int64) fault {
	return fault{data, fmt.Sprintf("the blob has %d bytes, but the manifest says %d", size, described), misdescribed}
}

// verifier follows the files that a pull would read. It uses neither the edges of the collector's graph nor its cache of
// manifests, so that it can catch the collector's mistakes.
type verifier struct {
	store store.Reader
	deep  bool
	// doubted has as its keys the paths of blobs and links whose content is hashed even if the check is not deep.
	doubted map[string]bool
	warn    func(path, message string)
	// hashed holds a func() *fault for each blob, so that a layer that images share is hashed only once.
	hashed sync.Map
}

func (v *verifier) doubts(path string) bool {
	_, doubted := v.doubted[path]
	return doubted
}

// pull verifies one image.
type pull struct {
	*verifier
	// files has the links and the sizes of blobs. Manifests are always read from the store.
	files store.Survey
	repo  layout.Repository
	seen  map[layout.Digest]bool
}

func (v *verifier) pull(files store.Survey, repo layout.Repository) pull {
	return pull{v, files, repo, map[layout.Digest]bool{}}
}

func (p pull) tag(ctx context.Context, name string) *fault {
	d, err := store.ReadLink(ctx, p.store, p.repo.Current(name))
	if err != nil {
		return faultAt(p.repo.Current(name)+"/"+layout.Link, err)
	}
	return p.manifest(ctx, d)
}

func (p pull) manifest(ctx context.Context, d layout.Digest) *fault {
	if p.seen[d] {
		return nil
	}
	p.seen[d] = true
	target, err := p.files.ReadLink(ctx, p.repo.Revision(d), d)
	if err != nil {
		return faultAt(p.repo.Revision(d)+"/"+layout.Link, err)
	}
	if d.Algorithm() == target.Algorithm() && d != target {
		return wrongLink(p.repo.Revision(d))
	}
	return p.content(ctx, target)
}

// beyondLimits reports whether a manifest that could not be parsed may still be sound.
func beyondLimits(err error) bool {
	return errors.Is(err, manifest.ErrUnknownKind) || errors.Is(err, layout.ErrTooLarge) ||
		errors.Is(err, manifest.ErrTooDeep) || errors.Is(err, manifest.ErrTooMany)
}

func (p pull) content(ctx context.Context, d layout.Digest) *fault {
	data := layout.BlobData(d)
	m, err := manifest.Read(ctx, p.store, d)
	if beyondLimits(err) {
		p.warn(data, err.Error()+"; some of the blobs that it refers to may not have been checked")
	} else if err != nil {
		return faultAt(data, err)
	}
	for _, blob := range m.Blobs {
		if f := p.blob(ctx, blob); f != nil && !blob.External {
			return f
		}
	}
	for _, child := range m.Children {
		f := p.manifest(ctx, child.Digest)
		if f == nil || child.External {
			continue
		}
		// A child that is not linked as a manifest may be a blob, as in BuildKit's caches.
		if p.store.Lookup(ctx, p.repo.Revision(child.Digest)+"/"+layout.Link) == nil || p.blob(ctx, child) != nil {
			return f
		}
	}
	return nil
}

func (p pull) blob(ctx context.Context, blob manifest.Reference) *fault {
	target, err := p.files.ReadLink(ctx, p.repo.Layer(blob.Digest), blob.Digest)
	if err != nil {
		return faultAt(p.repo.Layer(blob.Digest)+"/"+layout.Link, err)
	}
	data := layout.BlobData(target)
	size, err := p.files.BlobSize(ctx, target)
	switch {
	case err != nil:
		return faultAt(data, err)
	case blob.Digest.Algorithm() == target.Algorithm() && blob.Digest != target:
		return wrongLink(p.repo.Layer(blob.Digest))
	case blob.Size > 0 && size != blob.Size:
		// The registry does not check a manifest's sizes, so only the hash shows which of the two is wrong.
		f := new(sizeFault(data, size, blob.Size))
		if wrong := p.hashOnce(ctx, target, target); wrong != nil {
			f.kind = wrong.kind
		}
		return f
	case !p.deep && !p.doubts(data) && !p.doubts(p.repo.Layer(blob.Digest)+"/"+layout.Link):
		return nil
	}
	return p.hashOnce(ctx, target, blob.Digest)
}

// hashOnce compares the blob that is stored under one digest with another, which may be of a different algorithm.
func (v *verifier) hashOnce(ctx context.Context, stored, d layout.Digest) *fault {
	hash := sync.OnceValue(func() *fault { return v.hash(ctx, layout.BlobData(stored), d) })
	first, _ := v.hashed.LoadOrStore([2]layout.Digest{d, stored}, hash)
	hash, _ = first.(func() *fault)
	return hash()
}

func (v *verifier) hash(ctx context.Context, data string, d layout.Digest) *fault {
	if err := store.Verify(ctx, v.store, data, d, io.Discard); err != nil {
		return faultAt(data, err)
	}
	return nil
}
