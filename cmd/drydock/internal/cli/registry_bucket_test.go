package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryCommandsOnABucketShowTheirRequests(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	b := storetest.NewBucket(t)
	garbage := b.Push("app", "v1", storetest.Image("garbage"))
	b.Push("app", "v1", storetest.Image("live"))
	b.Age(48 * time.Hour)

	for _, args := range [][]string{{"usage"}, {"check"}, {"gc", "--offline", "--undo-window", "1d"}, {"undo", "--offline"}} {
		run := runRegistry("", append(args, "--root", b.Root)...)

		require.Zero(t, run.status, run.errOut)
		require.Contains(t, run.out, "Requests to the bucket: ", args)
	}
	b.Pulls("app", "", garbage)
	refused := runRegistry("", "gc", "--root", b.Root, "--offline", "--free", "1GiB", "--yes")
	require.Equal(t, 3, refused.status)
	require.Contains(t, refused.errOut, "s3://images/registry has no fixed size")
}
