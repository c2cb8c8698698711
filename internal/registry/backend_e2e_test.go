//go:build e2e

package registry

import (
	"os"
	"strings"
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

// bucketsFor compares stores in SeaweedFS. That takes minutes for them all, so unless $EVERY_STORE is set, it is only done
// for the stores that Distribution 3 wrote.
func bucketsFor(s *storetest.Store) func(testing.TB) *storetest.Bucket {
	if os.Getenv("EVERY_STORE") == "" && !strings.Contains(s.T.Name(), storetest.Registry3) {
		return nil
	}
	return storetest.SeaweedBucket
}
