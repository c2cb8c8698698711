package postgres

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// run holds the state of one check or one restore.
type run struct {
	Options
	*programs
	volume   *volume
	backrest *backrest
	progress func(api.Progress)
	began    time.Time

	// stopped is set if the database is known not to run.
	stopped bool
	// sizes has the WAL segment size of each database whose own files have been read.
	sizes map[string]segmentSize

	catalog    catalog
	plan       plan
	unarchived unarchived
	// hadDatabase is set if the data directory holds a database. same is set if that database has the backups' system
	// identifier.
	hadDatabase, same bool
	report            api.PostgresRestoreReport
}

// Check plans a restore on the volume at root, and returns an error for anything that it can already see would make the
// restore fail. It writes nothing to the volume, so the database may be running.
func Check(ctx context.Context, root string, o Options, progress func(api.Progress)) (api.PostgresRestoreReport, error) {
	r := &run{Options: o, progress: progress}
	return r.with(ctx, root, r.check, r.rehearse)
}

// with opens the volume, and runs the steps until one fails.
func (r *run) with(ctx context.Context, root string, steps ...func(context.Context) error) (_ api.PostgresRestoreReport, err error) {
	r.began, r.report = time.Now(), r.NewReport()
	r.sizes = map[string]segmentSize{r.Live.SystemID: segmentSize(r.Live.SegmentSize)}
	r.progress(api.Progress{Phase: PhasePlan})
	if r.volume, err = openVolume(root, r.Place); err != nil {
		return r.report, err
	}
	if r.programs, err = newPrograms(r.volume.owner, r.Server.Superuser); err != nil {
		return r.report, err
	}
	defer r.close()
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return r.report, err
		}
	}
	return r.report, nil
}

func (r *run) warn(message string) {
	r.report.Warnings = append(r.report.Warnings, api.Warning{Path: cmp.Or(r.Repository.Stanza, r.Claim), Message: message})
}

func (r *run) check(ctx context.Context) (err error) {
	if err := r.volume.checkWritable(); err != nil {
		return err
	}
	if err := r.checkPatroni(); err != nil {
		return err
	}
	if r.backrest, err = newBackrest(ctx, r.programs, r.Repository); err != nil {
		return err
	}
	if err := r.choosePatiently(ctx); err != nil {
		return err
	}
	if err := r.find(ctx, r.Server.Programs, r.catalog.version); err != nil {
		return err
	}
	if err := r.checkLayout(ctx); err != nil {
		return err
	}
	for _, warning := range r.plan.warnings {
		r.warn(warning)
	}
	if r.Clone {
		r.warn(`the clone has archive_mode = off, so that it cannot write to this stanza; ` +
			`give it a stanza of its own, then run "ALTER SYSTEM RESET archive_mode" and restart`)
	}
	if r.same {
		if err := r.checkTail(ctx, r.volume.data); err != nil {
			return err
		}
	}
	return r.checkRoom()
}

// rehearse finds out whether pgBackRest accepts the restore and PostgreSQL accepts the parameters, before the database
// is stopped or its data removed.
func (r *run) rehearse(ctx context.Context) error {
	trial := filepath.Join(r.temp, "trial")
	if err := r.mkdir(trial); err != nil {
		return err
	}
	defer os.RemoveAll(trial)
	if err := r.backrest.accepts(ctx, r.plan.backup.label, trial); err != nil {
		return err
	}
	if err := r.configure(r.Server.Parameters); err != nil {
		return err
	}
	if _, err := r.run(r.tool(ctx, "postgres", "-C", "port", "-D", r.temp)); err != nil {
		return cmp.Or(ctx.Err(), api.Refused("PostgreSQL %s does not accept the target's parameters: %v", r.catalog.version, err))
	}
	return nil
}

// choosePatiently chooses a second time if a segment is missing, because it may be on its way to the archive.
func (r *run) choosePatiently(ctx context.Context) error {
	err := r.choose(ctx)
	_, gap := errors.AsType[gapError](err)
	if gap && sleep.For(ctx, 2*time.Second) == nil {
		err = r.choose(ctx)
	}
	if err != nil {
		return err
	}
	r.report.Backup, r.report.SystemID, r.report.Timeline = r.plan.backup.label, r.catalog.systemID, r.plan.line.tip()
	if u := r.unarchived; len(u.needed) > 0 {
		r.report.Unarchived = &api.PostgresUnarchived{Claim: u.claim, Segments: len(u.needed)}
	}
	return nil
}

