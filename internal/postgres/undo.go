package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// UndoOptions are what an undo needs besides the Options of a restore.
type UndoOptions struct {
	// Operation is the ID of the operation whose old data is put back.
	Operation      string `json:"operation"`
	WithoutBackups bool   `json:"withoutBackups,omitempty"`
	// Finish is set if an earlier undo may have swapped the data, and has not emptied the standbys.
	Finish bool `json:"finish,omitempty"`
	// Fork is where the new timeline begins, and Wait is how long the archive may take to get there. Only AwaitArchived
	// uses them.
	Fork lsn          `json:"fork,omitempty"`
	Wait api.Duration `json:"wait,omitempty"`
}

// undo holds the state of one undo, or of its check.
type undo struct {
	*run
	// old is the database that is put back. It has no view if none was found, and no slot if it is in place already.
	old oldData
	// others is the WAL of every data directory on the volumes, in use or kept.
	others []localWAL
}

// CheckUndo reports the old data on the volume at root, if there is any, and returns an error for anything that would make
// putting it back fail. It writes nothing to the volume, so the database may be running.
func CheckUndo(ctx context.Context, root string, o Options, progress func(api.Progress)) (api.PostgresRestoreReport, error) {
	u := &undo{run: &run{Options: o, progress: progress}}
	return u.with(ctx, root, u.check)
}

// Undo puts the old data of an operation back on a new timeline, and sets aside the data that it replaces. No server may be
// running on the volumes. The old data stays usable until one rename has put its twin in place.
func Undo(ctx context.Context, root string, o Options, progress func(api.Progress)) (api.PostgresRestoreReport, error) {
	u := &undo{run: &run{Options: o, progress: progress, stopped: true}}
	return u.with(ctx, root, u.check, u.putBack)
}

// NoOldData returns the refusal of an undo that finds nothing to put back.
func NoOldData(target, operation string) error {
	return api.Refused(`no member's volume has a database that operation %s set aside; it was discarded or put back, or there was none. `+
		`"drydock postgres discard %[2]s --dry-run" lists what is kept, and "drydock postgres backups %[2]s" what can be restored`,
		operation, target)
}

func (u *undo) refuse(format string, args ...any) error {
	return api.Refused("the old data of operation %s cannot be put back: %s", u.Undo.Operation, fmt.Sprintf(format, args...))
}

func (u *undo) check(ctx context.Context) error {
	if err := cmp.Or(u.volume.checkWritable(), u.checkPatroni(), u.chooseOld()); err != nil || u.old.view == nil {
		return err
	}
	view, w := u.old.view, u.old.wal
	found := u.old.position()
	found.Bytes = usage(view.data) + view.wal.bytes()
	u.report.Old, u.report.SystemID, u.report.Timeline, u.report.NeededBytes = &found, w.systemID, w.timeline(), found.Bytes
	switch {
	case w.unreadable != nil:
		return u.refuse("its WAL on PVC %s cannot be read (%v)", w.claim, w.unreadable)
	case w.reach == 0 || w.checkpoint >= w.size.start(w.size.of(w.reach)+1):
		return u.refuse("its WAL on PVC %s is gone, so no server can start on it", w.claim)
	case !empty(filepath.Join(view.data, "pg_tblspc")):
		return u.refuse("it has tablespaces, which are outside its directory and were not set aside with it")
	case !w.primary:
		u.warn("the old data is a standby's, because the last primary's was not found; commits that had not reached it are not in it")
	}
	version, err := os.ReadFile(filepath.Join(view.data, versionFile))
	if err != nil {
		return err
	}
	u.catalog = catalog{systemID: w.systemID, version: strings.TrimSpace(string(version)), archive: archive{size: w.size}}
	if err := u.find(ctx, u.Server.Programs, u.catalog.version); err != nil {
		return err
	}
	if err := u.checkBackups(ctx); err != nil || u.old.slot == nil {
		return err
	}
	return u.checkTwinFits()
}

