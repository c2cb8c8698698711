//go:build e2e && bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkAppUndo times the undo of a deletion of 2,000 objects of 1 KiB, from command to result, and kubectl's creation of
// the same manifests. The goal is to take no longer. Objects that were applied on the server take the undo a second
// request each, which gives them their field managers back.
func BenchmarkAppUndo(bench *testing.B) {
	const objects = 2000
	for _, side := range []string{"client", "server"} {
		bench.Run(side+"-side", func(bench *testing.B) {
			b, _ := appBed(bench)
			var manifests strings.Builder
			for i := range objects {
				fmt.Fprintf(&manifests, "---\napiVersion: v1\nkind: %s\nmetadata: {namespace: %s, name: object-%d}\ndata: {text: %s}\n",
					[]string{"ConfigMap", "Secret"}[i%2], b.Namespace, i, strings.Repeat("a", 1024))
			}
			file := b.WriteFile("app.yaml", manifests.String())
			timed := func(name string, args ...string) float64 {
				began := time.Now()
				b.Start(name, args...).Wait().Expect(0)
				took := time.Since(began).Seconds()
				require.Equal(bench, objects, strings.Count(b.Kubectl("get", "configmaps,secrets", "--output", "name"), "/object-"))
				return took
			}

			peer := timed("kubectl", "apply", "-f", file, fmt.Sprint("--server-side=", side == "server"))
			b.Drydock("app", "delete", "shop", "-f", file, "--yes").Expect(0, fmt.Sprint(objects, " deleted"))
			ours := timed("drydock", "app", "undo", "shop", "--yes")

			bench.ReportMetric(0, "ns/op")
			bench.ReportMetric(ours, "drydock-s")
			bench.ReportMetric(peer, "kubectl-s")
			bench.ReportMetric(peer/ours, "times-faster")
		})
	}
}
