//go:build e2e

package bed

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// PostgresPrograms is the directory in which Debian installs PostgreSQL's server programs.
const PostgresPrograms = "/usr/lib/postgresql/15/bin"

// PostgresServer starts an empty PostgreSQL on loopback, which trusts user postgres, and returns its address.
func PostgresServer(t testing.TB) string {
	t.Helper()
	owner, err := user.Lookup("postgres")
	require.NoError(t, err)
	uid, err := strconv.Atoi(owner.Uid)
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "ledger-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chown(dir, uid, -1))
	launch := func(name string, args ...string) *Process {
		command := exec.Command(PostgresPrograms+"/"+name, args...)
		command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
		return Launch(t, command)
	}
	launch("initdb", "--pgdata", "data", "--username", "postgres", "--auth", "trust", "--no-sync").Wait().Expect(0)
	port := strconv.Itoa(FreePort(t))
	server := launch("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "fsync=off")
	t.Cleanup(func() {
		server.Signal(syscall.SIGQUIT)
		server.Wait()
	})
	require.Eventually(t, func() bool {
		return exec.Command(PostgresPrograms+"/pg_isready", "--host", "127.0.0.1", "--port", port, "--username", "postgres").Run() == nil
	}, patience, 100*time.Millisecond)
	return net.JoinHostPort("127.0.0.1", port)
}

// PostgresLedger starts a PostgreSQL server, which workers that are started afterwards use as their ledger. It returns
// the proxy between them and the server, so that a test can cut it.
func (b *Bed) PostgresLedger() *Proxy {
	b.T.Helper()
	proxy := NewProxy(b.T, PostgresServer(b.T))
	b.Setenv("DRYDOCK_LEDGER_URL", "postgres://postgres@"+proxy.Address+"/postgres?sslmode=disable")
	return proxy
}
