//go:build e2e

// Package pgtest makes real databases and pgBackRest repositories for tests. It needs root, and Debian's
// postgresql-15 and pgbackrest.
package pgtest

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Programs is the directory in which Debian installs PostgreSQL's programs.
const Programs = "/usr/lib/postgresql/15/bin"

// Stanza is the stanza of every test repository, and Directory is PGDATA on every test volume.
const (
	Stanza    = "db"
	Directory = "pgdata"
)

// UseNewerBackrest makes a test and its subtests run pgBackRest 2.55 or later. The test itself cannot be parallel.
func UseNewerBackrest(t *testing.T) {
	t.Helper()
	dir := filepath.Join(os.Getenv("NEWER_BACKREST"), "usr", "bin")
	require.NotEmpty(t, os.Getenv("NEWER_BACKREST"), "source hack/env first")
	require.FileExists(t, filepath.Join(dir, "pgbackrest"), "hack/tools installs it")
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

// ProgramsOf returns the directory of a major version's programs. Versions after 15 need UseNewerBackrest.
func ProgramsOf(version int) string {
	if version == 15 {
		return Programs
	}
	return filepath.Join(os.Getenv("OTHER_POSTGRES"), strconv.Itoa(version), "bin")
}

// User returns the IDs of user postgres.
func User(t testing.TB) (uid, gid int) {
	t.Helper()
	account, err := user.Lookup("postgres")
	require.NoError(t, err)
	uid, err = strconv.Atoi(account.Uid)
	require.NoError(t, err)
	gid, err = strconv.Atoi(account.Gid)
	require.NoError(t, err)
	return uid, gid
}

// Dir creates a directory that user postgres owns, and removes it when the test ends.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "pgtest-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	uid, gid := User(t)
	require.NoError(t, os.Chown(dir, uid, gid))
	return dir
}

// Site is a volume and the repository that its database archives into. Its server listens only on a private socket.
type Site struct {
	T                  testing.TB
	Volume, Repository string
	// Programs is the directory of the site's PostgreSQL programs.
	Programs string
	// Backrest is the path of its pgbackrest, if that is not the one on the PATH.
	Backrest string
	// Env is added to the environment of every program that the site runs.
	Env []string
	// Settings are lines that Init adds to postgresql.conf.
	Settings string

	private string
	server  *exec.Cmd
}

// At returns a Site that uses the given directories as its volume and its repository.
func At(t testing.TB, volume, repository string) *Site {
	s := &Site{T: t, Volume: volume, Repository: repository, Programs: Programs, private: Dir(t)}
	t.Cleanup(s.Crash)
	return s
}

// Data is the data directory.
func (s *Site) Data() string { return filepath.Join(s.Volume, Directory) }

// Command prepares pgbackrest, patroni or one of the server's programs, as user postgres.
func (s *Site) Command(name string, args ...string) *exec.Cmd {
	if name != "pgbackrest" && name != "patroni" {
		name = filepath.Join(s.Programs, name)
	}
	path := os.Getenv("PATH")
	if s.Backrest != "" {
		path = filepath.Dir(s.Backrest) + ":" + path
	}
	if name == "pgbackrest" {
		name = cmp.Or(s.Backrest, name)
	}
	uid, gid := User(s.T)
	command := exec.Command(name, args...)
	command.Dir = s.private
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, Pdeathsig: syscall.SIGQUIT}
	command.Env = append([]string{
		"PATH=" + path, "TZ=UTC", "PGDATA=" + s.Data(), "PGHOST=" + s.private, "PGUSER=postgres",
		"PGBACKREST_CONFIG=/dev/null", "PGBACKREST_STANZA=" + Stanza, "PGBACKREST_REPO1_PATH=" + s.Repository, "PGBACKREST_PG1_PATH=" + s.Data(),
		"PGBACKREST_PG1_SOCKET_PATH=" + s.private, "PGBACKREST_LOCK_PATH=" + s.private, "PGBACKREST_LOG_LEVEL_FILE=off",
		"PGBACKREST_COMPRESS_TYPE=lz4",
	}, s.Env...)
	return command
}

