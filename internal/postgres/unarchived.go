package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// savedWAL is a directory in a data directory that Overwrite has emptied. It holds the WAL that the archive lacks, so
// that the next restore still finds it if this one fails.
const savedWAL = "unarchived_wal"

// unarchived is the WAL that a restore takes from a member's volume, because the archive does not have it.
type unarchived struct {
	localWAL
	// needed is in the order of replay.
	needed    []segment
	histories []string
}

// names returns the files to take.
func (u unarchived) names() []string {
	names := slices.Clone(u.histories)
	for _, s := range u.needed {
		names = append(names, u.size.name(s))
	}
	return names
}

func (u unarchived) bytes() int64 { return int64(len(u.needed)) * int64(u.size) }

// WouldLoseCommits returns the refusal of a restore that cannot replay all the WAL that the database has written.
func WouldLoseCommits(format string, args ...any) error {
	return api.Refused("the restore could lose the database's latest commits: %s. To accept that loss, restore with --to %s instead",
		fmt.Sprintf(format, args...), api.PostgresToArchive)
}

// readMembers reads the WAL of every member whose volume is mounted. The first member's comes first.
func (r *run) readMembers() []localWAL {
	members := []localWAL{r.volume.readWAL()}
	for _, peer := range r.Peers {
		members = append(members, viewVolume(peer.Root, peer.Place).readWAL())
	}
	return members
}

// furthest returns the WAL of this database that goes furthest, which is the last primary's if that is among them.
func furthest(members []localWAL, systemID string) (best localWAL) {
	for _, w := range members {
		if w.systemID == systemID && (best.systemID == "" || w.compare(best) > 0) {
			best = w
		}
	}
	return best
}

// unseen returns the PVCs of the members whose volumes are not mounted.
func (r *run) unseen() []string {
	return slices.DeleteFunc(slices.Clone(r.Standbys), func(claim string) bool {
		return slices.ContainsFunc(r.Peers, func(p Peer) bool { return p.Claim == claim })
	})
}

// planToTheEnd plans a restore in place that must lose nothing: it replays the archive, and then the last primary's WAL.
func (r *run) planToTheEnd(members []localWAL, e evidence) (err error) {
	w := furthest(members, r.catalog.systemID)
	r.plan, err = r.catalog.plan(api.PostgresPoint{}, e)
	if e.requested != 0 && e.requested != cmp.Or(w.timeline(), e.requested) {
		return err // The user has chosen another timeline than the database's.
	}
	blind := r.blindSpot(members, w)
	if blind != "" {
		if r.stopped {
			return cmp.Or(err, WouldLoseCommits("%s", blind))
		}
		r.plan.warnings = append(r.plan.warnings, "WAL that is not archived will be looked for once the database has stopped, "+
			"and the restore is refused if it cannot be read then; for now, "+blind)
		return err
	}
	if w.line != nil {
		return r.planWith(w, e, err)
	}
	if err == nil && w.checkpoint >= r.catalog.size.start(r.plan.last+1) {
		return WouldLoseCommits("the data on PVC %s goes on to %s, past the end of the archive, but its WAL is gone", w.claim, w.checkpoint)
	}
	r.plan.warnings = append(r.plan.warnings, "no volume has WAL of this database, so it is restored from the archive alone; "+
		"commits that were never archived are lost")
	return err
}

// blindSpot says why there may be later WAL than best, or returns "".
func (r *run) blindSpot(members []localWAL, best localWAL) string {
	for _, w := range members {
		ours := cmp.Or(w.systemID, r.catalog.systemID) == r.catalog.systemID
		if w.unreadable != nil && ours && (w.primary || !best.primary) {
			return fmt.Sprintf("the WAL of PVC %s cannot be read (%v)", w.claim, w.unreadable)
		}
	}
	unseen := r.unseen()
	switch {
	case r.Capacity > 0 && !r.stopped:
		return "the first member's volume cannot be mounted"
	case len(unseen) > 0 && !best.primary:
		return fmt.Sprintf("PVC %s is not the last primary's, and %s cannot be mounted beside it", r.Claim, strings.Join(unseen, ", "))
	}
	return ""
}

// planWith plans again, as if the archive had the member's WAL too. archiveOnly is the error of the plan without it.
func (r *run) planWith(w localWAL, e evidence, archiveOnly error) error {
	c := r.catalog.with(w)
	p, err := c.plan(api.PostgresPoint{}, e)
	gap, isGap := errors.AsType[gapError](err)
	switch {
	case err != nil && archiveOnly != nil:
		return archiveOnly
	case isGap:
		return gapError{WouldLoseCommits("the WAL on PVC %s does not continue the archive, because neither has segment %s",
			w.claim, gap.segment), gap.segment}
	case err != nil:
		return WouldLoseCommits("the WAL on PVC %s does not continue the archive (%v)", w.claim, err)
	case p.line.tip() != w.timeline():
		return archiveOnly // The member missed a failover, which the archive has.
	case w.checkpoint >= c.size.start(p.last+1):
		return WouldLoseCommits("the data on PVC %s goes on to %s, but its WAL ends before that", w.claim, w.checkpoint)
	}
	why, err := r.catalog.contradiction(w)
	if err != nil {
		return err
	}
	if why != "" {
		return WouldLoseCommits("%s", why)
	}
	u := unarchived{localWAL: w}
	for number := p.first; number <= p.last; number++ {
		s := p.line.segment(c.size, number)
		if r.catalog.segments[s] == "" {
			u.needed = append(u.needed, s)
		}
	}
	for _, s := range p.line {
		_, archived := r.catalog.histories[s.timeline]
		_, err := os.Stat(filepath.Join(w.dir, historyName(s.timeline)))
		if err == nil && !archived {
			u.histories = append(u.histories, historyName(s.timeline))
		}
	}
	if slices.Contains(u.needed, p.line.segment(c.size, p.last)) {
		p.reach = max(w.reach, w.checkpoint)
	}
	r.plan, r.unarchived = p, u
	return nil
}

