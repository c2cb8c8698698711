//go:build e2e

package bed

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
)

const realTemporalFile = "temporal-server.yaml"

// realTemporalConfig has no dynamic configuration, so the server has the limits and the delays that a user's has.
const realTemporalConfig = `
log: {stdout: false, level: error}
persistence:
  numHistoryShards: 4
  defaultStore: temporal
  visibilityStore: visibility
  datastores:
    temporal:
      sql: &sql {databaseName: temporal, pluginName: postgres12, connectProtocol: tcp, connectAddr: %[1]q, user: postgres,
        maxConns: 8, maxIdleConns: 8}
    visibility:
      sql: {<<: *sql, databaseName: visibility, maxConns: 2, maxIdleConns: 2}
global: {membership: {broadcastAddress: 127.0.0.1}}
clusterMetadata:
  failoverVersionIncrement: 10
  masterClusterName: only
  currentClusterName: only
  clusterInformation: {only: {enabled: true, initialFailoverVersion: 1, rpcAddress: %[2]q}}
services:
  frontend: {rpc: {bindOnLocalHost: true, grpcPort: %[3]s, membershipPort: %[4]d}}
`

// installRealTemporal does what a user does: it creates the databases, starts the server and registers the namespace.
func (b *Bed) installRealTemporal() {
	b.T.Helper()
	database := PostgresServer(b.T)
	host, port, _ := net.SplitHostPort(database)
	for _, name := range []string{"temporal", "visibility"} {
		sql := func(args ...string) {
			connect := []string{"--plugin", "postgres12", "--endpoint", host, "--port", port, "--user", "postgres", "--database", name}
			Launch(b.T, exec.Command(Tool("temporal-server/sql"), append(connect, args...)...)).Wait().Expect(0)
		}
		sql("create-database")
		sql("setup-schema", "--version", "0.0")
		sql("update-schema", "--schema-name", "postgresql/v12/"+name)
	}
	_, frontend, _ := net.SplitHostPort(b.TemporalAddress)
	config := fmt.Sprintf(realTemporalConfig, database, b.TemporalAddress, frontend, FreePort(b.T))
	for _, service := range []string{"history", "matching", "worker"} {
		config += fmt.Sprintf("  %s: {rpc: {bindOnLocalHost: true, grpcPort: %d, membershipPort: %d}}\n", service, FreePort(b.T), FreePort(b.T))
	}
	b.WriteFile(realTemporalFile, config)
	b.StartTemporal()

	info, err := b.Temporal.WorkflowService().GetSystemInfo(b.Ctx, &workflowservice.GetSystemInfoRequest{})
	require.NoError(b.T, err)
	b.T.Logf("Temporal %s runs on PostgreSQL", info.GetServerVersion())
	Launch(b.T, exec.Command("temporal", "operator", "namespace", "create", "--namespace", "default", "--address", b.TemporalAddress)).
		Wait().Expect(0)
	// The server's services learn of a new namespace only when they next refresh their caches.
	b.Eventually(func() error {
		_, err := b.Temporal.ListWorkflow(b.Ctx, &workflowservice.ListWorkflowExecutionsRequest{})
		return err
	})
}

func (b *Bed) realTemporalCommand() *exec.Cmd {
	return exec.Command(Tool("temporal-server/server"), "--config-file", filepath.Join(b.Dir, realTemporalFile), "--allow-no-auth", "start")
}
