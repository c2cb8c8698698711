package objectstore

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

const (
	// fewQuestions are cheaper to ask by name than to answer from a listing.
	fewQuestions = 16
	// keysPerQuestion is about how many listed keys cost a server as much as one request by name. A listing is given up once
	// it has cost as much as it could save.
	keysPerQuestion = 10
	// partsPrefix follows a repository's directory in the names of its links, but not in those of the repositories below it.
	partsPrefix = "/_"
)

// fingerprint stands for a name or an ETag, in a tenth of the memory.
type fingerprint [16]byte

func fingerprintOf(text string) fingerprint {
	sum := sha256.Sum256([]byte(text))
	return fingerprint(sum[:])
}

// survey knows the objects that its listings showed, and asks by name for the rest.
type survey struct {
	bucket *client
	byName store.ByName

	mu sync.RWMutex
	// sizes has each blob's size by the name of its data, and etags each link's ETag by its directory.
	sizes map[fingerprint]int64
	etags map[fingerprint]fingerprint
	// complete holds the repositories of which every link was listed.
	complete map[layout.Repository]bool
}

func (*client) Parallelism() int { return connections }

// Survey ignores a listing that fails. The questions are then asked by name, and report any error that lasts.
func (s *Store) Survey(ctx context.Context, questions store.Questions, observer graph.Observer) store.Survey {
	v := &survey{
		bucket: &s.client, byName: store.ByName{Reader: s},
		sizes: map[fingerprint]int64{}, etags: map[fingerprint]fingerprint{}, complete: map[layout.Repository]bool{},
	}
	observer.Begin("listing keys", 0)
	var blobs sync.WaitGroup
	blobs.Go(func() { v.list(ctx, v.blobPrefixes(questions.Blobs), questions.Blobs, observer) })
	repos := slices.Collect(maps.Keys(questions.Links))
	parallel.Each(ctx, len(repos), connections, func(i int) {
		if v.list(ctx, []string{string(repos[i]) + partsPrefix}, questions.Links[repos[i]], observer) && s.listsCompletely() {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.complete[repos[i]] = true
		}
	})
	blobs.Wait()
	return v
}

// blobPrefixes divides the blobs if that many pages are worth listing, and listRanges cannot do it.
func (v *survey) blobPrefixes(questions int) (prefixes []string) {
	const digits, all = "0123456789abcdef", layout.Blobs + "/" + layout.Canonical + "/"
	if v.bucket.listsCompletely() || questions*keysPerQuestion < len(digits)*pageSize {
		return []string{all}
	}
	for _, digit := range digits {
		prefixes = append(prefixes, all+string(digit))
	}
	return prefixes
}

// list notes the objects whose names begin with one of the prefixes, and reports whether it reached the end of them all.
func (v *survey) list(ctx context.Context, prefixes []string, questions int, observer graph.Observer) bool {
	if questions < fewQuestions {
		return false
	}
	var listed atomic.Int64
	visit := func(objects []object, more bool) error {
		v.note(objects)
		observer.Add(len(objects))
		if listed.Add(int64(len(objects))) > int64(questions)*keysPerQuestion && more {
			return errEnough
		}
		return nil
	}
	err := parallel.Try(ctx, len(prefixes), len(prefixes), func(i int) error {
		if v.bucket.listsCompletely() {
			return v.bucket.listRanges(ctx, prefixes[i], func(objects []object, open []keyRange) error {
				return visit(objects, len(open) > 0)
			})
		}
		return v.bucket.listPages(ctx, prefixes[i], false, func(p page) error { return visit(p.objects, p.more) })
	})
	return err == nil
}

func (v *survey) note(objects []object) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, o := range objects {
		if dir, isLink := strings.CutSuffix(o.name, "/"+layout.Link); isLink {
			v.etags[fingerprintOf(dir)] = fingerprintOf(o.etag)
		} else {
			v.sizes[fingerprintOf(o.name)] = o.size
		}
	}
}

func (v *survey) BlobSize(ctx context.Context, d layout.Digest) (int64, error) {
	name := fingerprintOf(layout.BlobData(d))
	v.mu.RLock()
	size, listed := v.sizes[name]
	v.mu.RUnlock()
	if listed {
		return size, nil
	}
	return v.byName.BlobSize(ctx, d)
}

func (v *survey) ReadLink(ctx context.Context, dir string, likely layout.Digest) (layout.Digest, error) {
	name, sound := fingerprintOf(dir), fingerprintOf(etagOf(string(likely)))
	repo, _, _ := strings.Cut(dir, partsPrefix)
	v.mu.RLock()
	etag, listed := v.etags[name]
	complete := v.complete[layout.Repository(repo)]
	v.mu.RUnlock()
	switch {
	case listed && etag == sound:
		return likely, nil
	case !listed && complete:
		return "", fs.ErrNotExist
	}
	target, err := v.byName.ReadLink(ctx, dir, likely)
	if target == likely { // Where ETags say nothing, as under KMS, a layer that many images share is still read only once.
		v.mu.Lock()
		defer v.mu.Unlock()
		v.etags[name] = sound
	}
	return target, err
}