// chooseOld picks the copy of the member that had come furthest.
func (u *undo) chooseOld() error {
	volumes := []*volume{u.volume}
	for _, peer := range u.Peers {
		volumes = append(volumes, viewVolume(peer.Root, peer.Place))
	}
	var candidates []localWAL
	for _, v := range volumes {
		kept, err := v.kept()
		if err != nil {
			return err
		}
		u.others = append(u.others, v.readWAL())
		for _, old := range kept {
			u.others = append(u.others, old.wal)
			if old.slot.Operation != u.Undo.Operation {
				continue
			}
			candidates = append(candidates, old.wal)
			if u.old.view == nil || old.position().Compare(u.old.position()) > 0 {
				u.old = old
			}
		}
	}
	slots, _, err := u.volume.slots()
	i := slices.IndexFunc(slots, func(s *slot) bool { return s.Undoes == u.Undo.Operation && !s.leftover() })
	switch {
	case err != nil:
		return err
	case i >= 0 && u.Undo.Finish && u.others[0].primary:
		u.old = oldData{view: u.volume, wal: u.others[0]}
		u.warn("undo " + slots[i].Operation + " has put the old data back already; this one only makes the standbys clone it")
		return nil
	case i >= 0:
		return AlreadyUndone(u.Source, slots[i].Operation)
	case !u.stopped:
		return nil // The worker compares what the checks have found on each volume.
	case u.old.view == nil:
		return NoOldData(u.Source, u.Undo.Operation)
	}
	u.catalog.systemID = u.old.wal.systemID
	blind := u.blindSpot(candidates, u.old.wal)
	if blind != "" {
		return u.refuse("it could lack the latest commits, because %s", blind)
	}
	return nil
}

// AlreadyUndone returns the refusal of a second undo, which must not be taken for a wish to reverse the first.
func AlreadyUndone(target, undo string) error {
	return api.Refused(`undo %s has put the old data back already; to return to the data that it replaced, `+
		`run "drydock postgres undo %s --operation %s"`, undo, target, api.ShellWord(undo))
}

// checkBackups refuses old data that could not be restored again once it is in use. It sets the report's Backup if it can.
func (u *undo) checkBackups(ctx context.Context) error {
	if u.Repository.Stanza == "" {
		return nil
	}
	why, err := u.missingBackups(ctx)
	if err != nil {
		why = "the repository cannot be used (" + err.Error() + ")"
	}
	switch {
	case ctx.Err() != nil || why == "":
		return ctx.Err()
	case !u.Undo.WithoutBackups:
		return u.refuse("the backups would not lead to it: %s. To put it back anyway, pass --without-backups, and then take a full backup", why)
	}
	u.warn("the backups do not lead to the old data: " + why + "; take a full backup as soon as the database serves")
	return nil
}

// missingBackups says why no backup, with the archive and the old data's own WAL, leads to the old data, or returns "".
func (u *undo) missingBackups(ctx context.Context) (why string, err error) {
	w := u.old.wal
	if u.backrest, err = newBackrest(ctx, u.programs, u.Repository); err != nil {
		return "", err
	}
	c, err := u.backrest.catalog(ctx, map[string]segmentSize{w.systemID: w.size})
	if err != nil {
		return "", err
	}
	if c.systemID == w.systemID {
		u.catalog = c
	}
	end := w.size.of(w.reach)
	// A backup that was taken after the old data's end is not on its way.
	c.backups = slices.DeleteFunc(slices.Clone(c.backups), func(b backup) bool {
		return b.timeline == w.timeline() && w.size.of(b.start) > end
	})
	if len(c.backups) == 0 {
		return "every backup is newer than it", nil
	}
	why = c.with(w).missesOf(Position{Known: Known{SystemID: w.systemID, Timeline: w.timeline()}, Completed: end})
	if why == "" {
		why, err = c.contradiction(w)
	}
	if why != "" || err != nil {
		return why, err
	}
	u.plan.backup, err = c.before(api.PostgresPoint{}, w.line)
	u.report.Backup = u.plan.backup.label
	return "", err
}

