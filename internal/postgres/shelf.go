package postgres

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// A slot is a directory in PGDATA.drydock (the "shelf") that holds a record and one data directory. At first that is
// the copy being restored; after the swap it is the old data. The record cannot be updated atomically with the swap, so
// the restored copy carries a marker file with the slot's name. After a crash, the directory that has the marker is the
// restored one.
type slot struct {
	*volume
	dir string
	record
}

type record struct {
	Operation string `json:"operation"`
	// Whole is false while the slot's data is being written or removed.
	Whole bool      `json:"whole"`
	Until time.Time `json:"until,omitzero"`
	// Undoes is set if the operation is an undo. It names the operation whose old data took this data's place.
	Undoes string `json:"undoes,omitempty"`
}

const (
	recordFile = "record.json"
	markerFile = "drydock-restore"

	versionFile = "PG_VERSION"
	controlFile = "global/pg_control"
)

func (s *slot) content() string { return filepath.Join(s.dir, "data") }

// newSlot creates a slot with an empty data directory. It also tests that the file system can exchange two directories
// atomically.
func (v *volume) newSlot(operation string) (*slot, error) {
	if err := v.makeDirs(v.shelf); err != nil {
		return nil, err
	}
	name := time.Now().UTC().Format("20060102-150405-") + rand.Text()[:6]
	s := &slot{volume: v, dir: filepath.Join(v.shelf, name), record: record{Operation: operation}}
	probe := filepath.Join(s.dir, "probe")
	err := errors.Join(v.mkdir(s.dir), s.save(), v.mkdir(s.content()), v.mkdir(probe))
	if err == nil {
		if err = exchange(probe, s.content()); err != nil {
			err = v.noExchange(err)
		}
	}
	if err = errors.Join(err, os.Remove(probe), syncDirs(v.shelf, filepath.Dir(v.shelf))); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

func (o *owner) makeDirs(dir string) error {
	_, err := os.Lstat(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := o.makeDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	return errors.Join(o.mkdir(dir), syncDirs(filepath.Dir(dir)))
}

func (s *slot) save() error {
	text, err := json.Marshal(s.record)
	if err != nil {
		return err
	}
	return s.write(filepath.Join(s.dir, recordFile), text)
}

// leftover reports whether the slot certainly holds no old data.
func (s *slot) leftover() bool {
	marker, _ := os.ReadFile(filepath.Join(s.content(), markerFile)) // Without a readable marker, the directory may be old data.
	return !s.Whole || string(marker) == filepath.Base(s.dir) || empty(s.content()) || s.inUse()
}

// inUse reports whether the slot's files are the data directory's own. That is what an undo leaves if it is killed right
// after its swap. The server then changes some of the files, so the slot is no copy of anything.
func (s *slot) inUse() bool {
	kept, keptErr := os.Stat(filepath.Join(s.content(), versionFile))
	live, liveErr := os.Stat(filepath.Join(s.data, versionFile))
	return keptErr == nil && liveErr == nil && os.SameFile(kept, live)
}

func (v *volume) removeLeftovers() error {
	slots, _, err := v.slots()
	for _, s := range slots {
		if s.leftover() {
			err = errors.Join(err, s.remove())
		}
	}
	return err
}

// freeWithoutLeftovers returns the free space that the volume has once removeLeftovers has run.
func (v *volume) freeWithoutLeftovers() (int64, error) {
	free, err := v.free()
	if err != nil {
		return 0, err
	}
	slots, _, err := v.slots()
	for _, s := range slots {
		if s.leftover() {
			free += usage(s.dir)
		}
	}
	return free, err
}

// swap exchanges the slot's directory with the data directory, and reports whether that happened. Each
// step is on disk before the next.
func (s *slot) swap(until time.Time, step func()) (swapped bool, err error) {
	// An empty directory gets no marker, because a standby clones the primary only into an empty directory.
	if !empty(s.content()) {
		if err := s.write(filepath.Join(s.content(), markerFile), []byte(filepath.Base(s.dir))); err != nil {
			return false, err
		}
	}
	step()
	s.Whole, s.Until = true, until
	if err := errors.Join(s.save(), s.makeDirs(s.data)); err != nil {
		return false, err
	}
	step()
	if err := exchange(s.content(), s.data); err != nil {
		return false, err
	}
	step()
	if err := syncDirs(s.dir, filepath.Dir(s.data)); err != nil {
		return true, err
	}
	step()
	return true, absent(os.Remove(filepath.Join(s.data, markerFile)))
}

// remove deletes the slot. It first marks the slot as incomplete, so that a half-deleted copy is never mistaken for a
// whole one.
func (s *slot) remove() error {
	if s.Whole {
		s.Whole = false
		// On a full volume the record cannot be written. Removing pg_control instead makes it just as plain that the
		// rest is not a usable database.
		if err := s.save(); err != nil {
			if err := absent(os.Remove(filepath.Join(s.content(), controlFile))); err != nil {
				return err
			}
		}
	}
	if err := os.RemoveAll(s.content()); err != nil {
		return err
	}
	if err := os.RemoveAll(s.dir); err != nil {
		return err
	}
	_ = os.Remove(s.shelf) // This succeeds only if no other slot is left.
	return nil
}

func (s *slot) describe() api.PostgresCopy {
	path, _ := filepath.Rel(s.root, s.content()) // The path was built from the root, so this cannot fail.
	return api.PostgresCopy{Operation: s.Operation, Claim: s.Claim, Path: path, Bytes: usage(s.dir), Until: s.Until, Leftover: s.leftover()}
}

// slots lists the slots on the shelf. An entry without a readable record may not be Drydock's, so it is only returned
// as a warning.
func (v *volume) slots() (slots []*slot, strangers []api.Warning, err error) {
	entries, err := os.ReadDir(v.shelf)
	for _, entry := range entries {
		s := &slot{volume: v, dir: filepath.Join(v.shelf, entry.Name())}
		text, err := os.ReadFile(filepath.Join(s.dir, recordFile))
		if entry.IsDir() && err == nil && json.Unmarshal(text, &s.record) == nil && s.Operation != "" {
			slots = append(slots, s)
		} else if !empty(s.dir) {
			strangers = append(strangers, api.Warning{
				Path:    filepath.Join(v.Directory+".drydock", entry.Name()),
				Message: "this entry has no readable record.json, so it may not be from a restore and was left alone",
			})
		}
	}
	return slots, strangers, absent(err)
}
