//go:build e2e

package postgres

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestPostgresHostServesOnlyTheHolderOfItsKey(t *testing.T) {
	w := newWorld(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	host := func() *Host {
		h := &Host{Name: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, Credentials: t.TempDir(), Wait: api.Duration(4 * time.Minute)}
		files, err := NewCredentials(h.Name)
		require.NoError(t, err)
		for name, content := range files {
			require.NoError(t, os.WriteFile(filepath.Join(h.Credentials, name), content, 0o644))
		}
		return h
	}
	o := w.options("")
	o.Drill, o.VerifyRepository, o.Repository.Host = true, true, host()
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func(r Repository) { stopped <- Serve(ctx, "127.0.0.1", r) }(o.Repository)
	defer func() {
		stop()
		assert.NoError(t, <-stopped)
	}()
	report := w.restore(o)
	require.Contains(t, report.Passed, "point reached")
	require.NotEqual(t, slices.Contains(report.Passed, "pgbackrest verify"), len(report.Warnings) > 0,
		"a verify that crashed is a warning, and no pass")

	o.Repository.Host = host()
	_, err = w.check(o)
	require.ErrorContains(t, err, "certificate")
}
