package helm

import (
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
)

func TestValuesComeFromTheNewestRevisionThatReachedTheCluster(t *testing.T) {
	revision := func(status common.Status, hook release.HookPhase) *release.Release {
		return &release.Release{Info: &release.Info{Status: status}, Hooks: []*release.Hook{{LastRun: release.HookExecution{Phase: hook}}}}
	}
	deployed := revision(common.StatusDeployed, release.HookPhaseSucceeded)
	timedOut := revision(common.StatusFailed, release.HookPhaseSucceeded)
	rejected := revision(common.StatusFailed, release.HookPhaseFailed)

	require.Same(t, deployed, inCluster([]*release.Release{rejected, deployed}))
	require.Same(t, timedOut, inCluster([]*release.Release{rejected, timedOut, deployed}))
	require.Same(t, deployed, inCluster([]*release.Release{deployed, timedOut}))
}