// with returns the catalog as it would be if the member's WAL were archived.
func (c catalog) with(w localWAL) catalog {
	c.segments, c.histories = maps.Clone(c.segments), maps.Clone(c.histories)
	for s := range w.segments {
		if s.number <= w.size.of(w.reach) && w.line.segment(w.size, s.number) == s {
			c.segments[s] = cmp.Or(c.segments[s], "not archived")
		}
	}
	_, archived := c.histories[w.timeline()]
	if !archived && len(w.line) > 1 {
		c.histories[w.timeline()] = history{lineage: w.line}
	}
	return c
}

// contradiction says how WAL differs from what the archive has under the same name, or returns "". That happens when a
// volume was put back from a snapshot, or when a second server archives into the stanza.
func (c catalog) contradiction(w localWAL) (string, error) {
	h, archived := c.histories[w.timeline()]
	if archived && len(w.line) > 1 && h.fork() != w.line.fork() {
		return fmt.Sprintf("timeline %d on PVC %s is not the archive's timeline %[1]d", w.timeline(), w.claim), nil
	}
	for _, s := range slices.Backward(slices.SortedFunc(maps.Keys(w.segments), segment.compare)) {
		// A standby's copy of a segment may be incomplete.
		if !w.primary || s.timeline != w.timeline() || c.segments[s] == "" {
			continue
		}
		sum, err := checksum(w.path(s))
		if err == nil && sum != c.segments[s] {
			return fmt.Sprintf("the WAL on PVC %s does not continue the archive, whose segment %s differs", w.claim, w.size.name(s)), nil
		}
		return "", absent(err)
	}
	return "", nil
}

// checkUnarchived reads every record of the unarchived WAL. Otherwise only the replay would find damage in it, and with
// Overwrite that comes after the old data is gone.
func (r *run) checkUnarchived(ctx context.Context) error {
	u := r.unarchived
	for rest := u.needed; len(rest) > 0; {
		first, count := rest[0], 1
		for count < len(rest) && rest[count] == (segment{first.timeline, first.number + uint64(count)}) {
			count++
		}
		rest = rest[count:]
		start, end := u.size.start(first.number), min(u.size.start(first.number+uint64(count)), u.reach)
		if end <= start {
			continue
		}
		dump := r.tool(ctx, "pg_waldump", "--quiet", "--path="+u.dir, fmt.Sprint("--timeline=", first.timeline),
			"--start="+start.String(), "--end="+end.String())
		if _, err := r.run(dump); err != nil {
			return cmp.Or(ctx.Err(), WouldLoseCommits("the WAL on PVC %s is damaged (%v)", u.claim, err))
		}
	}
	return nil
}

// saveUnarchived keeps the unarchived WAL in dir. It makes hard links where it can, because the volume is full.
func (r *run) saveUnarchived(dir string) error {
	if err := r.mkdir(dir); err != nil {
		return err
	}
	for _, name := range r.unarchived.names() {
		from, to := filepath.Join(r.unarchived.dir, name), filepath.Join(dir, name)
		if os.Link(from, to) == nil {
			continue
		}
		if err := r.copyTree(from, to); err != nil {
			return fmt.Errorf("saving the WAL that is not archived: %w", err)
		}
	}
	return syncDirs(dir)
}

// supplyUnarchived copies WAL files into a restored pg_wal, where recovery looks for what the archive lacks.
func (r *run) supplyUnarchived(data string, names []string) error {
	for _, name := range names {
		to := filepath.Join(data, "pg_wal", name)
		_, err := os.Stat(to)
		if errors.Is(err, fs.ErrNotExist) {
			err = r.copyTree(filepath.Join(r.unarchived.dir, name), to)
		}
		if err != nil {
			return fmt.Errorf("copying WAL file %s from PVC %s: %w", name, r.unarchived.claim, err)
		}
	}
	return nil
}

// queueUnarchived leaves the replayed WAL for the restored database to archive. Without it the archive would keep a
// gap, and no existing backup would lead to the new timeline. Recovery may have removed some of the files.
func (r *run) queueUnarchived(data string) error {
	u := r.unarchived
	// The new timeline has its own copy of the segment in which it begins.
	u.needed = slices.DeleteFunc(slices.Clone(u.needed), func(s segment) bool { return s.number >= u.size.of(r.report.Reached.LSN) })
	if err := r.supplyUnarchived(data, u.names()); err != nil {
		return err
	}
	for _, name := range u.names() {
		status := filepath.Join(data, "pg_wal", "archive_status", name)
		if err := errors.Join(absent(os.Remove(status+".done")), r.write(status+".ready", nil)); err != nil {
			return err
		}
	}
	return syncDirs(filepath.Join(data, "pg_wal"))
}

// endedEarly returns the error for a recovery that stopped in the unarchived WAL, or nil if it did not.
func (r *run) endedEarly(at lsn) error {
	u := r.unarchived
	if len(u.needed) == 0 || at >= r.plan.reach || at < u.size.start(u.needed[0].number) {
		return nil
	}
	err := WouldLoseCommits("the WAL on PVC %s goes on to %s, but can be replayed only to %s", u.claim, r.plan.reach, at)
	if r.report.Data != api.PostgresUnchanged {
		return api.Failed("%v", err) // A refusal would promise that nothing was changed.
	}
	return err
}
