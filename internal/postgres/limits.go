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

// recordedLimits are those that the source writes to its WAL and control file, with pg_controldata's name
// for each. The recovering server records its own in turn, and standbys must then match them, so these are
// kept as close to the source's as they can be.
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

// originsLimit is the setting that bounds the number of replication origins, as a subscriber has them.
func (r *run) originsLimit() string {
	if major, _ := strconv.Atoi(r.catalog.version); major >= 18 { // find has matched it with a server
		return "max_active_replication_origins"
	}
	return "max_replication_slots"
}

// firstLimits are those of the backup, unless the target's parameters give others.
func (r *run) firstLimits(c control) limits {
	l := limits{r.originsLimit(): 256, predicateLocksLimit: 64}
	l.follow(c)
	for name, text := range r.Server.Parameters {
		_, isLimit := l[strings.ToLower(name)]
		if value, err := strconv.Atoi(text); isLimit && err == nil {
			l[strings.ToLower(name)] = value
		}
	}
	return l
}

// follow raises the recorded limits to those of a control file, which replay keeps at the source's values.
func (l limits) follow(c control) {
	for name, label := range recordedLimits {
		value, _ := strconv.Atoi(c[label]) // the server objects to a zero that it cannot work with
		l[name] = max(l[name], value)
	}
}

// limitHint matches the server's advice after it has run out of something.
var limitHint = regexp.MustCompile(`[Ii]ncrease "?(max_[a-z_]+)`)

// raise makes room after the server has run out of one limit, and reports whether it could.
func (l limits) raise(name string, c control) bool {
	if _, known := l[name]; !known {
		return false
	}
	before := maps.Clone(l)
	l.follow(c)
	if _, recorded := recordedLimits[name]; !recorded || maps.Equal(l, before) {
		l[name] = min(8*max(l[name], 1), mostLimit)
	}
	return !maps.Equal(l, before)
}

// stillNeeded returns the least value of each limit with which the promoted database can start again.
// Prepared transactions, their locks and replication origins all outlast a shutdown.
func (r *run) stillNeeded(ctx context.Context, s *server, first, last limits) (limits, error) {
	out, err := s.query(ctx, "template1", "",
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

// keptLimits returns lines for postgresql.auto.conf, one for each limit that the backup's configuration
// files set lower than is needed. WAL does not carry those files, so they are as old as the backup.
func (r *run) keptLimits(ctx context.Context, data string, needed, used limits) (lines string) {
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		// This fails if the configuration lies outside the data directory, where it is not the backup's.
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
