//go:build e2e && faults

package e2e

import (
	"fmt"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/starter"
)

func registryOnSmallVolume(b *bed.Bed) *bed.Registry {
	return b.Registry(bed.RegistryOptions{Edit: smallVolume(b)})
}

func TestRegistryFreeMakesRoomOnASmallVolume(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := registryOnSmallVolume(b)
	b.StartWorker(reg.Config("minAge: 0s", "retention: [{keepLast: 100, keepTags: ['^0$']}]"), "registry")
	for i := range 14 {
		image, err := random.Image(1<<20, 1)
		require.NoError(t, err)
		require.NoError(t, reg.PushImage(fmt.Sprint("app:", i), image))
	}
	require.NoError(t, reg.Pull("app:1", reg.Digest("app:1"))) // Among tags that were used on one day, the older push still goes first.

	hopeless := collectRaw(b, "hopeless", `{"target": "demo", "free": "99%"}`).Report
	require.Equal(t, api.FreeOutOfReach, hopeless.Free.Verdict)
	require.Zero(t, hopeless.Removed.Tags)

	b.Drydock("registry", "gc", "demo", "--free", "25%", "--id", "asked").Expect(3, "Tags that would go:\n  app:1 ", "free 25%", "--yes")
	result := bed.Result[api.RegistryGCReport](b.Drydock("registry", "gc", "--plan", "asked.plan", "--yes", "-o", "json").Expect(0))
	require.EqualValues(t, 3, result.Report.Removed.Tags)
	require.Less(t, *result.FreeBytesBefore, int64(2<<20))
	require.GreaterOrEqual(t, *result.FreeBytesAfter, int64(4<<20))

	// What an undo window holds is not free yet, but a second run must not expire more tags because of that.
	request := api.RegistryGCRequest{Target: "demo", Free: "6MiB", UndoWindow: new(api.DefaultMinAge)}
	for _, want := range []int64{2, 0} {
		result, err := starter.Run[api.RegistryGCReport](b.Ctx, b.Client, request)
		require.NoError(t, err)
		require.Equal(t, want, result.Report.Removed.Tags)
	}
	for i := 1; i <= 5; i++ {
		reg.Forget(fmt.Sprint("app:", i))
	}
	reg.PullAll(t)
}
