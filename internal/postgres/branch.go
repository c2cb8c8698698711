package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// branch makes the twin of the old data, and moves it to a timeline that no other database has used.
//
// On its old timeline, the database would run beside the one that the restore began. Standbys and restores that follow the
// archive's latest timeline would go astray, and its next failover could take a number that the archive already has.
func (u *undo) branch(ctx context.Context, t twin) error {
	began := time.Now()
	u.progress(api.Progress{Phase: PhaseOldData})
	c, err := u.control(ctx, t.old.data)
	if err != nil {
		return err
	}
	// Recovery empties every unlogged table that it finds by its init fork, although those of a clean shutdown are intact.
	clean := c["Database cluster state"] == "shut down"
	later := func(name string) bool {
		return name == "postgresql.auto.conf" || name == "postmaster.opts" || (clean && strings.HasSuffix(name, "_init") && shared(name))
	}
	never := []string{"postmaster.pid", "standby.signal", "recovery.signal"}
	err = t.fill(func(name string) (bool, error) { return !later(name) && !slices.Contains(never, name), ctx.Err() })
	if err != nil {
		return err
	}
	u.report.Took.Restore, began = since(began), time.Now()
	u.report.Reached = &api.PostgresReached{LSN: u.old.wal.reach, NewTimeline: u.old.wal.timeline()}
	// PostgreSQL writes its times for people, and the zero time stands for "unknown".
	u.report.Reached.Time, _ = time.Parse(time.ANSIC, c["Time of latest checkpoint"])
	// A database with minimal WAL has neither an archive nor standbys, and cannot change its timeline.
	if c["wal_level setting"] != "minimal" {
		if err := u.promoteTwin(ctx, t.data, c); err != nil {
			return err
		}
	}
	if clean {
		if err := u.keepUnloggedCounter(ctx, t.data, c); err != nil {
			return err
		}
	}
	u.report.Took.Recover = since(began)
	u.report.Reached.Age = api.Duration(max(0, u.began.Sub(u.report.Reached.Time)).Round(time.Second))
	info, err := os.Stat(t.old.data)
	if err != nil {
		return err
	}
	// A group may be allowed to read a data directory, but a server does not start on one that a group may write.
	if info.Mode().Perm() == 0o750 {
		err = os.Chmod(t.data, 0o750)
	}
	return errors.Join(err, t.fill(func(name string) (bool, error) { return later(name), nil }))
}

// promoteTwin replays the twin's own WAL, and shuts it down on its new timeline. Nothing may connect to the server.
func (u *undo) promoteTwin(ctx context.Context, data string, c control) error {
	u.progress(api.Progress{Phase: PhaseRecover})
	w := u.old.wal
	settings := u.settings(u.hidingTimelines(), c, u.firstLimits(c))
	maps.Copy(settings, map[string]string{
		// Recovery would remove WAL that still waits to be archived.
		"wal_keep_size": "1000000GB",
		// An extension's worker would write to files that the old data shares.
		"max_worker_processes": "0",
		// The old data keeps its replication slots.
		"max_replication_slots": "1024", "recovery_target_timeline": "current",
	})
	if len(w.line) > 1 {
		settings["recovery_target_timeline"] = fmt.Sprint(w.timeline())
	}
	if err := u.write(filepath.Join(data, "recovery.signal"), nil); err != nil {
		return err
	}
	s, err := startServer(ctx, u.programs, data, settings)
	if err != nil {
		return err
	}
	defer s.kill()
	if err := s.awaitPromotion(ctx, func(int64) {}); err != nil {
		return err
	}
	if err := s.shutDown(); err != nil {
		return err
	}
	after := viewVolume(data, Place{}).readWAL()
	fork := after.line.fork()
	if after.timeline() <= w.timeline() || fork.until < w.reach {
		return errors.Join(after.unreadable,
			u.refuse("its WAL on PVC %s goes on to %s, but can be replayed only to %s", w.claim, w.reach, fork.until))
	}
	reached := u.report.Reached
	reached.LSN, reached.NewTimeline = fork.until, after.timeline()
	if s.said().lastCommit.After(reached.Time) {
		reached.Time = s.said().lastCommit.UTC()
	}
	u.report.Passed = append(u.report.Passed, "all WAL replayed", "clean shutdown")
	return u.queueForArchive(after)
}

