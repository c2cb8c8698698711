package postgres

import (
	"context"
	"fmt"
)

// detachSubscriptions keeps a clone away from its source's replication slots. A slot sends each change only once, so
// the source would never get what the clone has read. The slots' names go too, or DROP SUBSCRIPTION in the clone would
// drop the source's slot.
func (r *run) detachSubscriptions(ctx context.Context, s *server) error {
	// The catalog is shared, so this also reaches databases that accept no connections, as ALTER SUBSCRIPTION could not.
	count, err := s.query(ctx, s.home, writable,
		"WITH detached AS (UPDATE pg_subscription SET subenabled = false, subslotname = NULL RETURNING 1) SELECT count(*) FROM detached")
	if err != nil {
		return fmt.Errorf("disabling the clone's subscriptions: %w", err)
	}
	if count != "0" {
		r.warn("the clone's subscriptions (" + count + ") are disabled, so that it takes no changes from its source; to use one, " +
			`create a slot for it on the publisher, and run "ALTER SUBSCRIPTION NAME SET (slot_name = 'SLOT')" ` +
			`and then "ALTER SUBSCRIPTION NAME ENABLE"`)
	}
	return s.eachDatabase(ctx, func(database string) error { return r.detachPglogical(ctx, s, database) })
}

// detachPglogical does the same for the extension pglogical, which has a table of subscriptions in each database.
func (r *run) detachPglogical(ctx context.Context, s *server, database string) error {
	installed, err := s.query(ctx, database, "", "SELECT count(*) FROM pg_catalog.pg_extension WHERE extname = 'pglogical'")
	if err != nil || installed == "0" {
		return err
	}
	count, err := s.query(ctx, database, writable, "WITH detached AS (UPDATE pglogical.subscription "+
		"SET sub_enabled = false, sub_slot_name = 'detached_clone' RETURNING 1) SELECT count(*) FROM detached")
	if err != nil {
		return fmt.Errorf("disabling the clone's pglogical subscriptions: %w", err)
	}
	if count != "0" {
		r.warn(fmt.Sprintf("the clone's pglogical subscriptions (%s) in database %q are disabled, so that it takes no changes from its source; "+
			"to use one, drop it and create it again under another name", count, database))
	}
	return nil
}
