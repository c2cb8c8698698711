package postgres

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// backup is one backup of the stanza's current database.
type backup struct {
	label             string
	timeline          uint32
	start, stop       lsn
	started, finished time.Time
	bytes             int64
}

// catalog lists the backups and the WAL that a repository has for a stanza.
type catalog struct {
	systemID, version string
	// backups are oldest first, and there is at least one.
	backups []backup
	archive
}

// evidence holds the clues to which of the archive's timelines belongs to the source database.
type evidence struct {
	requested uint32
	// seen is the timeline of the source's data directory, or of its last restore. certain is set if it was read from a
	// primary, because a standby or the record of the last restore may have missed a failover.
	seen    uint32
	certain bool
}

// plan names the backup, the timelines and the WAL segments that lead to a recovery point.
type plan struct {
	point  api.PostgresPoint
	backup backup
	line   lineage
	// first and last are the numbers of the first and last WAL segments that recovery may need.
	first, last uint64
	// reach, if set, is how far the unarchived WAL goes that follows the archive.
	reach lsn
	// gap names a missing segment. Only recovery can tell whether the requested time comes before it.
	gap      string
	warnings []string
}

// plan chooses the timeline and the backup. It returns an error if the point cannot be reached.
func (c catalog) plan(point api.PostgresPoint, e evidence) (p plan, err error) {
	p.point = point
	if point.Backup != "" {
		p.backup, err = c.labelled(point.Backup)
		p.line = c.lineage(p.backup.timeline)
	} else if p.line, p.warnings, err = c.follow(e); err == nil {
		p.backup, err = c.before(point, p.line)
	}
	if err != nil {
		return p, err
	}
	consistent := c.size.of(p.backup.stop - 1)
	p.first, p.last = c.size.of(p.backup.start), max(consistent, c.last(p.line))
	needed := p.last
	switch {
	case point.LSN != 0 && c.size.of(point.LSN) > p.last:
		return p, api.Failed("LSN %s cannot be reached: the archive ends before %s on timeline %d",
			point.LSN, c.size.start(p.last+1), p.line.tip())
	case point.LSN != 0:
		needed = c.size.of(point.LSN)
		p.last = needed
	case point.Backup != "":
		needed, p.last = consistent, consistent
	case !point.Time.IsZero():
		needed, p.gap = consistent, c.gap(p.line, p.first, p.last)
	}
	gap := c.gap(p.line, p.first, needed)
	if gap != "" {
		return p, gapError{api.Failed("WAL segment %s is missing from the archive, so recovery from backup %s would end early; "+
			"choose a point before it with --to",
			gap, p.backup.label), gap}
	}
	if p.gap != "" {
		p.warnings = append(p.warnings, fmt.Sprintf("WAL segment %s is missing from the archive; no time after it can be reached", p.gap))
	}
	return p, nil
}

// gapError reports a missing WAL segment. It is worth checking again, because segments that are archived in parallel
// arrive out of order.
type gapError struct {
	error
	segment string
}

func (e gapError) Unwrap() error { return e.error }

func (c catalog) newest() backup { return c.backups[len(c.backups)-1] }

func (c catalog) labelled(label string) (backup, error) {
	i := slices.IndexFunc(c.backups, func(b backup) bool { return b.label == label })
	if i >= 0 {
		return c.backups[i], nil
	}
	return backup{}, api.BadInput("there is no backup %s; the oldest is %s and the newest %s", label, c.backups[0].label, c.newest().label)
}

// before returns the newest backup of the lineage that had ended by the point.
func (c catalog) before(point api.PostgresPoint, line lineage) (backup, error) {
	usable := slices.DeleteFunc(slices.Clone(c.backups), func(b backup) bool { return !line.includes(b.timeline, b.stop) })
	if len(usable) == 0 {
		return backup{}, api.Refused("no backup leads to timeline %d; the newest, %s, is on timeline %d",
			line.tip(), c.newest().label, c.newest().timeline)
	}
	for _, b := range slices.Backward(usable) {
		if (point.Time.IsZero() || !point.Time.Before(b.finished)) && (point.LSN == 0 || point.LSN >= b.stop) {
			return b, nil
		}
	}
	first := usable[0]
	if point.LSN != 0 {
		return backup{}, api.BadInput("LSN %s is before the first backup; the earliest that can be reached is %s, the end of backup %s",
			point.LSN, first.stop, first.label)
	}
	return backup{}, api.BadInput("%s is before the first backup; the earliest time that can be reached is %s, the end of backup %s",
		stamp(point.Time), stamp(first.finished), first.label)
}

