package filesystem

import "time"

// AnnouncePulls says since when this gate has recorded pulls, and needs no free space. The zero time withdraws that.
func (s *Store) AnnouncePulls(since time.Time) error { return s.table.AnnounceTime(since) }

// AnnouncedPulls returns what another gate on this machine has passed to AnnouncePulls, or the zero time.
func (s *Store) AnnouncedPulls() time.Time {
	if s.table == nil {
		return time.Time{}
	}
	return s.table.AnnouncedTime()
}
