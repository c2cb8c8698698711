//go:build e2e

package registry

import (
	"testing"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func eachBackend(t *testing.T, test func(t *testing.T, s *storetest.Store)) {
	t.Helper()
	storetest.EachRegistry(t, func(t *testing.T, version string) {
		s, _ := storetest.Gated(t, version, "")
		test(t, s)
	})
}
