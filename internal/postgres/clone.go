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
	return nil
}
