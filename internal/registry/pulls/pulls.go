// Package pulls records the period during which gates (the registry's proxy sidecars) have seen a store's pulls. Pulls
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

// Read returns the recorded period, or the zero Period if the record is missing or unreadable.
func Read(ctx context.Context, s store.Reader) Period {
	var p Period
	content, _ := s.ReadFile(ctx, File, maxSize) // After an error the content is empty, and parsing it fails.
	info, err := s.Stat(ctx, File)
	if err != nil || json.Unmarshal(content, &p) != nil {
		return Period{}
	}
	// If the file is newer than its content says, the store was copied without mtimes, and the tags lost their pull
	// times too.
	if copied := info.Modified.UTC().Truncate(time.Second); copied.Sub(p.Until) > maxSkew {
		return Period{Since: copied, Until: copied}
	}
	return p
}

// Record notes that a gate is running, now and then every hour for as long as the process lives. It calls failed
// whenever it cannot write, as on a full volume.
func Record(s store.Gate, failed func(error)) {
	if err := renew(context.Background(), s, time.Now()); err != nil {
		failed(err)
	}
	time.AfterFunc(renewal, func() { Record(s, failed) })
}

func renew(ctx context.Context, s store.Gate, now time.Time) error {
	p := Read(ctx, s)
	now = now.UTC().Truncate(time.Second)
	if p.Lapsed(now) {
		p.Since = now
	}
	p.Until = now
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return s.WriteFile(ctx, File, append(content, '\n'))
}
