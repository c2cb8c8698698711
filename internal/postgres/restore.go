package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Restore restores a backup beside the data directory, replays the WAL, verifies the result, and swaps the two
// directories. No server may be running on the volume. Unless Overwrite has to remove the old data, the data directory
// holds either the old database or the verified new one at every instant.
func Restore(ctx context.Context, root string, o Options, progress func(api.Progress)) (api.PostgresRestoreReport, error) {
	r := &run{Options: o, progress: progress, stopped: true}
	return r.with(ctx, root, r.check, r.restore)
}

func (r *run) restore(ctx context.Context) (err error) {
	if err := r.makeRoom(ctx); err != nil {
		return err
	}
	s, err := r.volume.newSlot(r.Operation)
	if err != nil {
		return err
	}
	defer r.dropUnlessKept(s)
	if err := r.restoreFiles(ctx, s.content()); err != nil {
		return err
	}
	if err := r.recoverAndVerify(ctx, s.content()); err != nil {
		return err
	}
	if r.VerifyRepository {
		r.progress(api.Progress{Phase: PhaseRepository})
		err := r.backrest.verify(ctx, "")
		switch {
		case errors.Is(err, errUnverified):
			r.warn("only the backup and the WAL that were restored have been checked; " + err.Error())
		case err != nil:
			return err
		default:
			r.report.Passed = append(r.report.Passed, "pgbackrest verify")
		}
	}
	if r.Drill {
		return cmp.Or(ctx.Err(), r.checkCurrent(ctx))
	}
	if err := cmp.Or(ctx.Err(), r.queueUnarchived(s.content())); err != nil {
		return err
	}
	return r.swap(s)
}

// dropUnlessKept removes the run's slot, unless the swap has left data in it that is to be kept.
func (r *run) dropUnlessKept(s *slot) {
	if r.report.Data == api.PostgresRestored && r.report.Kept != nil {
		return
	}
	if err := s.remove(); err != nil {
		r.warn(fmt.Sprintf(`the working copy could not be removed (%v); `+
			`remove it with "drydock postgres discard TARGET --operation %s"`, err, api.ShellWord(r.Operation)))
	}
}

func (r *run) restoreFiles(ctx context.Context, data string) error {
	began, b := time.Now(), r.plan.backup
	done := func(share float64) {
		r.progress(api.Progress{
			Phase: PhaseRestore, Done: int64(share * 100), Total: 100, Unit: api.UnitPercent, Bytes: int64(share * float64(b.bytes)),
		})
	}
	done(0)
	if err := r.backrest.restore(ctx, b.label, data, r.Server.Processes, done); err != nil {
		return err
	}
	r.report.Took.Restore = since(began)
	if err := r.checkPatroniOfBackup(data); err != nil {
		return err
	}
	if err := r.confirmSegmentSize(ctx, data); err != nil {
		return err
	}
	if err := r.supplyUnarchived(data, r.unarchived.names()); err != nil || r.same {
		return err
	}
	return r.checkTail(ctx, data)
}

// confirmSegmentSize plans again if the restored control file shows that the WAL segment size was inferred wrongly.
func (r *run) confirmSegmentSize(ctx context.Context, data string) error {
	c, err := r.control(ctx, data)
	if err != nil {
		return err
	}
	size, err := strconv.ParseUint(c["Bytes per WAL segment"], 10, 32)
	if err != nil || segmentSize(size) == r.catalog.size {
		return err
	}
	restored := r.plan.backup.label
	r.sizes[r.catalog.systemID] = segmentSize(size)
	if err := r.choosePatiently(ctx); err != nil || r.plan.backup.label == restored {
		return err
	}
	return api.Failed("backup %s was taken while backup %s was restored; restore again", r.plan.backup.label, restored)
}

func (r *run) swap(s *slot) error {
	var until time.Time
	if r.KeepOld > 0 {
		until = time.Now().Add(r.KeepOld.Std()).UTC().Round(time.Second)
	}
	progress := api.Progress{Phase: PhaseSwap, Total: 4}
	r.progress(progress)
	swapped, err := s.swap(until, func() {
		progress.Done++
		r.progress(progress)
	})
	if !swapped {
		return err
	}
	r.report.Data = api.PostgresRestored
	if err == nil {
		err = s.takeWAL()
	}
	if err == nil {
		err = s.linkWAL()
	}
	if !r.report.Overwrites && !empty(s.content()) {
		r.report.Kept = []api.PostgresCopy{s.describe()}
	}
	return err
}

// makeRoom removes the unfinished copies of restores that were killed. It also removes the old data, if there is no
// room otherwise and Overwrite allows it.
func (r *run) makeRoom(ctx context.Context) error {
	if err := r.volume.removeLeftovers(); err != nil || !r.report.Overwrites {
		return err
	}
	// The backup is about to become the only copy of the data, so it is checked first.
	if err := r.checkUnarchived(ctx); err != nil {
		return err
	}
	if err := r.rehearse(ctx); err != nil {
		return fmt.Errorf("the old data was not removed: %w", err)
	}
	r.progress(api.Progress{Phase: PhaseRepository})
	if err := r.backrest.verify(ctx, r.plan.backup.label); err != nil {
		return fmt.Errorf("the old data was not removed: %w", err)
	}
	s, err := r.volume.newSlot(r.Operation)
	if err != nil {
		return err
	}
	// A notice is left in the data directory. If that were empty, the image or Patroni would create an empty database
	// and serve it.
	notice := "Drydock removed the database that was here, to make room for restore " + r.Operation + ", which did not finish.\n"
	err = errors.Join(r.saveUnarchived(filepath.Join(s.content(), savedWAL)),
		r.write(filepath.Join(s.content(), "OVERWRITTEN"), []byte(notice)))
	if err := errors.Join(err, ctx.Err()); err != nil {
		return errors.Join(err, s.remove())
	}
	r.progress(api.Progress{Phase: PhaseOverwrite})
	swapped, err := s.swap(time.Time{}, func() {})
	if swapped {
		r.report.Data, r.unarchived.dir = api.PostgresRemoved, filepath.Join(r.volume.data, savedWAL)
		err = errors.Join(err, r.volume.wal.clear())
	}
	return errors.Join(err, s.remove())
}
