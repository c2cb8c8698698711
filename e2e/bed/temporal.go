//go:build e2e

package bed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
	"github.com/drydock-ops/drydock/starter"
)

var listRunning = api.ListRequest{Running: true}

// FreePort returns the port of a storetest.FreeAddress.
func FreePort(t testing.TB) int {
	t.Helper()
	return int(netip.MustParseAddrPort(storetest.FreeAddress(t)).Port())
}

func (b *Bed) startTemporal() {
	b.UseTemporal("127.0.0.1:" + strconv.Itoa(FreePort(b.T)))
	if b.options.RealTemporal {
		b.installRealTemporal()
	} else {
		b.StartTemporal()
	}
	b.T.Cleanup(b.recordHistories)
}

// UseTemporal points the Bed's clients and commands at a Temporal server, such as the one that the chart runs.
func (b *Bed) UseTemporal(address string) {
	b.TemporalAddress = address
	var err error
	b.Temporal, err = client.NewLazyClient(client.Options{HostPort: b.TemporalAddress, Logger: sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	require.NoError(b.T, err)
	b.T.Cleanup(b.Temporal.Close)
	b.Client = starter.New(b.Temporal, starter.Options{Requester: "test"})
}

// KillTemporal kills the Temporal server. Its database is lost too, unless Options.Durable or RealTemporal is set.
func (b *Bed) KillTemporal() { b.temporal.Kill() }

func (b *Bed) temporalCommand() *exec.Cmd {
	if b.options.RealTemporal {
		return b.realTemporalCommand()
	}
	_, port, _ := net.SplitHostPort(b.TemporalAddress)
	args := []string{"server", "start-dev", "--ip", "127.0.0.1", "--port", port, "--log-level", "error",
		"--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000"}
	if b.options.UIPort != 0 {
		args = append(args, "--ui-port", strconv.Itoa(b.options.UIPort))
	} else {
		args = append(args, "--headless")
	}
	if b.options.Durable {
		args = append(args, "--db-filename", filepath.Join(b.Dir, "temporal.db"))
	}
	return exec.Command("temporal", args...)
}

// StartTemporal starts the server again, at the same address.
func (b *Bed) StartTemporal() {
	b.T.Helper()
	launch := func() {
		command := b.temporalCommand()
		command.Env = append(os.Environ(), "GOGC=200", "TEMPORAL_VERSION_CHECK_DISABLED=1")
		b.temporal = Launch(b.T, command)
	}
	launch()
	b.Eventually(func() error {
		if b.temporal.Ended() {
			// The server also picks some ports at random, and exits if another server took one first. Start it again.
			defer launch()
			return errors.New("temporal ended: " + b.temporal.Stderr())
		}
		connection, err := net.Dial("tcp", b.TemporalAddress)
		if err != nil {
			return err
		}
		defer connection.Close()
		_, err = b.Temporal.CheckHealth(b.Ctx, &client.CheckHealthRequest{})
		return err
	})
}

// Begin starts an operation through the Go client, and returns its ID.
func (b *Bed) Begin(request api.Request) string {
	b.T.Helper()
	id, err := b.Client.Start(b.Ctx, "", request)
	require.NoError(b.T, err)
	return id
}

// AwaitStatus waits until an operation's status is as wanted, and returns it.
func (b *Bed) AwaitStatus(id string, wanted func(api.Status) bool) (result api.RawResult) {
	b.T.Helper()
	b.Eventually(func() (err error) {
		if result, err = b.Client.Status(b.Ctx, id); err == nil && !wanted(result.Status) {
			return fmt.Errorf("operation %s: %s", id, result.Status)
		}
		return err
	})
	return result
}

// AwaitEnd waits until an operation has ended or needs attention, and returns its result.
func (b *Bed) AwaitEnd(id string) api.RawResult {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.Ctx, patience)
	defer cancel()
	result, err := b.Client.Wait(ctx, id, nil)
	require.NoError(b.T, err, "operation %s: %s", id, result.Status)
	return result
}
