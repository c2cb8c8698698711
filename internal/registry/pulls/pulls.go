// Package pulls records the period during which gates have seen a store's pulls. Pulls
// outside that period are unknown, so a tag may look unused although clients pulled it.
package pulls

import (
	"context"
	"encoding/json"
	"time"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// File holds the Period, as JSON.
const File = claim.Dir + "/pulls.json"

const (
	renewal = time.Hour
	// retry is how soon a record that could not be written is tried again.
	retry = 5 * time.Second
	// maxGap is how long a store may be without a gate before its pulls count as unknown. A shorter gap is assumed to
	// be a restart, during which the registry served nobody.
	maxGap = 6 * time.Hour
	// maxSkew is how far the volume's clock may be ahead of the gate's.
	maxSkew = time.Minute
	maxSize = 4 << 10
)

// Period is the time during which gates have run. It is zero if there is no record.
type Period struct {
	Since time.Time `json:"since"`
	// Until is when a gate last renewed the record.
	Until time.Time `json:"until"`
}

// Lapsed reports whether, at the time now, no gate has run for so long that pulls may have gone unseen.
func (p Period) Lapsed(now time.Time) bool { return now.Sub(p.Until) > maxGap }

// standIn is a volume. There a gate records pulls even when no byte is free, so it holds a lock in place of the File
// that it cannot write.
type standIn interface {
	// AnnouncePulls says since when this gate has recorded pulls. The zero time withdraws that.
	AnnouncePulls(since time.Time) error
	// AnnouncedPulls returns what another gate on this machine says now, or the zero time.
	AnnouncedPulls() time.Time
}

// Read returns the period for which pulls are known, or the zero Period if its record is missing or unreadable.
func Read(ctx context.Context, s store.Reader) Period {
	if volume, ok := s.(standIn); ok {
		since := volume.AnnouncedPulls()
		if !since.IsZero() {
			return Period{Since: since, Until: time.Now().UTC().Truncate(time.Second)}
		}
	}
	var p Period
	content, _ := s.ReadFile(ctx, File, maxSize) // After an error the content is empty, and parsing it fails.
	info, err := s.Stat(ctx, File)
	if err != nil || json.Unmarshal(content, &p) != nil {
		return Period{}
	}
	// If the file is newer than its content says, the store was copied without mtimes, and the tags lost their pull
	// times too.
	copied := info.Modified.UTC().Truncate(time.Second)
	if copied.Sub(p.Until) > maxSkew {
		return Period{Since: copied, Until: copied}
	}
	return p
}
