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

// inSeaweedFS reports whether a test's stores are compared in SeaweedFS rather than in the stand-in for S3.
func inSeaweedFS(string) bool { return false }
