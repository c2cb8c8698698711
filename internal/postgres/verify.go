package postgres

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// verify checks the promoted database, and shuts it down.
func (r *run) verify(ctx context.Context, s *server, checksums bool) error {
	type check struct {
		name string
		run  func() error
	}
	checks := []check{{"pg_amcheck", func() error { return s.amcheck(ctx, r.Server.Processes) }}}
	for _, a := range r.Server.Assertions {
		checks = append(checks, check{"assertion " + a.Name, func() error { return s.assert(ctx, a) }})
	}
	checks = append(checks, check{"clean shutdown", s.shutDown})
	if checksums {
		checks = append(checks, check{"checksums", func() error {
			_, err := r.run(r.tool(ctx, "pg_checksums", "--check", "--pgdata="+s.data))
			return err
		}})
	} else {
		r.warn("the database has no data checksums, so its pages were not checked")
	}
	for i, c := range checks {
		r.progress(api.Progress{Phase: PhaseVerify, Done: int64(i), Total: int64(len(checks)), Unit: "checks"})
		if err := c.run(); err != nil {
			return cmp.Or(ctx.Err(), api.Failed("the restored database failed %s: %v", c.name, err))
		}
		r.report.Passed = append(r.report.Passed, c.name)
	}
	return nil
}

func (s *server) assert(ctx context.Context, a Assertion) error {
	answer, err := s.query(ctx, cmp.Or(a.Database, "postgres"), "-c default_transaction_read_only=on", a.SQL)
	if err == nil && answer != "t" {
		// The result is not quoted, because it may be the user's data, which must not reach a log.
		return fmt.Errorf("its query gave %s, but must return the single value true",
			cmp.Or(map[string]string{"f": "false", "": "nothing"}[answer], "something else"))
	}
	return err
}

// amcheck checks every table and B-tree index. It installs the amcheck extension where that is missing, and drops it
// again afterwards.
func (s *server) amcheck(ctx context.Context, processes int) error {
	return s.eachDatabase(ctx, func(name string) error { return s.amcheckOne(ctx, name, processes) })
}

// eachDatabase calls do with the name of each database that accepts connections.
func (s *server) eachDatabase(ctx context.Context, do func(name string) error) error {
	names, err := s.query(ctx, s.home, "",
		"SELECT pg_catalog.encode(pg_catalog.textsend(datname), 'hex') FROM pg_catalog.pg_database WHERE datallowconn AND datconnlimit <> -2")
	if err != nil {
		return err
	}
	for encoded := range strings.FieldsSeq(names) {
		name, err := hex.DecodeString(encoded)
		if err == nil {
			err = do(string(name))
		}
		if err != nil {
			return fmt.Errorf("in database %q: %w", name, err)
		}
	}
	return nil
}

// lockedRelations lists the relations that prepared transactions have locked, for which pg_amcheck would wait for ever.
const lockedRelations = `SELECT encode(textsend(format('"%s"."%s"', replace(nspname, '"', '""'), replace(relname, '"', '""'))), 'hex')
	FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE l.pid IS NULL AND l.mode = 'AccessExclusiveLock' AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())`

func (s *server) amcheckOne(ctx context.Context, database string, processes int) error {
	had, err := s.query(ctx, database, writable,
		"SELECT count(*) FROM pg_extension WHERE extname = 'amcheck'; CREATE EXTENSION IF NOT EXISTS amcheck SCHEMA pg_catalog")
	if err != nil {
		return err
	}
	// Unlike psql, pg_amcheck would read PGDATABASE as a connection string, so the name is passed in quoted form.
	quoted := "dbname='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(database) + "'"
	args := []string{"--jobs=" + strconv.Itoa(max(processes, 1))}
	locked, err := s.query(ctx, database, writable, lockedRelations)
	if err != nil {
		return err
	}
	for encoded := range strings.FieldsSeq(locked) {
		pattern, err := hex.DecodeString(encoded)
		if err != nil {
			return err
		}
		args = append(args, "--exclude-relation="+string(pattern))
	}
	if _, err := s.run(s.client(ctx, database, "", "pg_amcheck", append(args, quoted)...)); err != nil {
		return err
	}
	if had == "0" {
		_, err = s.query(ctx, database, writable, "DROP EXTENSION amcheck")
	}
	return err
}
