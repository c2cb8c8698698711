package graph

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// chunkSize is how many items a table allocates at once.
const chunkSize = 1024

// table holds items that never move, so reading one needs no lock. Item 0 stands for none, and is never written.
type table[T any] struct {
	chunks atomic.Pointer[[]*[chunkSize]T]
	// last is the number of the latest item.
	last uint32
}

func (t *table[T]) init() { t.chunks.Store(&[]*[chunkSize]T{new([chunkSize]T)}) }

func (t *table[T]) at(id uint32) *T { return &(*t.chunks.Load())[id/chunkSize][id%chunkSize] }

// add appends a zero item, and returns its number. Calls must not overlap.
func (t *table[T]) add() uint32 {
	t.last++
	if t.last%chunkSize == 0 {
		t.chunks.Store(new(append(*t.chunks.Load(), new([chunkSize]T))))
	}
	return t.last
}

// digestID is the number of a digest in a graph's tables. The empty digest has 0.
type digestID uint32

// sum is a SHA-256. The zero sum stands for a digest that is kept as text.
type sum [sha256.Size]byte

// content is a digest, and the size of its blob.
type content struct {
	sum  sum
	size int64
}

// tables hold what a graph knows of its nodes. Each digest is stored once and in binary, and each node pays only for
// the fields that it has. Go's garbage collector then has few objects to visit, and few pointers.
type tables struct {
	// mu guards the adding of items, and everything that is not a table.
	mu sync.Mutex
	// contents and blobs have one item for each digest that anything names. A blob that the store lacks is Absent.
	contents table[content]
	blobs    table[Node]
	// nodes are all the others.
	nodes   table[Node]
	records table[record]
	details table[details]

	// slots is a hash table of the SHA-256 digests, with linear probing. A map would hold each sum a second time.
	slots []digestID
	seed  maphash.Seed
	// textIDs and texts hold the few digests of other algorithms.
	textIDs map[layout.Digest]digestID
	texts   map[digestID]layout.Digest

	// nowhere is the Repo of the blobs that count towards no repository.
	nowhere *Repository
}

func newTables() *tables {
	t := &tables{
		slots: make([]digestID, chunkSize), seed: maphash.MakeSeed(),
		textIDs: map[layout.Digest]digestID{}, texts: map[digestID]layout.Digest{},
	}
	t.contents.init()
	t.blobs.init()
	t.nodes.init()
	t.records.init()
	t.details.init()
	t.nowhere = &Repository{Names: []string{""}, tables: t}
	return t
}

const sumPrefix = layout.Canonical + ":"

// sumOf returns the zero sum for anything but a valid SHA-256 digest.
func sumOf(d layout.Digest) (s sum) {
	text, ok := strings.CutPrefix(string(d), sumPrefix)
	if ok && len(text) == 2*len(s) && layout.IsHex(text) {
		_, _ = hex.Decode(s[:], []byte(text)) // The text was just checked.
	}
	return s
}

// slotOf returns the slot that holds a sum, or the empty one in which it belongs.
func (t *tables) slotOf(s sum) *digestID {
	mask := uint64(len(t.slots) - 1)
	for i := maphash.Comparable(t.seed, s); ; i++ {
		slot := &t.slots[i&mask]
		if *slot == 0 || t.content(*slot).sum == s {
			return slot
		}
	}
}

// find returns 0 for a digest that nothing has named so far.
func (t *tables) find(d layout.Digest) digestID {
	s := sumOf(d)
	t.mu.Lock()
	defer t.mu.Unlock()
	if s == (sum{}) {
		return t.textIDs[d]
	}
	return *t.slotOf(s)
}

// intern returns a digest's number, and gives it one if it has none.
func (t *tables) intern(d layout.Digest) digestID {
	if d == "" {
		return 0
	}
	s := sumOf(d)
	t.mu.Lock()
	defer t.mu.Unlock()
	if s == (sum{}) {
		return t.internText(d)
	}
	if int(t.contents.last) >= len(t.slots)/4*3 {
		t.growSlots()
	}
	slot := t.slotOf(s)
	if *slot == 0 {
		*slot = t.addContent(s)
	}
	return *slot
}

func (t *tables) internText(d layout.Digest) digestID {
	id, known := t.textIDs[d]
	if !known {
		id, d = t.addContent(sum{}), layout.Digest(strings.Clone(string(d)))
		t.textIDs[d], t.texts[id] = id, d
	}
	return id
}

func (t *tables) addContent(s sum) digestID {
	id := t.contents.add()
	t.contents.at(id).sum = s
	*t.blobs.at(t.blobs.add()) = Node{Kind: Blob, State: Absent, id: id, Repo: t.nowhere}
	t.paceScan()
	return digestID(id)
}

func (t *tables) growSlots() {
	t.slots = make([]digestID, 2*len(t.slots))
	for id := digestID(1); id <= digestID(t.contents.last); id++ {
		s := t.content(id).sum
		if s != (sum{}) {
			*t.slotOf(s) = id
		}
	}
}

func (t *tables) content(id digestID) *content { return t.contents.at(uint32(id)) }

// blob returns nil if the store lacks a digest's blob.
func (t *tables) blob(id digestID) *Node {
	n := t.blobs.at(uint32(id))
	if id != 0 && n.State != Absent {
		return n
	}
	return nil
}

func (t *tables) digest(id digestID) layout.Digest {
	if id == 0 {
		return ""
	}
	s := &t.content(id).sum
	if *s != (sum{}) {
		return layout.FromSum(s[:])
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.texts[id]
}

// compare orders two digests as their texts are ordered.
func (t *tables) compare(a, b digestID) int {
	x, y := &t.content(a).sum, &t.content(b).sum
	if *x == (sum{}) || *y == (sum{}) {
		return strings.Compare(string(t.digest(a)), string(t.digest(b)))
	}
	return bytes.Compare(x[:], y[:])
}

func (t *tables) newNode(kind Kind, repo *Repository, digest digestID) *Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes.at(t.nodes.add())
	*n = Node{Kind: kind, id: uint32(digest), Repo: repo}
	t.paceScan()
	return n
}
