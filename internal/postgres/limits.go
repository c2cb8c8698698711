package postgres

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// limits are the settings that size the server's shared memory. Replaying WAL fails if one of them is too
// low for what the source did, and the source may have raised it at any time after the backup.
type limits map[string]int

// recordedLimits maps the limits that PostgreSQL records in its WAL and control file to their names in pg_controldata.
// They are kept as close to the source's values as possible, because the recovering server records its own values in
// turn, and standbys must then match those.
var recordedLimits = map[string]string{
	"max_connections": "max_connections setting", "max_worker_processes": "max_worker_processes setting",
	"max_wal_senders": "max_wal_senders setting", preparedLimit: "max_prepared_xacts setting", locksLimit: "max_locks_per_xact setting",
}

const (
	preparedLimit       = "max_prepared_transactions"
	locksLimit          = "max_locks_per_transaction"
	predicateLocksLimit = "max_pred_locks_per_transaction"
	// mostLimit is the highest value that PostgreSQL takes for a number of slots or processes.
	mostLimit = 1<<18 - 1
)

// originsLimit returns the name of the setting that limits the number of replication origins, which logical subscribers
// use.
func (r *run) originsLimit() string {
	major, _ := strconv.Atoi(r.catalog.version) // programs.find has already checked the version.
	if major >= 18 {
		return "max_active_replication_origins"
	}
	return "max_replication_slots"
}

// firstLimits returns the limits that recovery starts with: the backup's values, unless the target's parameters set
// others.
func (r *run) firstLimits(c control) limits {
	l := limits{r.originsLimit(): 256, predicateLocksLimit: 64}
	l.follow(c)
	for name, text := range r.Server.Parameters {
		_, isLimit := l[strings.ToLower(name)]
		value, err := strconv.Atoi(text)
		if isLimit && err == nil {
			l[strings.ToLower(name)] = value
		}
	}
	return l
}

// follow raises the limits to the values in a control file. During replay, PostgreSQL updates that file with the
// source's values.
func (l limits) follow(c control) {
	for name, label := range recordedLimits {
		value, _ := strconv.Atoi(c[label]) // If a missing value matters, the server rejects the zero.
		l[name] = max(l[name], value)
	}
}

// limitHint matches the hint that the server logs when it has run out of something, and captures the setting's name.
var limitHint = regexp.MustCompile(`[Ii]ncrease "?(max_[a-z_]+)`)

// raise increases the limits after the server has run out of the named one, and reports whether anything changed.
func (l limits) raise(name string, c control) bool {
	if _, known := l[name]; !known {
		return false
	}
	before := maps.Clone(l)
	l.follow(c)
	_, recorded := recordedLimits[name]
	if !recorded || maps.Equal(l, before) {
		l[name] = min(8*max(l[name], 1), mostLimit)
	}
	return !maps.Equal(l, before)
}

// stillNeeded returns the lowest value of each limit with which the promoted database can start again. Prepared
// transactions, their locks and replication origins all survive a shutdown.
func (r *run) stillNeeded(ctx context.Context, s *server, first, last limits) (limits, error) {
	out, err := s.query(ctx, s.home, "",
		"SELECT (SELECT count(*) FROM pg_catalog.pg_prepared_xacts), (SELECT count(*) FROM pg_catalog.pg_replication_origin_status)")
	if err != nil {
		return nil, err
	}
	var prepared, origins int
	if _, err := fmt.Sscanf(out, "%d|%d", &prepared, &origins); err != nil {
		return nil, fmt.Errorf("counting prepared transactions and replication origins: %w", err)
	}
	needed := limits{preparedLimit: prepared, r.originsLimit(): origins}
	// These three decide the size of the lock tables.
	for _, name := range []string{"max_connections", locksLimit, predicateLocksLimit} {
		if prepared > 0 && last[name] > first[name] {
			needed[name] = last[name]
		}
	}
	maps.DeleteFunc(needed, func(_ string, least int) bool { return least == 0 })
	return needed, nil
}

// keptLimits returns a line for postgresql.auto.conf for each limit that the backup's configuration files set too low.
// Those files are as old as the backup, because changes to them are not in the WAL.
func (r *run) keptLimits(ctx context.Context, data string, needed, used limits) (lines string) {
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		// This fails if the configuration files are outside the data directory. They are then not from the backup, so
		// nothing needs correcting.
		out, _ := r.run(r.tool(ctx, "postgres", "-C", name, "-D", data))
		own, err := strconv.Atoi(strings.TrimSpace(out))
		if err != nil || own >= needed[name] {
			continue
		}
		line := fmt.Sprintf("%s = %d", name, used[name])
		lines += line + "\n"
		r.warn(fmt.Sprintf("the restored database cannot start with the backup's %s of %d, so postgresql.auto.conf now has %s; "+
			"if Patroni or the server's command line sets it, it must be at least %d there", name, own, line, needed[name]))
	}
	return lines
}
