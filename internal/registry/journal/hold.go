package journal

import (
	"context"
	"crypto/rand"
	"path"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// HoldFormat is the format of a hold's records. It is newer than Format on purpose: a collector that knows nothing of
// holds cannot read such a journal, and therefore removes no blob.
const HoldFormat = 2

const holdPrefix = "hold-"

// Hold makes a journal one record of a hold. Such a journal lists the held image, which is still in the registry. A record
// is never rewritten. Extending a hold adds one, so that no two writers can shorten it between them.
type Hold struct {
	Repository string        `json:"repository"`
	Digest     layout.Digest `json:"digest"`
	// Tag is the name by which the image was given, if any.
	Tag      string    `json:"tag,omitempty"`
	Reason   string    `json:"reason"`
	By       string    `json:"by,omitempty"`
	PlacedAt time.Time `json:"placedAt"`
}

// NewHold starts a record under a name that no other has. The records of one hold sort by time.
func NewHold(h Hold, until time.Time) *Journal {
	name := HoldIDOf(h.Repository, h.Digest) + "." + h.PlacedAt.UTC().Format(nameLayout) + "-" + rand.Text()[:8] + ".json"
	return &Journal{Path: Dir + "/" + name, Format: HoldFormat, Until: until.UTC(), Hold: &h}
}

// HoldIDOf returns the ID that the hold of an image has. It begins the names of the hold's records, so it also finds those
// that cannot be read.
func HoldIDOf(repository string, d layout.Digest) string {
	return holdPrefix + layout.DigestOf([]byte(repository + "@" + string(d))).Hex()[:16]
}

// HoldID returns the ID of the hold of which a file in Dir is a record, or "" for any other file.
func HoldID(file string) string {
	id, _, _ := strings.Cut(path.Base(file), ".")
	if !strings.HasPrefix(id, holdPrefix) {
		return ""
	}
	return id
}

// ReadHolds is ReadAll for the records of holds.
func ReadHolds(ctx context.Context, files Files, unreadable func(path string, err error)) []*Journal {
	return readWanted(ctx, files, func(name string) bool { return HoldID(name) != "" }, unreadable)
}

// ReadWithHolds does the work of ReadAll and ReadHolds with one listing.
func ReadWithHolds(ctx context.Context, files Files, unreadable func(path string, err error)) (journals, holds []*Journal) {
	for _, j := range readWanted(ctx, files, func(string) bool { return true }, unreadable) {
		if j.Hold != nil {
			holds = append(holds, j)
		} else {
			journals = append(journals, j)
		}
	}
	return journals, holds
}

func (h *Hold) valid() bool {
	return h != nil && layout.IsRepository(h.Repository) && !malformed(h.Digest)
}
