package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// control is the output of pg_controldata.
type control map[string]string

func (r *run) control(ctx context.Context, data string) (control, error) {
	out, err := r.run(r.tool(ctx, "pg_controldata", "--pgdata="+data))
	c := control{}
	for line := range strings.Lines(out) {
		name, value, _ := strings.Cut(line, ":")
		c[name] = strings.TrimSpace(value)
	}
	return c, err
}

// settings returns the configuration of the temporary server that replays the WAL.
func (r *run) settings(restoreCommand string, c control, l limits) map[string]string {
	settings := map[string]string{
		"huge_pages": "off", "superuser_reserved_connections": "0",
		"min_wal_size": fmt.Sprint(2*r.catalog.size>>20, "MB"), "max_wal_size": fmt.Sprint(r.catalog.size.maxWALBytes()>>20, "MB"),
		// Recycled segments would later have to be copied to the WAL volume, which may be small.
		"wal_recycle": "off",
	}
	for _, name := range []string{"wal_level", "wal_log_hints", "track_commit_timestamp"} {
		settings[name] = c[name+" setting"]
	}
	for name, value := range r.Server.Parameters {
		settings[strings.ToLower(name)] = value
	}
	for name, value := range l {
		settings[name] = strconv.Itoa(value)
	}
	maps.Copy(settings, map[string]string{
		"listen_addresses": "", "port": "5432", "unix_socket_directories": r.temp, "fsync": "on",
		"log_destination": "stderr", "logging_collector": "off", "log_line_prefix": "", "lc_messages": "C", "log_timezone": "UTC",
		"log_min_messages": "warning",
		// If the database is a logical subscriber, this copy would consume changes that are meant for the live one.
		"max_logical_replication_workers": "0", "autovacuum": "off",
		// With hot standby, recovery would stop at any limit that the source raised after the backup. Without it,
		// recovery stops only if it really runs out.
		"hot_standby": "off", "restore_command": restoreCommand, "recovery_target_action": "promote",
		"recovery_target_timeline": "current",
		// With an empty archive_command, the new timeline's files wait for the real server to archive them. Nothing is
		// archived before it has been verified.
		"archive_mode": "on", "archive_command": "",
	})
	if r.Clone || r.Drill {
		settings["archive_mode"] = "off"
	}
	line := r.plan.line
	if line != nil && line.tip() != r.plan.backup.timeline {
		settings["recovery_target_timeline"] = strconv.FormatUint(uint64(line.tip()), 10)
	}
	point := r.plan.point
	switch {
	case point.Backup != "":
		settings["recovery_target"] = "immediate"
	case point.LSN != 0:
		settings["recovery_target_lsn"], settings["recovery_target_inclusive"] = point.LSN.String(), "off"
	case !point.Time.IsZero():
		settings["recovery_target_time"] = point.Time.UTC().Format("2006-01-02 15:04:05.000000+00")
	}
	return settings
}

// recoverAndVerify replays the WAL on the restored files, verifies the database, and shuts it down cleanly.
func (r *run) recoverAndVerify(ctx context.Context, data string) error {
	began := time.Now()
	r.progress(api.Progress{Phase: PhaseRecover})
	c, err := r.control(ctx, data)
	if err != nil {
		return err
	}
	autoPath := filepath.Join(data, "postgresql.auto.conf")
	auto, err := os.ReadFile(autoPath)
	if err != nil {
		return err
	}
	first := r.firstLimits(c)
	used := maps.Clone(first)
	s, err := r.promote(ctx, data, c, used)
	if err != nil {
		return err
	}
	defer s.kill()
	needed, err := r.stillNeeded(ctx, s, first, used)
	if err != nil {
		return err
	}
	if r.Clone {
		if err := r.detachSubscriptions(ctx, s); err != nil {
			return err
		}
	}
	r.report.Took.Recover, began = since(began), time.Now()
	if err := r.verify(ctx, s, c["Data page checksum version"] != "0"); err != nil {
		return err
	}
	r.report.Took.Verify = since(began)

	// postmaster.opts is removed, or "pg_ctl restart" would start the server with this run's options.
	err = absent(os.Remove(filepath.Join(data, "postmaster.opts")))
	// Patroni's file is removed from a clone, whose Patroni would adopt the source's settings, and from a database
	// without Patroni, where it would make the next restore refuse.
	if r.Clone || r.NoPatroniState {
		err = errors.Join(err, absent(os.Remove(filepath.Join(data, patroniFile))))
	}
	final := finalSettings(withoutRecoverySettings(string(auto)), r.Clone)
	if err := errors.Join(err, r.write(autoPath, []byte(final))); err != nil {
		return err
	}
	kept := r.keptLimits(ctx, data, needed, used)
	if kept != "" {
		return r.write(autoPath, []byte(final+kept))
	}
	return nil
}

