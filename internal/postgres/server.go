package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// server is a temporary PostgreSQL server that runs on the restored copy. It listens only on a private socket.
type server struct {
	*programs
	data string
	// home is a database that accepts connections.
	home    string
	process *exec.Cmd
	ended   chan struct{}
	exit    error

	mu  sync.Mutex
	log serverLog
}

// serverLog is what the server's log has shown about the recovery so far.
type serverLog struct {
	segments   int64
	lastCommit time.Time
	// stopped is set if recovery reached its target, and fellShort if the WAL ended before the target.
	stopped, fellShort bool
	complaints         []string
	// exhausted is the setting that the server last advised to increase.
	exhausted string
}

func (l *serverLog) read(line string) {
	match := limitHint.FindStringSubmatch(line)
	if match != nil {
		l.exhausted = match[1]
	}
	_, commit, isCommit := strings.Cut(line, "last completed transaction was at log time ")
	switch {
	case isCommit:
		l.lastCommit, _ = time.Parse(time.DateTime+"-07", commit) // The zero time stands for "unknown".
	case strings.HasPrefix(line, "LOG:  restored log file") && !strings.Contains(line, ".history"):
		l.segments++
	case strings.HasPrefix(line, "LOG:  recovery stopping"):
		l.stopped = true
	case strings.Contains(line, "recovery ended before configured recovery target was reached"):
		l.fellShort = true
	case strings.Contains(line, "FATAL:") || strings.Contains(line, "PANIC:") || strings.Contains(line, "ERROR:") ||
		strings.Contains(line, "terminated by signal"):
		if len(l.complaints) < 4 {
			l.complaints = append(l.complaints, line)
		}
	}
}

func (s *server) said() serverLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log
}

// configure writes a server's configuration files into the private directory.
func (p *programs) configure(settings map[string]string) error {
	var config strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&config, "%s = '%s'\n", name, strings.NewReplacer(`'`, `''`, `\`, `\\`, "\n", `\n`).Replace(settings[name]))
	}
	for name, content := range map[string]string{
		"postgresql.conf": config.String(), "pg_hba.conf": "local all all trust\n", "pg_ident.conf": "",
	} {
		if err := p.write(filepath.Join(p.temp, name), []byte(content)); err != nil {
			return err
		}
	}
	return nil
}

// startServer starts PostgreSQL on data with only the given settings. The backup's own configuration is ignored,
// because it may refer to files, libraries and servers that must not or cannot be used here.
func startServer(ctx context.Context, p *programs, data string, settings map[string]string) (*server, error) {
	if err := p.configure(settings); err != nil {
		return nil, err
	}
	s := &server{programs: p, data: data, home: "template1"}
	return s, s.start(ctx)
}

func (s *server) start(ctx context.Context) error {
	process, ended := s.tool(ctx, "postgres", "-D", s.temp, "-c", "data_directory="+s.data), make(chan struct{})
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGQUIT) }
	process.Stderr = &lines{each: func(line string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.log.read(line)
	}}
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.ended = process, ended
	go func() {
		defer close(ended)
		s.exit = process.Wait()
	}()
	return nil
}

// awaitPromotion returns once recovery has ended. Without hot standby, the server is not "ready" before that.
func (s *server) awaitPromotion(ctx context.Context, replayed func(segments int64)) error {
	for {
		replayed(s.said().segments)
		if serverStatus(s.data) == "ready" {
			return nil
		}
		select {
		case <-s.ended:
			return errors.Join(ctx.Err(), s.died("during recovery"))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *server) died(when string) error {
	if errors.Is(s.exit, context.Canceled) {
		return s.exit
	}
	return api.Failed("the restored server ended %s (%v): %s", when, s.exit, brief(strings.Join(s.said().complaints, "; ")))
}

// shutDown ends the server with a checkpoint, after which all of the copy is on disk.
func (s *server) shutDown() error {
	_ = s.process.Process.Signal(syscall.SIGINT) // If the server has already ended, s.exit says why.
	<-s.ended
	if s.exit != nil {
		return s.died("as it shut down")
	}
	return nil
}

func (s *server) kill() {
	_ = s.process.Process.Signal(syscall.SIGQUIT) // The server may have ended already.
	<-s.ended
}

// client prepares a program that connects to a database. The name is passed in PGDATABASE, so that psql cannot mistake
// it for a connection string. The options override the settings of the role and of the database.
func (s *server) client(ctx context.Context, database, options, name string, args ...string) *exec.Cmd {
	command := s.tool(ctx, name, args...)
	const always = "-c statement_timeout=0 -c lock_timeout=0 -c idle_session_timeout=0 -c role=none -c client_min_messages=error "
	command.Env = append(command.Env, "PGDATABASE="+database, "PGOPTIONS="+always+options)
	return command
}

// writable are the options of a session that changes the catalog. With session_replication_role=replica, it fires none
// of the database's event triggers.
const writable = "-c default_transaction_read_only=off -c session_replication_role=replica -c search_path=pg_catalog"

func (s *server) query(ctx context.Context, database, options, sql string) (string, error) {
	out, err := s.run(s.client(ctx, database, options, "psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only",
		"--set=ON_ERROR_STOP=1", "--command="+sql))
	return strings.TrimSpace(out), err
}
