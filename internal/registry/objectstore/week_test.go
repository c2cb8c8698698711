//go:build bench

package objectstore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// This benchmark is a test, because only a test can have a simulated clock. It counts the requests of a dry run at each
// minute of the week's last ten, since they depend on when the gate last merged its claims.
func TestDryRunAfterAWeekOfOneBusyGate(t *testing.T) {
	simulate(t, func(t *testing.T, b *simulation) {
		b.Push("app", "busy", st.Image("busy"))
		for r := range 20 {
			for i := range 25 {
				b.Push(fmt.Sprint("team/app-", r), fmt.Sprint("v", i), st.Image(fmt.Sprint(r, "#", i)))
			}
		}
		time.Sleep(old)
		dryRun := func() int64 {
			return collect(t, b.Root, registry.Options{Request: registry.Request{DryRun: true}}).Requests.Total()
		}
		first := dryRun()
		collect(t, b.Root, registry.Options{})
		quiet, g := dryRun(), b.startGate(plainRegistry(b))

		g.keepBusy(t, "busy", 7*day)
		var most int64
		for range 10 {
			g.keepBusy(t, "busy", time.Minute)
			most = max(most, dryRun())
		}

		t.Logf("a dry run makes %d requests before the first collection, %d after it, and at most %d a week later", first, quiet, most)
		require.Less(t, most, 3*quiet)
	})
}