// promote returns a server that has recovered to the point and been promoted. If a server runs out of one of the
// limits, promote raises that limit in l and starts the server again.
func (r *run) promote(ctx context.Context, data string, backup control, l limits) (*server, error) {
	for {
		// postgresql.auto.conf is emptied for now, because what ALTER SYSTEM wrote there would override the settings.
		if err := r.write(filepath.Join(data, "postgresql.auto.conf"), nil); err != nil {
			return nil, err
		}
		s, err := startServer(ctx, r.programs, data, r.settings(r.backrest.restoreCommand(data), backup, l))
		if err != nil {
			return nil, err
		}
		failure := r.recover(ctx, s)
		if failure == nil {
			return s, nil
		}
		s.kill()
		reached, err := r.control(ctx, data)
		if err != nil || !l.raise(s.said().exhausted, reached) {
			return nil, failure
		}
		if err := r.rewind(ctx, data); err != nil {
			return nil, err
		}
	}
}

// rewind prepares the copy for another start after its server has failed. A copy that was still replaying can continue.
// One that had begun its new timeline would not stop at the point again, so its files are restored afresh.
func (r *run) rewind(ctx context.Context, data string) error {
	_, err := os.Stat(filepath.Join(data, "recovery.signal"))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(os.RemoveAll(data), r.mkdir(data)); err != nil {
		return err
	}
	return r.restoreFiles(ctx, data)
}

func (r *run) recover(ctx context.Context, s *server) error {
	total := int64(r.plan.last - r.plan.first + 1)
	err := s.awaitPromotion(ctx, func(segments int64) {
		r.progress(api.Progress{Phase: PhaseRecover, Done: min(segments, total), Total: total, Unit: "WAL segments"})
	})
	switch log := s.said(); {
	case log.fellShort && len(log.complaints) > 0:
		return api.Failed("recovery ended before the requested point, after the commit at %s: %s",
			stamp(log.lastCommit), brief(log.complaints[0]))
	case log.fellShort && r.plan.point.LSN != 0:
		return api.Failed("LSN %s cannot be reached: the archive's last record is before it; leave out --to to recover all that there is",
			r.plan.point.LSN)
	case log.fellShort:
		return r.outOfReach(log.lastCommit)
	case err != nil:
		return err
	}
	if err := s.logIn(ctx); err != nil {
		return err
	}
	name, err := s.query(ctx, s.home, "", "SELECT pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_insert_lsn())")
	if err != nil {
		return err
	}
	timeline := timelineOf(name)
	text, err := os.ReadFile(filepath.Join(s.data, "pg_wal", historyName(timeline)))
	if err != nil {
		return err
	}
	line, err := parseHistory(timeline, string(text))
	if err != nil {
		return err
	}
	log := s.said()
	reached := &api.PostgresReached{LSN: line.fork().until, Time: r.plan.backup.finished.UTC(), NewTimeline: timeline}
	if log.lastCommit.After(r.plan.backup.finished) {
		reached.Time = log.lastCommit.UTC()
	}
	reached.Age = api.Duration(max(0, r.began.Sub(reached.Time)).Round(time.Second))
	r.report.Reached = reached
	if err := r.endedEarly(reached.LSN); err != nil {
		return err
	}
	if err := r.plan.judge(r.catalog.size, line.fork(), log.stopped); err != nil {
		return api.Failed("%s", strings.Join(append([]string{err.Error()}, log.complaints...), "; "))
	}
	r.report.Passed = append(r.report.Passed, "out of recovery", "point reached")
	return nil
}

// finalSettings returns the backup's postgresql.auto.conf without any recovery_target setting from an earlier recovery,
// which would stop every standby that is cloned from this database. For a clone, it also turns archiving off.
func finalSettings(auto string, clone bool) string {
	var kept strings.Builder
	for line := range strings.Lines(auto) {
		if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(line)), "recovery_target") {
			kept.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	if clone {
		kept.WriteString("archive_mode = 'off'\n")
	}
	return kept.String()
}

// absent ignores the error that a file does not exist.
func absent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func since(t time.Time) api.Duration { return api.Duration(time.Since(t).Round(time.Millisecond)) }
