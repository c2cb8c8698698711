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

// inSeaweedFS reports whether a test's stores are compared in SeaweedFS rather than in the stand-in for S3. That takes
// minutes for them all, so it needs $EVERY_STORE.
func inSeaweedFS(test string) bool {
	return os.Getenv("EVERY_STORE") != "" || sample.MatchString(test) && strings.HasSuffix(test, storetest.Registry3)
}
