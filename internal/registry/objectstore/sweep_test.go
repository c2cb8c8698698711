package objectstore_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	dt "github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestBatchesGrowOnlyWhileTheBucketDeletesQuickly(t *testing.T) {
	const blobs = 14_000
	for perKey, wantNotices := range map[time.Duration]int64{100 * time.Microsecond: 2, 10 * time.Millisecond: 4} {
		simulate(t, func(t *testing.T, b *simulation) {
			live := b.Push("app", "v1", st.Image("live"))
			for i := range blobs {
				b.Write(st.BlobDir(fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Append(nil, i))))+"/data", "x")
			}
			time.Sleep(old)
			var written atomic.Int64
			collector := b.line()
			collector.inject(func(_ context.Context, call dt.Call) error {
				if touches(call, dt.Put, notices) {
					written.Add(1)
				}
				if call.Op == dt.DeleteAll {
					assert.LessOrEqual(t, len(call.Keys), driver.PageSize)
					time.Sleep(time.Duration(len(call.Keys)) * perKey)
				}
				return call.Pass()
			})

			report := collect(t, collector.Root, registry.Options{Request: registry.Request{AllowMostlyUntagged: true}})

			require.EqualValues(t, blobs, report.Removed.Blobs)
			require.Equal(t, wantNotices, written.Load())
			b.Pulls("app", "v1", live)
		})
	}
}
