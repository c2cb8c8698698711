package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// oldData is a database that an operation has set aside on a member's volume.
type oldData struct {
	slot *slot
	view *volume
	wal  localWAL
}

// kept returns the databases on the volume's shelf.
func (v *volume) kept() (found []oldData, err error) {
	slots, _, err := v.slots()
	for _, s := range slots {
		place := v.Place
		place.Directory = filepath.Join(v.Directory+".drydock", filepath.Base(s.dir), "data")
		view := viewVolume(v.root, place)
		systemID, _ := view.identity()
		if s.leftover() || systemID == "" {
			continue
		}
		old := oldData{slot: s, view: view, wal: view.readWAL()}
		if view.wal.target != "" && v.wal.target != "" {
			old.wal = localWAL{claim: v.Claim, systemID: systemID, primary: old.wal.primary}
			old.wal.unreadable = fmt.Errorf("its pg_wal is a link to %s, which the database in use has taken over", view.wal.target)
		}
		found = append(found, old)
	}
	return found, err
}

func (o oldData) position() api.PostgresOldData {
	return api.PostgresOldData{
		Claim: o.view.Claim, Path: o.view.Directory, Primary: o.wal.primary, Timeline: o.wal.timeline(), LSN: o.wal.reach,
	}
}

// A twin is a second data directory with the content of an old one. On the same volume it takes next to no room or time,
// because its tables and its WAL are hard links to the old files.
//
// A server can recover the twin and move it to a new timeline without harm to the old data, as long as no client connects.
// It then writes to the shared files only by replaying the old data's own WAL, which the old data would replay in any
// case. Everything else that it changes in place is copied.
type twin struct {
	*owner
	old  *volume
	data string
	// link is set if the old data is on the same volume.
	link bool
}

// shared reports whether a file, given by its path in the data directory, may be a hard link.
func shared(name string) bool {
	top, _, nested := strings.Cut(name, "/")
	switch {
	case name == versionFile, top == "pg_wal", top == "pg_log":
		return true
	case name == controlFile:
		return false
	}
	return nested && !strings.HasPrefix(top, "pg_")
}

// each calls visit for every file and directory of the old data, and for its WAL as if that were inside it.
func (t twin) each(visit func(name string, info fs.FileInfo) error) error {
	walk := func(dir, prefix string, skip func(name string) bool) error {
		return filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			name := strings.TrimPrefix(strings.TrimPrefix(path, dir), "/")
			switch {
			case name != "" && skip(name) && info != nil && info.IsDir():
				return fs.SkipDir
			case name != "" && skip(name):
				return nil
			case err != nil || prefix+name == "":
				return err
			}
			return visit(filepath.Join(prefix, name), info)
		})
	}
	if err := walk(t.old.data, "", func(name string) bool { return name == "pg_wal" }); err != nil {
		return err
	}
	// The root of a WAL volume may hold other things, such as lost+found.
	return walk(t.old.walDir(), "pg_wal", func(name string) bool {
		return t.old.wal.dir != "" && !strings.Contains(name, "/") && !walName.MatchString(name)
	})
}

func (t twin) source(name string) string {
	rest, isWAL := strings.CutPrefix(name, "pg_wal/")
	if isWAL {
		return filepath.Join(t.old.walDir(), rest)
	}
	return filepath.Join(t.old.data, name)
}

func (t twin) links(name string) bool {
	return t.link && shared(name) && (t.old.wal.dir == "" || !strings.HasPrefix(name, "pg_wal/"))
}

// needs returns the room that the twin takes.
func (t twin) needs() (bytes int64, err error) {
	err = t.each(func(name string, info fs.FileInfo) error {
		if info.IsDir() || !t.links(name) {
			bytes += info.Size()
		}
		return nil
	})
	return bytes, err
}

// fill adds the directories of the old data, and the files that pick selects. They are on disk when it returns.
func (t twin) fill(pick func(name string) (bool, error)) error {
	dirs := []string{t.data}
	err := t.each(func(name string, info fs.FileInfo) error {
		to := filepath.Join(t.data, name)
		if info.IsDir() {
			dirs = append(dirs, to)
			return errors.Join(t.makeDirs(to), os.Chmod(to, info.Mode().Perm()))
		}
		picked, err := pick(name)
		if err != nil || !picked {
			return err
		}
		return t.add(name, info)
	})
	return errors.Join(err, syncDirs(dirs...))
}

func (t twin) add(name string, info fs.FileInfo) error {
	from, to := t.source(name), filepath.Join(t.data, name)
	// Writing over a file could write through a hard link.
	if err := absent(os.Remove(to)); err != nil {
		return err
	}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return errors.Join(os.Symlink(target, to), t.give(to))
	case !info.Mode().IsRegular(), t.links(name) && os.Link(from, to) == nil:
		return nil
	}
	return errors.Join(t.copyTree(from, to), os.Chmod(to, info.Mode().Perm()))
}
