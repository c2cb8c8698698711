// Package ledger is Drydock's own database. It stores what Temporal's history cannot decide or carry: which operation
// holds a target, which pod may run, results, and long lists.
package ledger

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/glebarez/sqlite"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"golang.org/x/sys/unix"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/drydock-ops/drydock/api"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Ledger is an open database. It is safe for concurrent use.
type Ledger struct {
	db *gorm.DB
	// reserve is the path of the file that holds room for an SQLite ledger, or "".
	reserve string
}

// OpenSQLite opens or creates the ledger in a file, and migrates it.
func OpenSQLite(ctx context.Context, path string) (*Ledger, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite has no lock that spans migrations, so processes that start together queue on a file.
	turn, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the ledger: %w", err)
	}
	defer turn.Close()
	if err := unix.Flock(int(turn.Fd()), unix.LOCK_EX); err != nil {
		return nil, fmt.Errorf("locking %s: %w", turn.Name(), err)
	}
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "_txlock=immediate" +
		"&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
	reserve := path + ".reserve"
	l, err := open(ctx, sqlite.Open(dsn.String()), 1, goose.DialectSQLite3)
	if IsFull(err) && os.Remove(reserve) == nil {
		l, err = open(ctx, sqlite.Open(dsn.String()), 1, goose.DialectSQLite3)
	}
	if err != nil {
		return nil, err
	}
	l.reserve = reserve
	_ = l.keepReserve() // A worker must start on a full volume too, and CheckRoom reports the missing reserve.
	return l, nil
}

// OpenPostgres opens the ledger in a PostgreSQL database, and migrates it.
func OpenPostgres(ctx context.Context, dsn string) (*Ledger, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		// The parser's own message can quote the password.
		return nil, api.BadInput("the ledger's PostgreSQL URL is malformed; write it like postgres://USER:PASSWORD@HOST/DATABASE")
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	dialector := postgres.New(postgres.Config{Conn: stdlib.OpenDB(*config)})
	return open(ctx, dialector, 10, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

func open(
	ctx context.Context, dialector gorm.Dialector, connections int, dialect goose.Dialect, options ...goose.ProviderOption,
) (*Ledger, error) {
	db, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard, SkipDefaultTransaction: true})
	if err != nil {
		return nil, fmt.Errorf("opening the ledger: %w", err)
	}
	l := &Ledger{db: db}
	if err := l.migrate(ctx, connections, dialect, options); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Ledger) migrate(ctx context.Context, connections int, dialect goose.Dialect, options []goose.ProviderOption) error {
	pool, err := l.db.DB()
	if err != nil {
		return err
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, pool, files, options...)
	if err != nil {
		return err
	}
	// GetDBVersion is the only read in goose that creates the version table while holding the lock.
	stored, err := provider.GetDBVersion(ctx)
	if err != nil {
		return fmt.Errorf("reading the ledger's format: %w", err)
	}
	sources := provider.ListSources()
	known := sources[len(sources)-1].Version
	if stored > known {
		return api.Refused("the ledger has format %d, and this drydock knows only up to %d; run the newer version", stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrating the ledger: %w", err)
	}
	return nil
}

// Ping checks that the database answers.
func (l *Ledger) Ping(ctx context.Context) error { return l.db.WithContext(ctx).Exec("SELECT 1").Error }

// Close releases the connections.
func (l *Ledger) Close() error {
	pool, err := l.db.DB()
	if err != nil {
		return err
	}
	return pool.Close()
}

// limitSilence makes PostgreSQL abort a transaction whose client says nothing. A worker whose node is lost closes no
// connection, so its row locks would otherwise block the other workers until TCP gave up, by default after two hours.
// The setting is made in each transaction, because a connection pooler may reject it as a connection parameter.
const limitSilence = "SET LOCAL idle_in_transaction_session_timeout = '15s'"

// atomically runs do in one transaction. do must not wait for anything but the ledger.
func (l *Ledger) atomically(ctx context.Context, do func(*Ledger) error) error {
	return l.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if tx.Name() == "postgres" {
			if err := tx.Exec(limitSilence).Error; err != nil {
				return err
			}
		}
		return do(&Ledger{db: tx})
	})
}
