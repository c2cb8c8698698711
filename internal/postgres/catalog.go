package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// stanzaInfo is the part of "pgbackrest info" that a plan needs.
type stanzaInfo struct {
	Status struct {
		Code    int
		Message string
	}
	Repo []struct{ Status struct{ Message string } }
	// DB has an entry for each major version that the stanza has had. The current database is last.
	DB []struct {
		ID       int
		SystemID uint64 `json:"system-id"`
		Version  string
	}
	Backup []backupInfo
}

type backupInfo struct {
	Label     string
	Database  struct{ ID int }
	Archive   struct{ Start, Stop string }
	LSN       struct{ Start, Stop lsn }
	Timestamp struct{ Start, Stop int64 }
	Info      struct{ Size int64 }
	// pgBackRest lists these only when it is asked for one backup with --set.
	Tablespace, Link []struct{ Name, Destination string }
}

// info runs "pgbackrest info". It checks the stanza's status in the output, because the command exits with 0 even if
// there is no repository.
func (b *backrest) info(ctx context.Context, args ...string) (info stanzaInfo, err error) {
	out, err := b.run(b.call(ctx, append(args, "--output=json", "info")...))
	if err != nil {
		return info, err
	}
	var stanzas []stanzaInfo
	if err := json.Unmarshal([]byte(out), &stanzas); err != nil || len(stanzas) != 1 {
		return info, api.Failed("pgbackrest info did not print the expected JSON for stanza %s: %s", b.stanza, brief(out))
	}
	info = stanzas[0]
	if info.Status.Code == 0 && len(info.DB) > 0 && len(info.Backup) > 0 {
		return info, nil
	}
	why := info.Status.Message
	if len(info.Repo) > 0 {
		why = info.Repo[0].Status.Message
	}
	return info, api.Refused("the repository has no usable backup of stanza %s: %s", b.stanza, brief(why))
}

// catalog lists the stanza. sizes has the WAL segment size of each system identifier for which that is known.
func (b *backrest) catalog(ctx context.Context, sizes map[string]segmentSize) (c catalog, err error) {
	info, err := b.info(ctx)
	if err != nil {
		return c, err
	}
	db := info.DB[len(info.DB)-1]
	c.systemID, c.version = strconv.FormatUint(db.SystemID, 10), db.Version
	// An offline backup has no WAL position from which recovery could continue.
	usable := slices.DeleteFunc(info.Backup, func(b backupInfo) bool { return b.Database.ID != db.ID || b.LSN.Stop == 0 })
	if len(usable) == 0 {
		return c, api.Refused("stanza %s has no online backup of its current database, which is PostgreSQL %s; "+
			"take a backup while the server is running", b.stanza, db.Version)
	}
	for _, b := range usable {
		c.backups = append(c.backups, backup{
			label: b.Label, timeline: timelineOf(b.Archive.Stop), start: b.LSN.Start, stop: b.LSN.Stop, bytes: b.Info.Size,
			// pgBackRest rounds times down to the second, so the end is rounded up to be safe.
			started: time.Unix(b.Timestamp.Start, 0), finished: time.Unix(b.Timestamp.Stop+1, 0),
		})
	}
	c.archive, err = b.list(ctx, fmt.Sprintf("archive/%s/%s-%d", b.stanza, db.Version, db.ID), sizes[c.systemID], usable)
	return c, err
}

// sizeOfSegments infers the WAL segment size, which pgBackRest does not report. It is the size at which each backup's
// start LSN falls in the segment that the backup names. A backup that starts at a multiple of 4 GiB fits any size, so the
// names of the archived segments are consulted too, and the restored control file has the last word.
func sizeOfSegments(backups []backupInfo, names []string) segmentSize {
	fitting := slices.DeleteFunc(slices.Clone(segmentSizes), func(size segmentSize) bool {
		misplaces := func(b backupInfo) bool {
			return size.name(segment{timelineOf(b.Archive.Start), size.of(b.LSN.Start)}) != b.Archive.Start
		}
		return slices.ContainsFunc(backups, misplaces) || slices.ContainsFunc(names, func(name string) bool {
			s, _ := size.parse(name)
			return size.name(s) != name
		})
	})
	// Where the archive passes such a multiple, any size but the largest that fits would leave a gap.
	passes := slices.ContainsFunc(names, func(name string) bool { return name[8:16] != names[0][8:16] })
	if len(fitting) == 0 || (!passes && slices.Contains(fitting, usualSize)) {
		return usualSize
	}
	return slices.Max(fitting)
}

var (
	segmentFile = regexp.MustCompile(`^([0-9A-F]{24})-([0-9a-f]{40})(\.[a-z0-9]+)?$`)
	historyFile = regexp.MustCompile(`^[0-9A-F]{8}\.history$`)
)

// list reads the archive in dir. If size is zero, it is inferred.
func (b *backrest) list(ctx context.Context, dir string, size segmentSize, backups []backupInfo) (archive, error) {
	a := archive{size: size, segments: map[segment]string{}, histories: map[uint32]history{}, files: map[segment]string{}}
	out, err := b.run(b.call(ctx, "--recurse", "--output=json", "repo-ls", dir))
	if err != nil {
		return a, err
	}
	var files map[string]struct{ Time int64 }
	if err := json.Unmarshal([]byte(out), &files); err != nil {
		return a, fmt.Errorf("reading the list of %s: %w", dir, err)
	}
	sums, paths := map[string]string{}, map[string]string{}
	for name, file := range files {
		match := segmentFile.FindStringSubmatch(path.Base(name))
		if match != nil {
			sums[match[1]], paths[match[1]] = match[2], dir+"/"+name
		}
		if !historyFile.MatchString(name) {
			continue
		}
		text, err := b.run(b.call(ctx, "repo-get", dir+"/"+name))
		if err != nil {
			return a, err
		}
		line, err := parseHistory(timelineOf(name), text)
		if err != nil {
			return a, err
		}
		a.histories[line.tip()] = history{line, time.Unix(file.Time, 0)}
	}
	if size == 0 {
		a.size = sizeOfSegments(backups, slices.Collect(maps.Keys(sums)))
	}
	for name, sum := range sums {
		s, _ := a.size.parse(name) // The pattern matches only valid segment names.
		a.segments[s], a.files[s] = sum, paths[name]
	}
	return a, nil
}
