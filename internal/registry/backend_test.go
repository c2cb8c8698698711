//go:build !e2e

package registry

import (
	"testing"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// eachBackend runs a case on a store that is written straight to the disk. With the build tag e2e,
// the same cases push to and pull from real registries.
func eachBackend(t *testing.T, test func(t *testing.T, s *storetest.Store)) {
	t.Helper()
	test(t, storetest.New(t))
}

// bucketsFor returns the kind of bucket in which a store is compared: here, a stand-in for S3.
func bucketsFor(*storetest.Store) func(testing.TB) *storetest.Bucket { return storetest.NewBucket }
