package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/disk"
)

// reserveBytes is the size of a file beside an SQLite ledger, which is deleted when the volume is full. SQLite needs
// room even to open its file or to delete rows. The reserve holds its write-ahead log, which grows to 4 MiB.
const reserveBytes = 8 << 20

// IsFull reports whether an error means that the ledger has no room for a write.
func IsFull(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Managed services make a database read-only when its disk is full.
		const diskFull, readOnly = "53100", "25006"
		return failure.Code == diskFull || failure.Code == readOnly
	}
	var sqlite interface{ Code() int }
	if errors.As(err, &sqlite) {
		// SQLite reports an exceeded quota, and shared memory that cannot grow, as errors of input and output.
		const ioError, full = 10, 13
		return sqlite.Code()&0xff == full || sqlite.Code()&0xff == ioError
	}
	return disk.IsFull(err)
}

const makeRoom = "enlarge its volume or database, or set ledger.keepFor"

// refuseIfFull makes a full ledger end an operation at once. Retrying would keep its writers paused.
func refuseIfFull(op *Operation, err error) (*Operation, error) {
	if IsFull(err) {
		return nil, api.Refused("the executor was not started, because the ledger is full; %s", makeRoom)
	}
	return op, err
}

// SpendReserve gives the reserve's room to the ledger, and reports whether there was a reserve.
func (l *Ledger) SpendReserve() bool { return l.reserve != "" && os.Remove(l.reserve) == nil }

// keepReserve makes the reserve, unless it exists or would take more than half of the room that is left.
func (l *Ledger) keepReserve() error {
	if _, err := os.Stat(l.reserve); l.reserve == "" || err == nil {
		return nil
	}
	volume, err := disk.Measure(filepath.Dir(l.reserve))
	if err != nil {
		return err
	}
	if volume.Free < 2*reserveBytes {
		return errors.New("its volume has no room for the reserve")
	}
	if err := os.WriteFile(l.reserve, make([]byte, reserveBytes), 0o600); err != nil {
		return errors.Join(err, os.Remove(l.reserve))
	}
	return nil
}

// CheckRoom returns an error if the ledger is full, or nearly so. It spends the reserve if a write
// fails, and makes it again once there is room.
func (l *Ledger) CheckRoom(ctx context.Context) error {
	err := NewCollection[time.Time](l, "room").Put(ctx, Record[time.Time]{Name: "checked", Value: time.Now()})
	switch {
	case IsFull(err):
		l.SpendReserve()
		return fmt.Errorf("the ledger is full; %s: %w", makeRoom, err)
	case err != nil:
		return err
	}
	shortage := l.keepReserve()
	if shortage == nil {
		return nil
	}
	// SQLite's file does not shrink when rows are deleted, but their pages are used again.
	var reusable int64
	err = l.db.WithContext(ctx).Raw("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size").Scan(&reusable).Error
	if err != nil || reusable >= 2*reserveBytes {
		return err
	}
	return fmt.Errorf("the ledger is nearly full: %w; %s", shortage, makeRoom)
}
