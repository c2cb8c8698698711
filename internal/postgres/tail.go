package postgres

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// tailSegments is how many segments at the end of the archive are searched for a commit. If they have none, only
// recovery can tell whether a time can be reached. That would be too late with Overwrite, which therefore has no limit.
const tailSegments = 32

// checkTail reads the last segments of the archive. It checks that the last one is undamaged, because recovery would
// take damage there for the end of the WAL, or that a commit follows the requested time. data must hold the backups'
// database, or pgBackRest refuses to fetch WAL for it.
func (r *run) checkTail(ctx context.Context, data string) error {
	point := r.plan.point
	if (!point.Latest() && point.Time.IsZero()) || (r.plan.gap != "" && !r.Overwrite) {
		return nil
	}
	end := r.plan.last
	gap, missing := r.catalog.size.parse(r.plan.gap)
	if missing {
		end = gap.number - 1
	}
	// A WAL record can continue in the next segment, so that segment, which was fetched in the previous round, is kept.
	var next string
	for number := end; number >= r.plan.first && (r.Overwrite || end-number < tailSegments); number-- {
		s := r.plan.line.segment(r.catalog.size, number)
		if r.catalog.segments[s] == "" {
			continue // This one comes from a member's volume.
		}
		name := r.catalog.size.name(s)
		err := r.fetch(ctx, data, s)
		if point.Latest() || (err != nil && r.Overwrite) {
			return err
		}
		if err != nil {
			return ctx.Err() // The requested time may come before the damage, so recovery decides.
		}
		last := r.lastCommit(ctx, r.temp, name, next)
		switch {
		case last.After(point.Time):
			return nil
		case !last.IsZero() || number == r.plan.first:
			return r.outOfReach(last)
		case next != "":
			_ = os.Remove(filepath.Join(r.temp, next)) // This only saves disk space.
		}
		next = name
	}
	return nil
}

const switchAdvice = `run "SELECT pg_switch_wal()" on the primary before the restore, so that it is archived`

// outOfReach returns the error for a requested time after which the archive has no commit. PostgreSQL needs a later
// commit to be sure that nothing before that time is missing.
func (r *run) outOfReach(lastCommit time.Time) error {
	if lastCommit.IsZero() {
		return api.Failed("%s cannot be reached: no commit is archived after backup %s; "+
			"the latest time that can be reached is its end, %s, with --to %[2]s",
			stamp(r.plan.point.Time), r.plan.backup.label, stamp(r.plan.backup.finished))
	}
	advice := "leave out --to to recover all that there is; to stop at a later commit, " + switchAdvice
	if r.plan.gap != "" {
		advice = "WAL segment " + r.plan.gap + " is missing"
	}
	return api.Failed("%s cannot be reached: the latest time that can be reached is that of the last commit, %s; %s",
		stamp(r.plan.point.Time), stamp(lastCommit), advice)
}

func (r *run) fetch(ctx context.Context, data string, s segment) error {
	name := r.catalog.size.name(s)
	path := filepath.Join(r.temp, name)
	if _, err := r.run(r.backrest.archiveGet(ctx, data, name, path)); err != nil {
		return api.Failed("WAL segment %s cannot be read: %v", name, err)
	}
	return r.checkSegment(path, s)
}

func (r *run) checkSegment(path string, s segment) error {
	sum, err := checksum(path)
	if err != nil {
		return err
	}
	if sum != r.catalog.segments[s] {
		return api.Failed("WAL segment %s is damaged: it does not match its checksum", filepath.Base(path))
	}
	return nil
}

var endOfTransaction = regexp.MustCompile(`desc: (?:COMMIT|ABORT)(?:_PREPARED \d+:)? (\S+ \S+) UTC`)

// lastCommit returns the latest time at which a transaction ended in a segment of dir, or zero.
func (r *run) lastCommit(ctx context.Context, dir, name, next string) (last time.Time) {
	command := r.tool(ctx, "pg_waldump", "--rmgr=Transaction", "--path="+dir, name)
	if timelineOf(next) == timelineOf(name) {
		command.Args = append(command.Args, next)
	}
	command.Stdout = &lines{each: func(line string) {
		match := endOfTransaction.FindStringSubmatch(line)
		if match != nil {
			at, err := time.Parse(time.DateTime, match[1])
			if err == nil && at.After(last) {
				last = at
			}
		}
	}}
	_, _ = r.run(command) // pg_waldump always ends with an error, at the first record that it cannot read.
	return last
}
