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

// Rows is the query that tells the states of a Story apart.
const Rows = "SELECT string_agg(id::text, ',' ORDER BY id) FROM orders"

// Story is what happened to a database: row 1, a backup, and then rows 2, 3 and 4, each in a segment of its own.
type Story struct {
	Backup string
	// Time and LSN lie between rows 2 and 3.
	Time, LSN string
	// Segments are by row.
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
		// An assertion can wait with it for as long as a file is there.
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

// Seed gives the site a copy of the one Story of this process. The server is stopped.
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

// DamageBackup damages a backup's files, and returns a function that mends them.
func (s *Site) DamageBackup(label string) (mend func()) {
	s.T.Helper()
	path := filepath.Join(s.Repository, "backup", Stanza, label, "bundle", "1")
	whole, err := os.ReadFile(path)
	require.NoError(s.T, err)
	s.Damage(path)
	return func() { require.NoError(s.T, os.WriteFile(path, whole, 0o600)) }
}
