package graph

import (
	"context"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

func digestOf(parts ...any) layout.Digest { return layout.DigestOf(fmt.Append(nil, parts...)) }

func TestEachDigestHasOneBlobInWhateverOrderNodesArrive(t *testing.T) {
	long := layout.Digest("sha512:" + strings.Repeat("ab", 64))
	// The last two must not be mistaken for the empty digest, and for the digest whose text they hash.
	digests := []layout.Digest{long, layout.Digest("sha256:" + strings.Repeat("0", 64)), layout.DigestOf([]byte(long))}
	for i := range 5 * chunkSize {
		digests = append(digests, digestOf(i))
	}
	g := New(time.Now())
	repo, links := g.NewRepository(layout.Named("app"), "app"), make([]*Node, len(digests))
	var scanners sync.WaitGroup
	scanners.Go(func() {
		for i, d := range digests {
			g.NewBlob(d).SetSize(int64(i))
		}
	})
	scanners.Go(func() {
		for i, d := range slices.Backward(digests) {
			links[i] = repo.NewLink(Layer, d)
		}
	})
	scanners.Wait()
	dangling := repo.NewLink(Layer, digestOf("missing"))
	g.IndexBlobs()

	for i, d := range digests {
		require.Equal(t, d, links[i].Digest())
		require.EqualValues(t, i, g.Blob(d).Size())
		require.Same(t, g.Blob(d), links[i].Needs()[0])
	}
	var names []layout.Digest
	for _, blob := range g.Blobs {
		names = append(names, blob.Digest())
	}
	require.Equal(t, slices.Sorted(slices.Values(digests)), names)
	require.Empty(t, dangling.Needs())
	for _, d := range []layout.Digest{dangling.Digest(), "", "sha256:" + layout.Digest(strings.ToUpper(digestOf(0).Hex()))} {
		require.Nil(t, g.Blob(d))
	}
}

// files is a store of manifests.
type files map[string][]byte

func (f files) ReadFile(_ context.Context, name string, _ int64) ([]byte, error) {
	content, ok := f[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return content, nil
}

// push links a manifest and its blobs. The format has a verb for each of them, and then for each of the children.
func (f files) push(g *Graph, repo *Repository, format string, blobs []layout.Digest, children ...layout.Digest) *Node {
	var arguments []any
	for _, d := range slices.Concat(blobs, children) {
		arguments = append(arguments, d)
	}
	content := fmt.Appendf(nil, format, arguments...)
	d := layout.DigestOf(content)
	f[layout.BlobData(d)], g.NewBlob(d).State = content, Present
	for _, blob := range blobs {
		g.NewBlob(blob).State = Present
		repo.Layers = append(repo.Layers, repo.NewLink(Layer, blob))
	}
	n := repo.NewLink(Revision, d)
	repo.Revisions = append(repo.Revisions, n)
	return n
}

const (
	imageText = `{"schemaVersion":2,"config":{"digest":%q},"layers":[{"digest":%q},{"digest":%q}]}`
	indexText = `{"schemaVersion":2,"manifests":[{"digest":%q},{"digest":%q}]}`
)

func imageBlobs(name string) []layout.Digest {
	return []layout.Digest{digestOf(name, "config"), digestOf(name, 1), digestOf(name, 2)}
}

func TestAManifestKnowsItsConfigurationOnlyIfTheStoreHasIt(t *testing.T) {
	b, source := &Builder{Graph: New(time.Now()), ManifestsPerReader: 64}, files{}
	g := b.Graph
	repo := g.NewRepository(layout.Named("app"), "app")
	first, second := source.push(g, repo, imageText, imageBlobs("first")), source.push(g, repo, imageText, imageBlobs("second"))
	index := source.push(g, repo, indexText, nil, second.Digest(), first.Digest())
	lacking := source.push(g, repo, imageText, nil, digestOf("lost"), digestOf("first", 1), digestOf("first", 2))
	b.Connect(t.Context(), repo, source)
	require.Equal(t, digestOf("first", "config"), first.Config())
	require.Equal(t, digestOf("second", "config"), index.Config())
	require.Empty(t, lacking.Config())
}

func liveBytes() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// Ten million keys are 526,000 tags that were pushed twice. Their graph must leave room in a gigabyte for the plan and
// for Go's garbage collector.
func TestAGraphTakesLessThan1450BytesForEachTagThatWasPushedTwice(t *testing.T) {
	const repositories, tags = 400, 25
	before := liveBytes()
	b := &Builder{Graph: New(time.Now()), ManifestsPerReader: 64}
	g := b.Graph
	for r := range repositories {
		name, source := fmt.Sprint("team/app-", r), files{}
		repo := g.NewRepository(layout.Named(name), name)
		for i := range tags {
			tag := repo.NewTag(fmt.Sprint("v", i))
			old := source.push(g, repo, imageText, imageBlobs(name+":"+tag.Name()+" old")).Digest()
			tag.SetLink(source.push(g, repo, imageText, imageBlobs(name+":"+tag.Name()+" new")).Digest())
			tag.SetHistory([]layout.Digest{old, tag.Link()})
			repo.Tags = append(repo.Tags, tag)
		}
		b.Connect(t.Context(), repo, source)
		g.Repositories = append(g.Repositories, repo)
	}
	g.IndexBlobs()
	b.Finish()
	perTag := (liveBytes() - before) / (repositories * tags)
	require.Less(t, perTag, uint64(1450))
	require.Len(t, g.Blobs, 8*repositories*tags)
}

func TestTheHeapsShareOfGrowthFallsWithoutAStep(t *testing.T) {
	for _, roomy := range []uint64{roomyForScans, roomyForPlans} {
		require.Equal(t, 100, heapGrowth(0, roomy))
		for live := uint64(1 << 10); live < 1<<36; live += live / 100 {
			require.InDelta(t, heapGrowth(live, roomy), heapGrowth(live+live/100, roomy), 1, "at %d bytes", live)
		}
		require.LessOrEqual(t, heapGrowth(750e6, roomy), 6, "ten million keys must fit in a gigabyte")
	}
}