// Run runs a Command, and returns its output.
func (s *Site) Run(name string, args ...string) string {
	s.T.Helper()
	var stderr bytes.Buffer
	command := s.Command(name, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	require.NoError(s.T, err, "%s\n%s%s", command, out, &stderr)
	return strings.TrimSpace(string(out))
}

// SQL runs statements one by one, and returns what they print.
func (s *Site) SQL(statements ...string) string {
	s.T.Helper()
	args := []string{"-XqAt", "--set=ON_ERROR_STOP=1"}
	for _, statement := range statements {
		args = append(args, "--command="+statement)
	}
	return s.Run("psql", args...)
}

// Start starts the server with settings such as "archive_mode=off", and waits until it answers.
func (s *Site) Start(settings ...string) {
	s.T.Helper()
	args := []string{"-h", "", "-k", s.private}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.private, "log"))
	require.NoError(s.T, err)
	defer log.Close()
	s.server = s.Command("postgres", args...)
	s.server.Stderr = log
	require.NoError(s.T, s.server.Start())
	s.await(func() bool { return s.Command("pg_isready").Run() == nil })
}

func (s *Site) await(condition func() bool) {
	s.T.Helper()
	for deadline := time.Now().Add(4 * time.Minute); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(s.private, "log"))
			s.T.Fatalf("gave up on the server:\n%s", log)
		}
	}
}

// Await waits until a query gives an answer.
func (s *Site) Await(query, answer string) {
	s.T.Helper()
	s.await(func() bool { return s.SQL(query) == answer })
}

// Stop shuts the server down cleanly.
func (s *Site) Stop() { s.end(syscall.SIGINT) }

// Crash ends the server without a checkpoint.
func (s *Site) Crash() { s.end(syscall.SIGQUIT) }

func (s *Site) end(signal syscall.Signal) {
	if s.server != nil {
		_ = s.server.Process.Signal(signal) // The server may have ended already.
		_ = s.server.Wait()
		s.server = nil
	}
}

// Archive ends the current segment, waits until the archive has it, and returns its name.
func (s *Site) Archive() string {
	s.T.Helper()
	name := s.SQL("SELECT pg_walfile_name(pg_switch_wal())")
	s.await(func() bool { return s.Segment(name) != "" })
	return name
}

// Segment returns the path of a segment in the archive, or "".
func (s *Site) Segment(name string) string {
	// Glob fails only for a malformed pattern.
	found, _ := filepath.Glob(filepath.Join(s.Repository, "archive", Stanza, "*", name[:16], name+"-*.lz4"))
	return strings.Join(found, "")
}

// Backup takes a backup of a type such as "full", and returns its label once the second in which it ended is over.
func (s *Site) Backup(kind string) string {
	s.T.Helper()
	s.Run("pgbackrest", "backup", "--type="+kind, "--start-fast", "--repo1-bundle", "--repo1-retention-full=9")
	s.SQL("SELECT pg_sleep_until(date_trunc('second', now()) + '1s')")
	label, err := os.Readlink(filepath.Join(s.Repository, "backup", Stanza, "latest"))
	require.NoError(s.T, err)
	return label
}

// Init makes an empty database with checksums that archives into a new stanza, and starts it.
func (s *Site) Init(initdb ...string) {
	s.T.Helper()
	s.Run("initdb", append(initdb, "--auth=trust", "--no-locale", "--encoding=UTF8", "--no-sync", "--data-checksums")...)
	for name, text := range map[string]string{
		"pg_hba.conf": "local all all trust\nlocal replication all trust\nhost all all all trust\nhost replication all all trust\n",
		"postgresql.conf": "listen_addresses = '*'\nunix_socket_directories = '/tmp'\nshared_buffers = 16MB\nfsync = off\nautovacuum = off\n" +
			"archive_mode = on\narchive_command = 'pgbackrest archive-push %p'\n" + s.Settings,
	} {
		require.NoError(s.T, os.WriteFile(filepath.Join(s.Data(), name), []byte(text), 0o600))
	}
	s.Start()
	s.Run("pgbackrest", "stanza-create")
}