// choose reads the repository's catalog, and picks the timeline and the backup to restore.
func (r *run) choose(ctx context.Context) error {
	point, err := api.ParsePostgresPoint(r.To)
	if err != nil {
		return err
	}
	// The volumes are read first, so that the catalog has any segment that a running server archives and removes meanwhile.
	members := r.readMembers()
	for _, w := range members {
		r.sizes[w.systemID] = cmp.Or(r.sizes[w.systemID], w.size)
	}
	if r.catalog, err = r.backrest.catalog(ctx, r.sizes); err != nil {
		return err
	}
	systemID, _ := r.volume.identity()
	r.hadDatabase, r.same = r.hadDatabase || systemID != "", systemID == r.catalog.systemID
	r.unarchived = unarchived{}
	if r.ReplaysUnarchived() {
		return r.planToTheEnd(members, r.evidence(members))
	}
	r.plan, err = r.catalog.plan(point, r.evidence(members))
	return err
}

func (r *run) evidence(members []localWAL) evidence {
	e := evidence{requested: r.Timeline}
	if r.Known.SystemID == r.catalog.systemID {
		e.seen = r.Known.Timeline
	}
	w := furthest(members, r.catalog.systemID)
	timeline, primary := w.timeline(), w.primary
	if r.Live.SystemID == r.catalog.systemID {
		timeline, primary = r.Live.Timeline, r.Live.Primary
	}
	// A clone has its source's system identifier but a timeline of its own, so its data says nothing about the source's
	// timeline. A primary outranks the record of the last restore, because someone may have put the old data back.
	if !r.Clone && timeline != 0 && (primary || timeline >= e.seen) {
		// A primary that crashed does not know that another member has taken over.
		e.seen, e.certain = timeline, primary && len(r.unseen()) == 0
	}
	return e
}

// checkLayout refuses a backup with tablespaces, because a single rename cannot swap files outside the data directory.
// It warns about symbolic links that will be restored as directories.
func (r *run) checkLayout(ctx context.Context) error {
	info, err := r.backrest.info(ctx, "--set="+r.plan.backup.label)
	if err != nil {
		return err
	}
	b := info.Backup[0]
	if len(b.Tablespace) > 0 {
		return api.Refused("backup %s has the tablespace %q; "+
			"Drydock cannot restore a database with tablespaces, so use pgbackrest restore by hand", b.Label, b.Tablespace[0].Name)
	}
	_, err = os.Lstat(filepath.Join(r.volume.data, "pg_wal"))
	lost := errors.Is(err, fs.ErrNotExist)
	for _, link := range b.Link {
		switch {
		case link.Name != "pg_wal":
			r.warn(link.Name + " was a symbolic link, and is restored inside the data directory")
		case lost && !r.Drill && r.Capacity == 0:
			// The data directory is gone, so only the backup still records where pg_wal pointed.
			r.volume.followWAL(link.Destination)
			if err := r.choosePatiently(ctx); err != nil {
				return err
			}
		}
	}
	wal := r.volume.wal
	if wal.target != "" && wal.dir == "" {
		r.warn("pg_wal was a symbolic link to " + wal.target +
			", which is not on a PVC that the executor can write, so it is restored inside the data directory")
	}
	return nil
}

func (r *run) checkRoom() error {
	needed := r.plan.needs(r.catalog.size) + r.unarchived.bytes()
	// If pg_wal is on another volume, the old WAL is copied into the old data, so it needs room here too.
	both := needed + r.volume.wal.bytes()
	r.report.NeededBytes = both
	free, err := r.volume.freeWithoutLeftovers()
	if err != nil {
		return err
	}
	if r.Capacity > 0 {
		free = r.Capacity
	}
	if free >= both {
		return nil
	}
	// The unarchived WAL outlives the old data.
	old := usage(r.volume.data) - r.unarchived.bytes()
	switch {
	case r.Drill:
		return api.Refused("the scratch volume has %s free, and the drill needs %s; set the target's drill.size to at least that",
			bytesText(free), bytesText(needed))
	case free+old < needed:
		return api.Refused("PVC %s would have %s free even without the old data, and the restored copy needs %s; enlarge the PVC",
			r.Claim, bytesText(free+old), bytesText(needed))
	case !r.Overwrite:
		return NoRoom(r.Claim, both, free)
	}
	r.report.Overwrites = true
	return nil
}
