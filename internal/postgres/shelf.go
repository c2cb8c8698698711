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

// A slot on the shelf holds a record and one data directory. That is first the copy being restored and,
// after the exchange, the old data. The record cannot change in the same step, so the copy carries a
// marker with the slot's name: whichever side has it is the restored one.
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
}

const (
	recordFile = "record.json"
	markerFile = "drydock-restore"
)

func (s *slot) content() string { return filepath.Join(s.dir, "data") }

// newSlot makes a slot with an empty directory, and proves that the volume can exchange directories.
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

func (v *volume) makeDirs(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := v.makeDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	return errors.Join(v.mkdir(dir), syncDirs(filepath.Dir(dir)))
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
	marker, _ := os.ReadFile(filepath.Join(s.content(), markerFile)) // unreadable is "not ours"
	return !s.Whole || string(marker) == filepath.Base(s.dir) || empty(s.content())
}

// swap exchanges the slot's directory with the data directory, and reports whether that happened. Each
// step is on disk before the next.
func (s *slot) swap(until time.Time, step func()) (swapped bool, err error) {
	// An empty directory must stay so, or no standby is cloned into it.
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

// remove empties the slot in an order that never leaves half a copy looking whole.
func (s *slot) remove() error {
	if s.Whole {
		s.Whole = false
		// On a full volume the record cannot be written. With no control file, the rest is plainly no database.
		if err := s.save(); err != nil {
			if err := absent(os.Remove(filepath.Join(s.content(), "global", "pg_control"))); err != nil {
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
	_ = os.Remove(s.shelf) // only if it is empty
	return nil
}

func (s *slot) describe() api.PostgresCopy {
	path, _ := filepath.Rel(s.root, s.content()) // it was joined to the root
	return api.PostgresCopy{Operation: s.Operation, Claim: s.Claim, Path: path, Bytes: usage(s.dir), Until: s.Until, Leftover: s.leftover()}
}

// slots reads the shelf. What has no readable record is not ours, and is only named.
func (v *volume) slots() (slots []*slot, strangers []api.Warning, err error) {
	entries, err := os.ReadDir(v.shelf)
	for _, entry := range entries {
		s := &slot{volume: v, dir: filepath.Join(v.shelf, entry.Name())}
		text, err := os.ReadFile(filepath.Join(s.dir, recordFile))
		if entry.IsDir() && err == nil && json.Unmarshal(text, &s.record) == nil && s.Operation != "" {
			slots = append(slots, s)
		} else if !empty(s.dir) {
			strangers = append(strangers, api.Warning{Path: filepath.Join(v.Directory+".drydock", entry.Name()), Message: "it has no record of a restore, and is left alone"})
		}
	}
	return slots, strangers, absent(err)
}
