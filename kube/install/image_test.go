package install

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnOlderVersionReplacesANewerOneOnlyIfAskedTo(t *testing.T) {
	const older, newer = "v0.0.0-20260101000000-ffffffffffff", "v0.0.0-20260202000000-aaaaaaaaaaaa"
	check := func(installed, own string, downgrade bool) error {
		plan := planIn(t, "{}", "none")
		plan.request.Release.Version, plan.version, plan.request.Downgrade = installed, releaseVersion(own), downgrade
		return plan.checkVersion()
	}
	require.Equal(t, older, releaseVersion(older+"+dirty"))
	require.ErrorContains(t, check(newer, older+"+dirty", false), "--downgrade")
	require.NoError(t, check(newer, older, true))
	require.NoError(t, check(older, newer, false))
	require.NoError(t, check(newer, newer, false))
	require.NoError(t, check(newer, "(devel)", false))
}

func TestABinaryNamesItsOwnArchitecture(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	require.Equal(t, runtime.GOARCH, architectureOf(self))
	require.Empty(t, architectureOf(t.TempDir()))
}
