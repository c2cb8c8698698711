//go:build e2e

package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// lastAddress gives each server its own loopback address. The servers all keep the default port, because the socket is
// named after the port.
var lastAddress atomic.Int32

// HandToPatroni runs the stopped database once under a real Patroni that keeps its state in a real etcd, and then stops
// Patroni. dynamic is Patroni's dynamic configuration, in YAML.
func (s *Site) HandToPatroni(dynamic string) {
	s.T.Helper()
	clients, peers := "http://"+storetest.FreeAddress(s.T), "http://"+storetest.FreeAddress(s.T)
	etcd := exec.CommandContext(s.T.Context(), "etcd", "--data-dir", s.T.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	require.NoError(s.T, etcd.Start())
	s.T.Cleanup(func() { _ = etcd.Wait() }) // The end of the test kills it.

	config, log := filepath.Join(s.private, "patroni.yml"), filepath.Join(s.private, "log")
	require.NoError(s.T, os.WriteFile(config, fmt.Appendf(nil, `
scope: db
name: db-0
etcd3: {url: %q}
restapi: {listen: %[2]q, connect_address: "db-0:8008"}
postgresql:
  {data_dir: %q, bin_dir: %q, listen: "127.0.1.%d:5432", connect_address: "db-0:5432", pgpass: %q,
   parameters: {unix_socket_directories: %q}, authentication: {superuser: {username: postgres}, replication: {username: postgres}}}
bootstrap: {dcs: %s}
`, clients, storetest.FreeAddress(s.T), s.Data(), s.Programs, lastAddress.Add(1), filepath.Join(s.private, "pgpass"), s.private, dynamic),
		0o644))
	output, err := os.Create(log)
	require.NoError(s.T, err)
	defer output.Close()
	s.server = s.Command("patroni", config)
	s.server.Stderr = output
	require.NoError(s.T, s.server.Start())
	s.await(func() bool {
		said, _ := os.ReadFile(log) // The log may not exist yet.
		return strings.Contains(string(said), "the leader with the lock")
	})
	s.end(syscall.SIGTERM)
}
