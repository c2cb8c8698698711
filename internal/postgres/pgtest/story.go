//go:build e2e

package pgtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Rows is a query that lists the IDs of the rows, which shows how far a Story was recovered.
const Rows = "SELECT string_agg(id::text, ',' ORDER BY id) FROM orders"

// Story describes the history of the test database: row 1 was inserted, a backup was taken, and then rows 2, 3 and 4
// were inserted, each in its own WAL segment.
type Story struct {
	Backup string
	// Time and LSN lie between rows 2 and 3.
	Time, LSN string
	// Segments maps a row's ID to the name of the WAL segment that holds it.
	Segments map[int]string

	volume, repository []byte
}

var told struct {
	sync.Once
	*Story
}

func tell(t testing.TB) *Story {
	s := At(t, Dir(t), Dir(t))
	s.Init("--wal-segsize=1")
	s.SQL("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)",
		// An assertion can call this function to block for as long as a file exists.
		`CREATE FUNCTION gone(path text) RETURNS bool LANGUAGE plpgsql AS $$
		BEGIN WHILE (pg_stat_file(path, true)).size IS NOT NULL LOOP PERFORM pg_sleep(0.2); END LOOP; RETURN true; END $$`)
	story := &Story{Backup: s.Backup("full"), Segments: map[int]string{}}
	for row, values := range []string{"(2)", "(3)", "(4)"} {
		s.SQL("INSERT INTO orders VALUES " + values)
		if row == 0 {
			story.Time, story.LSN = s.SQL("SELECT now()"), s.SQL("SELECT pg_current_wal_insert_lsn()")
		}
		story.Segments[row+2] = s.Archive()
	}
	s.Stop()
	story.volume, story.repository = tar(t, nil, "-cC", s.Volume, Directory), tar(t, nil, "-cC", s.Repository, "archive", "backup")
	return story
}

func tar(t testing.TB, input []byte, args ...string) []byte {
	t.Helper()
	command := exec.Command("tar", args...)
	command.Stdin = bytes.NewReader(input)
	out, err := command.Output()
	require.NoError(t, err)
	return out
}

// Seed copies the Story's database and repository, which are built once per process, to the site. The server is left
// stopped.
func (s *Site) Seed() *Story {
	s.T.Helper()
	told.Do(func() { told.Story = tell(s.T) })
	require.NotNil(s.T, told.Story, "an earlier test could not make the database")
	tar(s.T, told.volume, "-xC", s.Volume)
	tar(s.T, told.repository, "-xC", s.Repository)
	return told.Story
}

// Damage changes bytes in the middle of a file.
func (s *Site) Damage(path string) {
	s.T.Helper()
	content, err := os.ReadFile(path)
	require.NoError(s.T, err)
	copy(content[len(content)/2:], "damage")
	require.NoError(s.T, os.WriteFile(path, content, 0o600))
}

// DamageBackup damages a backup's files, and returns a function that repairs them.
func (s *Site) DamageBackup(label string) (mend func()) {
	s.T.Helper()
	path := filepath.Join(s.Repository, "backup", Stanza, label, "bundle", "1")
	whole, err := os.ReadFile(path)
	require.NoError(s.T, err)
	s.Damage(path)
	return func() { require.NoError(s.T, os.WriteFile(path, whole, 0o600)) }
}