// lastTimeline returns the highest timeline that this database is known to have had, in the archive or on any volume.
func (u *undo) lastTimeline() uint32 {
	timelines := append(slices.Collect(maps.Keys(u.catalog.histories)), u.old.wal.timeline())
	for _, w := range u.others {
		if w.systemID == u.old.wal.systemID {
			timelines = append(timelines, w.timeline())
		}
	}
	if u.Known.SystemID == u.old.wal.systemID {
		timelines = append(timelines, u.Known.Timeline)
	}
	return slices.Max(timelines)
}

// hidingTimelines returns a restore_command that fetches no WAL, but claims to have the history of every later timeline.
// PostgreSQL takes the first number for which it finds no history.
func (u *undo) hidingTimelines() string {
	taken := []string{"none"}
	for timeline := u.old.wal.timeline() + 1; timeline <= u.lastTimeline(); timeline++ {
		taken = append(taken, historyName(timeline))
	}
	return `case "%f" in ` + strings.Join(taken, "|") + `) : >"%p";; *) exit 1;; esac`
}

// queueForArchive leaves the twin's server with exactly those files to archive that the archive lacks. pgBackRest rejects
// a file that it has with other content, and PostgreSQL would then archive nothing after it.
func (u *undo) queueForArchive(w localWAL) error {
	status := filepath.Join(w.dir, "archive_status")
	mark := func(name, as, instead string) error {
		return errors.Join(u.write(filepath.Join(status, name+as), nil), absent(os.Remove(filepath.Join(status, name+instead))))
	}
	err := u.adoptHistories(w.dir)
	entries, listing := walEntries(w.dir)
	err = errors.Join(err, listing)
	for _, entry := range entries {
		name := entry.Name()
		s, isSegment := w.size.parse(name)
		_, hasHistory := u.catalog.histories[timelineOf(name)]
		isHistory := historyFile.MatchString(name)
		// A standby marks what it receives as archived, whether or not its primary got to archive it.
		needed := isSegment && w.segments[s] && w.line.segment(w.size, s.number) == s &&
			s.number >= w.size.of(u.plan.backup.start) && s.number < w.size.of(w.line.fork().until)
		switch {
		// The new timeline has its own copy of the segment in which it begins.
		case strings.HasSuffix(name, ".partial"), isSegment && u.catalog.segments[s] != "", isHistory && hasHistory:
			err = errors.Join(err, mark(name, ".done", ".ready"))
		case u.report.Backup != "" && (needed || isHistory):
			err = errors.Join(err, mark(name, ".ready", ".done"))
		}
	}
	return errors.Join(err, syncDirs(status))
}

// adoptHistories copies the history of each skipped timeline that the archive lacks, as it does if the restored database
// never started. PostgreSQL's search for the latest timeline would stop at that gap.
func (u *undo) adoptHistories(dir string) error {
	for timeline := u.old.wal.timeline() + 1; timeline <= u.lastTimeline() && u.report.Backup != ""; timeline++ {
		_, archived := u.catalog.histories[timeline]
		for _, w := range u.others {
			text, err := os.ReadFile(filepath.Join(w.dir, historyName(timeline)))
			if archived || err != nil || w.systemID != u.old.wal.systemID {
				continue
			}
			if err := u.write(filepath.Join(dir, historyName(timeline)), text); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepUnloggedCounter puts back the counter by which unlogged GiST indexes order their page splits. Recovery resets it,
// because it expects to have emptied those indexes, and their searches could then return a row twice.
func (u *undo) keepUnloggedCounter(ctx context.Context, data string, before control) error {
	const label, offset = "Fake LSN counter for unlogged rels", 128
	now, err := u.control(ctx, data)
	if err != nil || now[label] == before[label] {
		return err
	}
	var counter lsn
	content, err := os.ReadFile(filepath.Join(data, controlFile))
	if err := errors.Join(err, counter.UnmarshalText([]byte(before[label]))); err != nil {
		return err
	}
	// The checksum follows the last field, whose place depends on the version.
	table := crc32.MakeTable(crc32.Castagnoli)
	for end := offset + 8; end+4 <= len(content); end += 4 {
		if binary.NativeEndian.Uint32(content[end:]) == crc32.Checksum(content[:end], table) {
			binary.NativeEndian.PutUint64(content[offset:], uint64(counter))
			binary.NativeEndian.PutUint32(content[end:], crc32.Checksum(content[:end], table))
			break
		}
	}
	if err := u.write(filepath.Join(data, controlFile), content); err != nil {
		return err
	}
	now, err = u.control(ctx, data)
	if err == nil && now[label] != before[label] {
		return u.refuse("it has unlogged GiST indexes, and Drydock does not know the control file of PostgreSQL %s", u.catalog.version)
	}
	return err
}
