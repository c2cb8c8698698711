package gate

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// The gate must read a whole manifest before the registry has checked the client's credentials, so
// anyone can make it hold one. These limits bound the memory that this takes.
const (
	// smallManifest is the size up to which a manifest is always accepted. Nearly all are far smaller.
	smallManifest = 32 << 10
	// maxBuffered is the memory that all larger manifests may take together.
	maxBuffered = 32 << 20
	// maxLargeManifests is how many large manifests are parsed and claimed at once. That takes many times their size in
	// memory.
	maxLargeManifests = 2
)

var errCrowded = errors.New("too many large manifests are being uploaded at once; try again shortly")

// manifestBuffers shares maxBuffered among uploads. When it runs out, the upload that has been arriving
// for longest is cut off, so that stalled clients cannot keep others from pushing.
type manifestBuffers struct {
	mu   sync.Mutex
	used int
	// arriving has the large uploads that are not complete yet, oldest first.
	arriving []*manifestBuffer
}

// manifestBuffer is the memory that one manifest upload takes from the pool. The pool's mutex guards its fields.
type manifestBuffer struct {
	pool *manifestBuffers
	// interrupt makes the upload's pending read fail.
	interrupt func()
	size      int
	evicted   bool
}

// read returns the whole body. It takes memory only as bytes arrive, whatever length the client announced.
func (b *manifestBuffer) read(body io.Reader) ([]byte, error) {
	content, err := b.fill(body)
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.pool.arriving = slices.DeleteFunc(b.pool.arriving, func(other *manifestBuffer) bool { return other == b })
	if b.evicted {
		return nil, errCrowded
	}
	return content, err
}

func (b *manifestBuffer) fill(body io.Reader) ([]byte, error) {
	content := make([]byte, 0, 2<<10)
	for {
		n, err := body.Read(content[len(content):cap(content)])
		content = content[:len(content)+n]
		switch {
		case len(content) > manifest.MaxSize:
			return nil, errManifestTooLarge
		case errors.Is(err, io.EOF):
			return content, nil
		case err != nil:
			return nil, err
		case len(content) < cap(content):
			continue
		}
		size := 2 * cap(content)
		if size >= manifest.MaxSize {
			size = manifest.MaxSize + 1 // The extra byte tells a manifest at the limit from a larger one.
		}
		if size > smallManifest && !b.grow(size) {
			return nil, errCrowded
		}
		content = append(make([]byte, 0, size), content...)
	}
}

// grow enlarges this upload's buffer, and cuts off older uploads if the pool is full. It returns false if this upload
// was cut off itself.
func (b *manifestBuffer) grow(size int) bool {
	p := b.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.evicted {
		return false
	}
	if b.size == 0 {
		p.arriving = append(p.arriving, b)
	}
	p.used, b.size = p.used+size-b.size, size
	for p.used > maxBuffered && !b.evicted {
		oldest := p.arriving[0]
		p.arriving = slices.Delete(p.arriving, 0, 1)
		p.used, oldest.size, oldest.evicted = p.used-oldest.size, 0, true
		oldest.interrupt()
	}
	return !b.evicted
}

func (b *manifestBuffer) release() {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.pool.used, b.size = b.pool.used-b.size, 0
}