// follow finds the source database's own timeline. That need not be the highest, which PostgreSQL would follow: a clone
// that archives into the same stanza adds a timeline too.
func (c catalog) follow(e evidence) (_ lineage, warnings []string, _ error) {
	if e.requested != 0 {
		if !c.has(e.requested) {
			return nil, nil, api.BadInput("the archive has no timeline %d; correct --timeline, or leave it out", e.requested)
		}
		return c.lineage(e.requested), nil, nil
	}
	current := c.newest().timeline
	switch {
	case e.seen != 0 && !c.has(e.seen):
		warnings = append(warnings,
			fmt.Sprintf("the database was last on timeline %d, but the archive has no WAL or backup of that timeline", e.seen))
		e.certain = false
	case e.certain || e.seen > current:
		current = e.seen
	}
	for _, timeline := range slices.Sorted(maps.Keys(c.histories)) {
		h := c.histories[timeline]
		fork := h.fork()
		switch {
		case timeline <= current:
		case !e.certain && fork.timeline == current && c.last(c.lineage(current)) <= c.size.of(fork.until):
			current = timeline // This was a failover, because the parent timeline ends where the child begins.
		case !e.certain && !h.archivedAt.Before(c.newest().started):
			return nil, nil, api.Refused("timeline %d branched off timeline %d at %s and both continued, "+
				"as happens after a restore or when a clone archives into the stanza; "+
				"choose the database's timeline with --timeline N, or take a new backup", timeline, fork.timeline, fork.until)
		default:
			warnings = append(warnings, fmt.Sprintf("timeline %d in the archive is not the database's and was ignored; "+
				"check whether a clone archives into this stanza", timeline))
		}
	}
	return c.lineage(current), warnings, nil
}

func (c catalog) has(timeline uint32) bool {
	_, ok := c.histories[timeline]
	return ok || slices.ContainsFunc(c.backups, func(b backup) bool { return b.timeline == timeline })
}

// maxWALBytes is the recovering server's max_wal_size, and so roughly the most WAL that it keeps on disk. PostgreSQL
// does not start with less than two segments.
func (size segmentSize) maxWALBytes() uint64 { return max(1<<30, 2*uint64(size)) }

// needs estimates the disk space that a restore needs: the backup, 5% more for growth, and the WAL.
func (p plan) needs(size segmentSize) int64 {
	return p.backup.bytes + p.backup.bytes/20 + int64(min((p.last-p.first+1)*uint64(size), size.maxWALBytes())+3*uint64(size))
}

// judge returns an error unless recovery ended at the planned point. The check is needed because PostgreSQL treats a
// segment that it cannot fetch as the end of the archive, and promotes without an error.
func (p plan) judge(size segmentSize, ended stretch, stoppedAtTarget bool) error {
	switch {
	case !p.line.includes(ended.timeline, ended.until):
		return api.Failed("recovery went on to %s on timeline %d, past where timeline %d left it; "+
			"let the database archive a segment of timeline %[3]d first",
			ended.until, ended.timeline, p.line.tip())
	case ended.until < p.backup.stop:
		return api.Failed("recovery ended at %s, before the end of backup %s", ended.until, p.backup.label)
	case p.point.Latest() && ended.until < cmp.Or(p.reach, size.start(p.last)+1):
		return api.Failed("recovery ended early, at %s: the WAL goes on to segment %s, so an earlier segment is missing or damaged",
			ended.until, size.name(p.line.segment(size, p.last)))
	case !p.point.Latest() && !stoppedAtTarget:
		return api.Failed("recovery ended at %s without reaching its point, the one given with --to", ended.until)
	}
	return nil
}
