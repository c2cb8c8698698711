//go:build e2e

package soak

import (
	"cmp"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistrySoak(t *testing.T) {
	total, err := api.ParseDuration(cmp.Or(os.Getenv("SOAK_DURATION"), "30s"))
	require.NoError(t, err, "$SOAK_DURATION")
	drydock := st.Drydock(t)
	sound := func(t *testing.T, s *soak) {
		t.Helper()
		s.run(func(elapsed time.Duration) bool {
			return elapsed > total.Std()/3 && s.exercised() || elapsed > total.Std()+patience
		})
		require.Empty(t, s.broken.list(), "acknowledged images broke")
		require.True(t, s.exercised(), "the run did too little to show anything")
		s.requireCheckPasses()
	}

	// This runs only on Distribution 3, because 2.8 itself fails some concurrent pushes of the same digest.
	t.Run("no push fails", func(t *testing.T) {
		s := &soak{t: t, drydock: drydock, version: st.Registry3}
		sound(t, s)
		require.Empty(t, s.failed.list(), "pushes or collections failed")
	})
	t.Run("kills break nothing", func(t *testing.T) {
		st.EachRegistry(t, func(t *testing.T, version string) {
			sound(t, &soak{t: t, drydock: drydock, version: version, kills: true})
		})
	})
	t.Run("without claims it fails", func(t *testing.T) {
		s := &soak{t: t, drydock: drydock, version: st.Registry3, unclaimed: true}
		s.run(func(elapsed time.Duration) bool { return len(s.broken.list()) > 0 || elapsed > patience })
		require.NotEmpty(t, s.broken.list(), "the soak does not notice pushes that nothing protects")
		t.Log("as it should:", s.broken.list()[0])
	})
}
