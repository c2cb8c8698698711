package postgres

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Restore restores a backup beside the data directory, replays the WAL, verifies the result, and swaps the two
// directories. No server may be running on the volume. Unless Overwrite has to remove the old data, the data directory
// holds either the old database or the verified new one at every instant.
func Restore(ctx context.Context, root string, o Options, progress func(api.Progress)) (api.PostgresRestoreReport, error) {
	return with(ctx, root, o, progress, (*run).restore)
}

func (r *run) restore(ctx context.Context) (err error) {
	if err := r.makeRoom(ctx); err != nil {
		return err
	}
	s, err := r.volume.newSlot(r.Operation)
	if err != nil {
		return err
	}
	defer func() {
		if r.report.Data != api.PostgresRestored || r.report.Kept == nil {
			if err := s.remove(); err != nil {
				r.warn(fmt.Sprintf(`the restore's working copy could not be removed (%v); remove it with "drydock postgres discard TARGET --operation %s"`, err, api.ShellWord(r.Operation)))
			}
		}
	}()
	if err := r.restoreFiles(ctx, s.content()); err != nil {
		return err
	}
	if err := r.recoverAndVerify(ctx, s.content()); err != nil {
		return err
	}
	if r.VerifyRepository {
		r.progress(api.Progress{Phase: PhaseRepository})
		switch err := r.backrest.verify(ctx, ""); {
		case errors.Is(err, errUnverified):
			r.warn("only the backup and the WAL that were restored have been checked; " + err.Error())
		case err != nil:
			return err
		default:
			r.report.Passed = append(r.report.Passed, "pgbackrest verify")
		}
	}
	if err := ctx.Err(); err != nil || r.Drill {
		return err
	}
	return r.swap(s)
}

func (r *run) restoreFiles(ctx context.Context, data string) error {
	began, b := time.Now(), r.plan.backup
	done := func(share float64) {
		r.progress(api.Progress{Phase: PhaseRestore, Done: int64(share * 100), Total: 100, Bytes: int64(share * float64(b.bytes))})
	}
	done(0)
	if err := r.backrest.restore(ctx, b.label, data, r.Server.Processes, done); err != nil {
		return err
	}
	r.report.Took.Restore = since(began)
	if err := r.checkPatroniOfBackup(data); err != nil {
		return err
	}
	if r.same {
		return nil
	}
	return r.checkTail(ctx, data)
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
	slots, _, err := r.volume.slots()
	for _, s := range slots {
		if s.leftover() {
			err = errors.Join(err, s.remove())
		}
	}
	if err != nil || !r.report.Overwrites {
		return err
	}
	// The backup is about to become the only copy of the data, so it is checked first.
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
	if err := errors.Join(r.write(filepath.Join(s.content(), "OVERWRITTEN"), []byte(notice)), ctx.Err()); err != nil {
		return errors.Join(err, s.remove())
	}
	r.progress(api.Progress{Phase: PhaseOverwrite})
	swapped, err := s.swap(time.Time{}, func() {})
	if swapped {
		r.report.Data = api.PostgresRemoved
		err = errors.Join(err, r.volume.wal.clear())
	}
	return errors.Join(err, s.remove())
}
