package postgres

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// Position says how far a member of the live database had come at one moment. It is zero if its volume has no WAL.
type Position struct {
	Known
	Claim       string    `json:"claim,omitempty"`
	Primary     bool      `json:"primary,omitempty"`
	Seen        time.Time `json:"seen,omitzero"`
	SegmentSize uint64    `json:"segmentSize,omitempty"`
	// Completed is the number of the last segment that was due to be archived. Checksum is its SHA-1, if a primary still
	// had the file.
	Completed uint64 `json:"completed,omitempty"`
	Checksum  string `json:"checksum,omitempty"`
}

// Compare orders the positions of one database's members by how far they have come.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Timeline, other.Timeline), cmp.Compare(p.Completed, other.Completed),
		cmp.Compare(len(p.Checksum), len(other.Checksum)))
}

// Locate returns the position of the database on the volume at root. It writes nothing, so the database may be running.
func Locate(root string, place Place) Position {
	w := viewVolume(root, place).readWAL()
	if w.unreadable != nil || w.reach == 0 {
		return Position{}
	}
	p := Position{
		Known: Known{SystemID: w.systemID, Timeline: w.timeline()}, Claim: place.Claim, Primary: w.primary, Seen: time.Now().UTC(),
		SegmentSize: uint64(w.size), Completed: w.size.of(w.reach) - 1,
	}
	// The last segment is complete too if the server has switched to the next, but has written nothing there yet.
	last := w.line.segment(w.size, p.Completed+1)
	for _, status := range []string{".ready", ".done"} {
		_, err := os.Stat(filepath.Join(w.dir, "archive_status", w.size.name(last)+status))
		if err == nil {
			p.Completed = last.number
		}
	}
	s := w.line.segment(w.size, p.Completed)
	if w.primary && s.timeline == p.Timeline {
		sum, err := checksum(w.path(s))
		// The server may have reused the file while it was read. It then has another name.
		still, _, _ := readSegmentHeader(w.path(s))
		if err == nil && still == s {
			p.Checksum = sum
		}
	}
	return p
}

// archivePatience is how long a completed segment may take to reach the archive.
const archivePatience = time.Minute

// checkCurrent fails a drill whose backups are sound but out of date.
func (r *run) checkCurrent(ctx context.Context) error {
	reached := r.report.Reached
	if r.MaxDataAge > 0 && r.plan.point.Latest() {
		if reached.Age > r.MaxDataAge {
			return api.Failed("the newest data in the backups is of %s, which is %s old, and the target's drill.maxDataAge is %s; %s",
				stamp(reached.Time), reached.Age, r.MaxDataAge, archiverAdvice)
		}
		r.report.Passed = append(r.report.Passed, "data age")
	}
	if r.Live.SystemID == "" {
		return nil
	}
	why, err := r.awaitArchive(ctx, r.Live, archivePatience)
	if err != nil {
		return err
	}
	if why != "" {
		return api.Failed("the backups can be restored, but do not lead to the live database on PVC %s: %s; %s",
			r.Live.Claim, why, archiverAdvice)
	}
	r.report.Passed = append(r.report.Passed, "leads to the live database")
	return nil
}

// awaitArchive waits until the backups and the archive lead to a position. If they do not in time, it says why.
func (r *run) awaitArchive(ctx context.Context, at Position, patience time.Duration) (why string, err error) {
	why = r.catalog.missesOf(at)
	for overdue := false; why != "" && !overdue; {
		overdue = time.Since(at.Seen) > patience
		if err := sleep.For(ctx, 2*time.Second); err != nil {
			return "", err
		}
		c, err := r.backrest.catalog(ctx, r.sizes)
		if err != nil {
			return "", err
		}
		why = c.missesOf(at)
	}
	return why, nil
}

const archiverAdvice = `run "pgbackrest check" on the primary to see why it does not archive, and take a backup once it does`

// missesOf says why the backups and the archive do not lead to a position, or returns "" if they do.
func (c catalog) missesOf(live Position) string {
	if live.SystemID != c.systemID {
		return fmt.Sprintf("its system identifier is %s, and that of the backups is %s", live.SystemID, c.systemID)
	}
	if !c.has(live.Timeline) {
		return fmt.Sprintf("it is on timeline %d, which the archive does not have", live.Timeline)
	}
	line := c.lineage(live.Timeline)
	b, err := c.before(api.PostgresPoint{}, line)
	if err != nil {
		return err.Error()
	}
	gap := c.gap(line, c.size.of(b.start), live.Completed)
	if gap != "" {
		return "WAL segment " + gap + " is complete, but not in the archive"
	}
	s := line.segment(c.size, live.Completed)
	archived := c.segments[s]
	if live.Checksum != "" && archived != "" && archived != live.Checksum {
		return "its WAL segment " + c.size.name(s) + " differs from the archive's"
	}
	return ""
}
