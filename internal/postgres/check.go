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
)

// run is one check or restore.
type run struct {
	Options
	*programs
	volume   *volume
	backrest *backrest
	progress func(api.Progress)
	began    time.Time

	catalog catalog
	plan    plan
	// hadDatabase is set if the data directory holds a database, and same if it is that of the backups.
	hadDatabase, same bool
	report            api.PostgresRestoreReport
}

// Check plans a restore on the volume at root, and objects to whatever it can see would stop it. It
// writes nothing there, and the database may be running.
func Check(ctx context.Context, root string, o Options, progress func(api.Progress)) (api.PostgresRestoreReport, error) {
	return with(ctx, root, o, progress, (*run).rehearse)
}

// with checks, and then goes on.
func with(ctx context.Context, root string, o Options, progress func(api.Progress), then func(*run, context.Context) error) (_ api.PostgresRestoreReport, err error) {
	r := &run{Options: o, progress: progress, began: time.Now(), report: api.PostgresRestoreReport{
		Drill: o.Drill, Source: o.Source, To: o.To, Data: api.PostgresUnchanged, Warnings: []api.Warning{},
	}}
	progress(api.Progress{Phase: PhasePlan})
	if r.volume, err = openVolume(root, o.Place); err != nil {
		return r.report, err
	}
	if r.programs, err = newPrograms(r.volume.owner, o.Server.Superuser); err != nil {
		return r.report, err
	}
	defer r.close()
	if err = r.check(ctx); err == nil {
		err = then(r, ctx)
	}
	return r.report, err
}

func (r *run) warn(message string) {
	r.report.Warnings = append(r.report.Warnings, api.Warning{Path: r.Repository.Stanza, Message: message})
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
	err = r.choose(ctx)
	if _, gap := errors.AsType[gapError](err); gap && sleep(ctx, 2*time.Second) == nil {
		err = r.choose(ctx)
	}
	if err != nil {
		return err
	}
	r.report.Backup, r.report.SystemID, r.report.Timeline = r.plan.backup.label, r.catalog.systemID, r.plan.line.tip()
	for _, warning := range r.plan.warnings {
		r.warn(warning)
	}
	if r.Clone {
		r.warn(`the clone has archive_mode = off, so that it cannot write to this stanza; give it one of its own, then run "ALTER SYSTEM RESET archive_mode" and restart`)
	}
	if err := r.find(ctx, r.Server.Programs, r.catalog.version); err != nil {
		return err
	}
	if err := r.checkLayout(ctx); err != nil {
		return err
	}
	if r.same {
		if err := r.checkTail(ctx, r.volume.data); err != nil {
			return err
		}
	}
	unseen := r.Capacity > 0 && !r.Drill
	if (r.same || unseen) && r.plan.point.Latest() && !r.Clone {
		r.warnUnarchived(ctx)
	}
	return r.checkRoom()
}

// rehearse finds out whether pgBackRest accepts the restore, and the server its settings, before anything
// is stopped or removed for them.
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

func (r *run) choose(ctx context.Context) error {
	point, err := api.ParsePostgresPoint(r.To)
	if err != nil {
		return err
	}
	if r.catalog, err = r.backrest.catalog(ctx); err != nil {
		return err
	}
	e := evidence{requested: r.Timeline}
	if r.Known.SystemID == r.catalog.systemID {
		e.seen = r.Known.Timeline
	}
	live, primary := r.volume.identity()
	r.hadDatabase = live.SystemID != ""
	// A clone's data has the source's identity, and a timeline of its own.
	if r.same = live.SystemID == r.catalog.systemID; r.same && !r.Clone && live.Timeline >= e.seen {
		e.seen, e.certain = live.Timeline, primary
	}
	r.plan, err = r.catalog.plan(point, e)
	return err
}

// checkLayout objects to a backup with parts outside its data directory, which no one step could swap.
func (r *run) checkLayout(ctx context.Context) error {
	info, err := r.backrest.info(ctx, "--set="+r.plan.backup.label)
	if err != nil {
		return err
	}
	b := info.Backup[0]
	if len(b.Tablespace) > 0 {
		return api.Refused("backup %s has the tablespace %q; only a database that lies wholly in its data directory can be restored", b.Label, b.Tablespace[0].Name)
	}
	_, err = os.Lstat(filepath.Join(r.volume.data, "pg_wal"))
	lost := errors.Is(err, fs.ErrNotExist)
	for _, link := range b.Link {
		switch {
		case link.Name != "pg_wal":
			r.warn(link.Name + " was a link, and is restored inside the data directory")
		case lost && !r.Drill && r.Capacity == 0:
			// Only the backup still knows where the WAL belongs.
			r.volume.followWAL(link.Destination)
		}
	}
	if wal := r.volume.wal; wal.target != "" && wal.dir == "" {
		r.warn("pg_wal was a link to " + wal.target + ", which is not on a claim that the executor can write, so it is restored inside the data directory")
	}
	return nil
}

func (r *run) checkRoom() error {
	needed := r.plan.needs(r.catalog.size)
	// WAL that lies behind a link joins the old data.
	both := needed + r.volume.wal.bytes()
	r.report.NeededBytes = both
	free, err := r.volume.free()
	if err != nil {
		return err
	}
	if r.Capacity > 0 {
		free = r.Capacity
	}
	slots, _, err := r.volume.slots()
	if err != nil {
		return err
	}
	for _, s := range slots {
		if s.leftover() {
			free += usage(s.dir)
		}
	}
	if free >= both {
		return nil
	}
	switch old := usage(r.volume.data); {
	case r.Drill:
		return api.Refused("the scratch volume has %s free, and the drill needs %s; set the target's drill.size", bytesText(free), bytesText(needed))
	case free+old < needed:
		return api.Refused("claim %s would have %s free even without the old data, and the restored copy needs %s; enlarge it", r.Claim, bytesText(free+old), bytesText(needed))
	case !r.Overwrite:
		return NoRoom(r.Claim, both, free)
	}
	r.report.Overwrites = true
	return nil
}
