package ledger_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	"github.com/drydock-ops/drydock/internal/ledger"
)

func TestSQLite(t *testing.T) {
	suite(t, func(t *testing.T) database {
		path := filepath.Join(t.TempDir(), "a ledger.db")
		return database{
			open: func(ctx context.Context) (*ledger.Ledger, error) { return ledger.OpenSQLite(ctx, path) },
			exec: func(text string) error { return execute("sqlite", path, text) },
			versionTable: `CREATE TABLE goose_db_version (id INTEGER PRIMARY KEY AUTOINCREMENT, version_id INTEGER NOT NULL,
				is_applied INTEGER NOT NULL, tstamp TIMESTAMP DEFAULT (datetime('now')));`,
		}
	})
}

func execute(driver, source, text string) error {
	db, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	_, err = db.Exec(text)
	return errors.Join(err, db.Close())
}
