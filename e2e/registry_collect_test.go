//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// collect runs "registry gc demo", which must succeed.
func collect(b *bed.Bed, flags ...string) api.Result[api.RegistryGCReport] {
	b.T.Helper()
	return bed.Result[api.RegistryGCReport](b.Drydock(append([]string{"registry", "gc", "demo", "-o", "json"}, flags...)...).Expect(0))
}

// busyClients starts clients that push and pull until stop is called. stop returns their first failure.
func busyClients(reg *bed.Registry, count int) (stop func() error) {
	var stopped atomic.Bool
	var clients errgroup.Group
	for client := range count {
		clients.Go(func() error {
			for round := 0; round < 2 || !stopped.Load(); round++ {
				tag := fmt.Sprintf("busy%d:v%d", client%2, client*10+round%3)
				if err := errors.Join(reg.Push(tag), reg.Pull(tag, reg.Digest(tag))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return func() error {
		stopped.Store(true)
		return clients.Wait()
	}
}

func TestRegistryOnlineCollectionDisturbsNoClient(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2", "3"} {
		t.Run("Distribution"+version, func(t *testing.T) {
			t.Parallel()
			b := bed.New(t)
			reg := b.Registry(bed.RegistryOptions{Version: version})
			b.StartWorker(reg.Config(), "registry")
			first, err := random.Image(1024, 1)
			require.NoError(t, err)
			require.NoError(t, reg.PushImage("app:again", first))
			garbage := []v1.Hash{reg.Digest("app:again"), reg.Garbage("app:again"), reg.Garbage("busy0:latest")}
			identity := func() string {
				return b.Kubectl("get", "deployments,pods", "--selector", "!drydock.io/operation", "--output",
					"jsonpath={range .items[*]}{.metadata.uid} {.metadata.generation} {..restartCount};{end}")
			}
			before := identity()

			stop := busyClients(reg, 4)
			result := collect(b)
			require.NoError(t, stop())

			require.EqualValues(t, len(garbage), result.Report.Removed.Manifests)
			require.Positive(t, result.Report.Removed.Bytes)
			require.NotNil(t, result.FreeBytesAfter)
			require.Empty(t, result.Report.Warnings)
			for _, digest := range garbage {
				require.False(t, reg.Stores(digest))
			}
			// A registry with its descriptor cache on would take this push and store nothing.
			require.NoError(t, reg.PushImage("app:again", first))
			reg.PullAll(t)
			require.Equal(t, before, identity())
			require.True(t, reg.AdmissionOpen())
			b.NothingLeft()
		})
	}
}