func (u *undo) twin(data string) twin {
	return twin{owner: u.volume.owner, old: u.old.view, data: data, link: u.old.slot.volume == u.volume}
}

func (u *undo) checkTwinFits() error {
	needed, err := u.twin("").needs()
	if err != nil {
		return err
	}
	// The new timeline begins with segments of its own, and the WAL behind a link moves into the data that is set aside.
	needed += 3*int64(u.old.wal.size) + u.volume.wal.bytes()
	free, err := u.volume.freeWithoutLeftovers()
	if err == nil && free < needed {
		return NoRoomToUndo(u.Claim, needed, free)
	}
	return err
}

// NoRoomToUndo returns the refusal for a PVC that cannot hold the old data beside the data that it replaces.
func NoRoomToUndo(claim string, needed, free int64) error {
	return api.Refused(`PVC %s has %s free, and the undo needs %s beside the data that it replaces; `+
		`enlarge the PVC, or remove other operations' copies with "drydock postgres discard TARGET --operation ID"`,
		claim, bytesText(free), bytesText(needed))
}

func (u *undo) putBack(ctx context.Context) error {
	if err := u.volume.removeLeftovers(); err != nil {
		return err
	}
	if u.old.slot == nil {
		u.report.Data = api.PostgresRestored
		u.report.Reached = &api.PostgresReached{LSN: u.old.wal.reach, Time: u.began.UTC(), NewTimeline: u.old.wal.timeline()}
		return nil
	}
	s, err := u.volume.newSlot(u.Operation)
	if err != nil {
		return err
	}
	defer u.dropUnlessKept(s)
	s.Undoes = u.Undo.Operation
	t := u.twin(s.content())
	if err := u.branch(ctx, t); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("the old data is still kept, and was not put back: %w", err))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if t.link && u.old.view.wal.dir != "" {
		// The operation that set the data aside was killed before it moved the WAL, so only the old data has the link.
		u.volume.wal = u.old.view.wal
	}
	err = u.swap(s)
	if u.report.Data == api.PostgresRestored && t.link {
		// The old data's files are now the database's, so its directory is no copy any more.
		err = errors.Join(err, u.old.slot.remove())
	}
	return err
}

// AwaitArchived returns once the archive leads from a backup to the timeline that an undo began, which Known names. Only
// the database's own server can archive it, so this also shows that its archiving works.
func AwaitArchived(ctx context.Context, root string, o Options, progress func(api.Progress)) (api.PostgresRestoreReport, error) {
	r := &run{Options: o, progress: progress}
	return r.with(ctx, root, r.readCatalog, func(ctx context.Context) error {
		at := Position{Known: o.Known, Seen: time.Now(), Completed: r.catalog.size.of(o.Undo.Fork) - 1}
		why, err := r.awaitArchive(ctx, at, o.Undo.Wait.Std())
		if why != "" {
			return api.Failed("%s; %s", why, archiverAdvice)
		}
		return err
	})
}

func (r *run) readCatalog(ctx context.Context) (err error) {
	if r.backrest, err = newBackrest(ctx, r.programs, r.Repository); err != nil {
		return err
	}
	r.catalog, err = r.backrest.catalog(ctx, r.sizes)
	return err
}

// dropSuperseded removes a standby's copy of the database that an undo has put back on the first member, if the standby
// has no room to clone otherwise. A copy that goes further than what was put back stays.
func (v *volume) dropSuperseded(o StandbyOptions) error {
	free, err := v.free()
	if err != nil || o.PutBack == nil || free >= o.NeededBytes {
		return err
	}
	kept, err := v.kept()
	for _, old := range kept {
		if old.slot.Operation == o.Undoes && old.wal.unreadable == nil && old.position().Compare(*o.PutBack) <= 0 {
			err = errors.Join(err, old.slot.remove())
		}
	}
	return err
}
