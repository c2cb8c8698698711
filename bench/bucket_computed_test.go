//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// computedStore is a storeShape whose keys and contents are computed when they are asked for. It stores only the order
// of the digests and the sums of the manifests, which is about 8 bytes for each key.
//
// The images are numbered by repository, and in each the garbage comes first. Image i has the blobs 4i to 4i+3: its
// manifest, its configuration and two layers.
type computedStore struct {
	storeShape
	// oldest is when each repository's first image was pushed. The others follow an hour apart.
	oldest    time.Time
	manifests [][sha256.Size]byte
	// blobs are sorted by digest. links has the same for each repository in turn: its layers, and then its manifests.
	blobs, links []uint32
}

const (
	blobsPerImage = 4
	// keysPerTag are a tag's link and the two entries of its history.
	keysPerTag = 3
)

func (s storeShape) computed() *computedStore {
	c := &computedStore{storeShape: s, manifests: make([][sha256.Size]byte, 2*s.garbageImages())}
	c.oldest = time.Now().UTC().Truncate(time.Second).Add(-time.Duration(2*s.tags+24) * time.Hour)
	var content []byte
	for image := range c.manifests {
		content = c.appendContent(content[:0], blobsPerImage*image)
		c.manifests[image] = sha256.Sum256(content)
	}
	c.sortBlobs()
	perRepository := 2 * s.tags * blobsPerImage
	layers, revisions := make([]int, s.repositories), make([]int, s.repositories)
	c.links = make([]uint32, len(c.blobs))
	for _, blob := range c.blobs {
		r := int(blob) / perRepository
		if blob%blobsPerImage == 0 {
			c.links[(r+1)*perRepository-2*s.tags+revisions[r]] = blob
			revisions[r]++
		} else {
			c.links[r*perRepository+layers[r]] = blob
			layers[r]++
		}
	}
	return c
}

// sortBlobs sorts numbers that hold the start of a sum above the blob's number, so that it seldom needs a whole sum.
func (c *computedStore) sortBlobs() {
	packed := make([]uint64, blobsPerImage*len(c.manifests))
	for blob := range packed {
		sum := c.sum(blob)
		packed[blob] = uint64(binary.BigEndian.Uint32(sum[:]))<<32 | uint64(blob)
	}
	slices.SortFunc(packed, func(a, b uint64) int {
		if a>>32 != b>>32 {
			return cmp.Compare(a, b)
		}
		x, y := c.sum(int(uint32(a))), c.sum(int(uint32(b)))
		return bytes.Compare(x[:], y[:])
	})
	c.blobs = make([]uint32, len(packed))
	for i, both := range packed {
		c.blobs[i] = uint32(both)
	}
}

func (c *computedStore) sum(blob int) [sha256.Size]byte {
	if blob%blobsPerImage == 0 {
		return c.manifests[blob/blobsPerImage]
	}
	var content [partSize]byte
	return sha256.Sum256(appendPart(content[:0], blob))
}

func (c *computedStore) appendHex(to []byte, blob int) []byte {
	sum := c.sum(blob)
	return hex.AppendEncode(to, sum[:])
}

// partSize is the size of every configuration and layer.
const partSize = len(`{"part":1000000000}`)

func appendPart(to []byte, blob int) []byte {
	to = append(to, `{"part":`...)
	return append(strconv.AppendInt(to, 1e9+int64(blob), 10), '}')
}

// manifestText has what comes before each of a manifest's three digests, and then its end.
var manifestText = func() [blobsPerImage]string {
	descriptor := func(kind string) string {
		return fmt.Sprintf(`{"mediaType":"application/vnd.oci.image.%s","size":%d,"digest":"sha256:`, kind, partSize)
	}
	return [...]string{
		`{"schemaVersion":2,"mediaType":"` + st.ImageType + `","config":` + descriptor("config.v1+json"),
		`"},"layers":[` + descriptor("layer.v1.tar"), `"},` + descriptor("layer.v1.tar"), `"}]}`,
	}
}()

func (c *computedStore) appendContent(to []byte, blob int) []byte {
	if blob%blobsPerImage != 0 {
		return appendPart(to, blob)
	}
	for part := 1; part < blobsPerImage; part++ {
		to = c.appendHex(append(to, manifestText[part-1]...), blob+part)
	}
	return append(to, manifestText[blobsPerImage-1]...)
}

// imageBytes is the size of each image's four blobs.
func (c *computedStore) imageBytes() int64 { return int64(len(c.appendContent(nil, 0)) + 3*partSize) }

// computedObject is the data of a blob, or a link to it.
type computedObject struct {
	blob   int
	isLink bool
}

func (c *computedStore) appendObject(to []byte, o computedObject) []byte {
	if o.isLink {
		return c.appendHex(append(to, "sha256:"...), o.blob)
	}
	return c.appendContent(to, o.blob)
}

func (c *computedStore) modified(o computedObject) time.Time {
	return c.oldest.Add(time.Duration(o.blob/blobsPerImage%(2*c.tags)) * time.Hour)
}

func appendETag(to, content []byte) []byte {
	sum := md5.Sum(content)
	return append(hex.AppendEncode(append(to, '"'), sum[:]), '"')
}

// appendName appends the name of the store's i-th key in sorted order, and returns what that key holds.
func (c *computedStore) appendName(to []byte, i int) ([]byte, computedObject) {
	if i < len(c.blobs) {
		blob := int(c.blobs[i])
		sum := c.sum(blob)
		to = append(hex.AppendEncode(append(to, st.Blobs+"/sha256/"...), sum[:1]), '/')
		return append(hex.AppendEncode(to, sum[:]), "/data"...), computedObject{blob, false}
	}
	links := 2 * blobsPerImage * c.tags
	perRepository := links + keysPerTag*c.tags
	r, i := (i-len(c.blobs))/perRepository, (i-len(c.blobs))%perRepository
	to = appendNumber(append(to, st.Repositories+"/team/app-"...), r)
	if i >= links {
		return c.appendTagName(to, r, i-links)
	}
	blob := int(c.links[r*links+i])
	if blob%blobsPerImage == 0 {
		to = append(to, "/_manifests/revisions/sha256/"...)
	} else {
		to = append(to, "/_layers/sha256/"...)
	}
	return append(c.appendHex(to, blob), "/link"...), computedObject{blob, true}
}

// appendTagName continues the name of repository r with the i-th of its tags' keys.
func (c *computedStore) appendTagName(to []byte, r, i int) ([]byte, computedObject) {
	tag, key := i/keysPerTag, i%keysPerTag
	to = appendNumber(append(to, "/_manifests/tags/v"...), tag)
	garbage := 2*r*c.tags + tag
	live := garbage + c.tags
	if key == 0 {
		return append(to, "/current/link"...), computedObject{blobsPerImage * live, true}
	}
	image := live
	if garbageFirst := bytes.Compare(c.manifests[garbage][:], c.manifests[live][:]) < 0; garbageFirst == (key == 1) {
		image = garbage
	}
	to = c.appendHex(append(to, "/index/sha256/"...), blobsPerImage*image)
	return append(to, "/link"...), computedObject{blobsPerImage * image, true}
}

// appendNumber gives all numbers the same width, so that names sort as their numbers do.
func appendNumber(to []byte, n int) []byte { return strconv.AppendInt(to, 1e6+int64(n), 10) }
