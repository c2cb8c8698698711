package objectstore

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

const (
	// residentPacks is how many packs a scan keeps in memory.
	residentPacks = 24
	// freshBudget limits the compressed bytes that one run adds to the cache, because they wait in memory until the plan says
	// which manifests stay. Later runs add the rest.
	freshBudget = 32 << 20
)

// manifestCache lets a scan read many manifests with one request. It only ever answers for a blob that the listing shows,
// with bytes that have the blob's digest. Whatever is wrong with it therefore only makes the scan read the blob itself.
type manifestCache struct {
	bucket *client
	// listed returns the blob of a digest, or nil if the listing did not show its data.
	listed func(layout.Digest) *graph.Node
	// writes is set if the run may update the cache.
	writes bool

	// stored are the packs in the bucket, in order. strays are the other objects beside them.
	stored []*pack
	strays []string
	// unlisted says why the packs are not known.
	unlisted error

	// mu guards the rest, and the fields of all packs.
	mu sync.Mutex
	// resident has the packs that are in memory, and ends with the one that was used last.
	resident []*pack
	// fresh are the packs that this run has made of the manifests that the cache lacked.
	fresh      []*pack
	freshBytes int
	// lingering has the packs that should have been deleted and were not, each with the reason.
	lingering []api.Warning
}

// pack is a run of manifests, in the bucket or in memory.
type pack struct {
	// first is the lowest key.
	first string
	// packed is the content of a fresh pack.
	packed []byte
	// loaded is nil unless the pack is resident.
	loaded *loadedPack
	// blobs are the listed blobs of the manifests. They are only recorded if the run writes.
	blobs []*graph.Node
	// outdated is set if the pack must be written again or deleted.
	outdated bool
}

// loadedPack has a pack's manifests by their keys, once ready is closed.
type loadedPack struct {
	ready chan struct{}
	byKey map[string]cachedManifest
}

// open lists the packs. It never fails, because a scan needs no cache.
func (c *manifestCache) open(ctx context.Context) error {
	listing, err := c.bucket.listDir(ctx, cacheDir)
	c.unlisted = err
	for _, o := range listing.objects {
		if first, ok := strings.CutPrefix(o.name, packPrefix); ok {
			c.stored = append(c.stored, &pack{first: first})
		} else {
			c.strays = append(c.strays, o.name)
		}
	}
	slices.SortFunc(c.stored, byFirstKey)
	return nil
}

func byFirstKey(a, b *pack) int { return cmp.Compare(a.first, b.first) }

// packOf returns the stored pack in which a key belongs, or nil if there are no packs.
func (c *manifestCache) packOf(key string) *pack {
	if len(c.stored) == 0 {
		return nil
	}
	next := sort.Search(len(c.stored), func(i int) bool { return c.stored[i].first > key })
	return c.stored[max(next-1, 0)]
}

// lookup returns the manifest of a key. A blob that was written again since then may be damaged, and has to be read.
func (c *manifestCache) lookup(ctx context.Context, key string, blob *graph.Node) (content []byte, found bool) {
	p := c.packOf(key)
	if p == nil {
		return nil, false
	}
	loaded, isNew := c.use(p)
	if isNew {
		loaded.byKey = c.index(ctx, p)
		close(loaded.ready)
	}
	<-loaded.ready
	m, found := loaded.byKey[key]
	return m.content, found && m.modified == blob.Used && int64(len(m.content)) == blob.Size()
}

// use makes a pack resident. If it was not, the caller must load it.
func (c *manifestCache) use(p *pack) (loaded *loadedPack, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isNew = p.loaded == nil
	if isNew {
		p.loaded = &loadedPack{ready: make(chan struct{})}
	}
	c.resident = append(slices.DeleteFunc(c.resident, func(other *pack) bool { return other == p }), p)
	if len(c.resident) > residentPacks {
		c.resident[0].loaded, c.resident = nil, c.resident[1:]
	}
	return p.loaded, isNew
}

func (c *manifestCache) index(ctx context.Context, p *pack) map[string]cachedManifest {
	manifests, sound := c.read(ctx, p)
	byKey := make(map[string]cachedManifest, len(manifests))
	for _, m := range manifests {
		byKey[m.key] = m
	}
	if c.writes {
		blobs := c.blobsOf(manifests)
		c.mu.Lock()
		defer c.mu.Unlock()
		p.blobs, p.outdated = blobs, p.outdated || !sound || len(blobs) < len(manifests)
	}
	return byKey
}

// read returns the manifests that belong in a stored pack, and whether it holds nothing else. A run that was killed while
// it divided a pack leaves some manifests in two.
func (c *manifestCache) read(ctx context.Context, p *pack) (manifests []cachedManifest, sound bool) {
	packed, err := c.bucket.ReadFile(ctx, packPrefix+p.first, largestPack)
	if err == nil {
		manifests, err = decodePack(packed)
	}
	all := len(manifests)
	manifests = slices.DeleteFunc(manifests, func(m cachedManifest) bool { return c.packOf(m.key) != p })
	return manifests, err == nil && len(manifests) == all
}

func (c *manifestCache) blobsOf(manifests []cachedManifest) []*graph.Node {
	blobs := make([]*graph.Node, 0, len(manifests))
	for _, m := range manifests {
		if blob := c.listed(m.digest()); blob != nil {
			blobs = append(blobs, blob)
		}
	}
	return blobs
}

// hasRoom reports whether the run is to remember more manifests.
func (c *manifestCache) hasRoom() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes && c.freshBytes < freshBudget
}

// remember keeps manifests that were read from their blobs until the cache is updated.
func (c *manifestCache) remember(manifests []cachedManifest) {
	if len(manifests) == 0 {
		return
	}
	p := &pack{first: manifests[0].key, packed: encodePack(manifests), blobs: c.blobsOf(manifests), outdated: true}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range manifests {
		p.first = min(p.first, m.key)
		if stored := c.packOf(m.key); stored != nil {
			stored.outdated = true
		}
	}
	c.fresh, c.freshBytes = append(c.fresh, p), c.freshBytes+len(p.packed)
}

// release frees the resident packs, once the scan has ended.
func (c *manifestCache) release() {
	for _, p := range c.resident {
		p.loaded = nil
	}
	c.resident = nil
}
