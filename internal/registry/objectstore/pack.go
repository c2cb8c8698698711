package objectstore

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// The cache of manifests is a flat directory of packs. Each manifest has a key, which is its repository's shelf followed
// by the hexadecimal SHA-256 of its bytes. A pack holds a run of keys, and is named v1-KEY after the first. Its content
// is compressed with gzip:
//
//	drydock manifests 1
//	SHELF TIME SIZE   TIME is that of the manifest's blob in the listing, in Unix nanoseconds.
//	BYTES             The manifest's SIZE bytes are followed at once by the next header.
//
// No digest is stored. It is computed from the bytes, so a pack cannot give a digest any other content than its own.
const (
	cacheDir   = claim.Dir + "/manifests"
	packPrefix = cacheDir + "/v1-"
	packHeader = "drydock manifests 1\n"
)

const (
	// packSize is about how many bytes a pack has before compression. A pack is divided when it has twice as many.
	packSize    = 512 << 10
	largestPack = 4*packSize + manifest.MaxSize
)

// cachedManifest is an entry of a pack.
type cachedManifest struct {
	key      string
	modified int64
	content  []byte
	// fresh is set if this run has read the manifest from its blob.
	fresh bool
}

// sumLength is the length of a hexadecimal SHA-256.
const sumLength = 64

func (m cachedManifest) shelf() string { return m.key[:len(m.key)-sumLength] }

func (m cachedManifest) digest() layout.Digest {
	return layout.Digest(layout.Canonical + ":" + m.key[len(m.key)-sumLength:])
}

// size is at least what the entry adds to a pack.
func (m cachedManifest) size() int { return len(m.key) + len(m.content) }

// shelfOf returns the start of the keys of a repository's manifests. It keeps them together, in about the order in which
// a scan needs them, and is short enough for any server's names. Repositories may share a shelf.
func shelfOf(repository string) string {
	const longest = 150
	return strings.ReplaceAll(repository[:min(len(repository), longest)], "/", ".") + "."
}

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only an unknown level is an error.
	return w
}}

func encodePack(manifests []cachedManifest) []byte {
	plain := []byte(packHeader)
	for _, m := range manifests {
		plain = append(fmt.Appendf(plain, "%s %d %d\n", m.shelf(), m.modified, len(m.content)), m.content...)
	}
	w, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	var packed bytes.Buffer
	w.Reset(&packed)
	_, _ = w.Write(plain) // A Buffer never fails.
	_ = w.Close()
	return bytes.Clone(packed.Bytes()) // The clone has no spare capacity.
}

func decodePack(packed []byte) ([]cachedManifest, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, errFormat
	}
	plain, err := io.ReadAll(io.LimitReader(r, largestPack+1))
	rest, known := bytes.CutPrefix(plain, []byte(packHeader))
	if err != nil || !known || len(plain) > largestPack {
		return nil, errFormat
	}
	var manifests []cachedManifest
	for len(rest) > 0 {
		header, body, _ := bytes.Cut(rest, []byte("\n"))
		fields := strings.Fields(string(header))
		if len(fields) != 3 || !layout.IsRepository(fields[0]) {
			return nil, errFormat
		}
		modified, badTime := strconv.ParseInt(fields[1], 10, 64)
		size, badSize := strconv.Atoi(fields[2])
		if badTime != nil || badSize != nil || size < 0 || size > len(body) {
			return nil, errFormat
		}
		content := body[:size:size]
		manifests = append(manifests, cachedManifest{key: fields[0] + layout.DigestOf(content).Hex(), modified: modified, content: content})
		rest = body[size:]
	}
	return manifests, nil
}
