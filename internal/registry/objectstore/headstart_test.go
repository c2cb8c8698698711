package objectstore_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	dt "github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// firstBlobs is the first part of the blobs, which a collection lists before it has the lock.
const firstBlobs = layout.Blobs + "/sha256/0"

// earlyLayer returns a layer whose blob is in firstBlobs.
func earlyLayer() st.Content {
	for text := "layer"; ; text += "." {
		if layer := st.Layer(text); strings.HasPrefix(st.BlobDir(layer.Digest), firstBlobs) {
			return layer
		}
	}
}

func TestAgesCountFromTheFirstListingHoweverLongTheLockTakes(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, _, _ st.Content) {
		layer, collector := earlyLayer(), b.line()
		data := st.BlobDir(layer.Digest) + "/data"
		b.Write(data, string(layer.Body))
		time.Sleep(59 * time.Minute)
		collector.before(dt.Put, "running/collector-", func() { time.Sleep(2 * time.Minute) })

		report := collect(t, collector.Root, registry.Options{Request: registry.Request{MinAge: new(api.Duration(time.Hour))}})

		require.EqualValues(t, 1, report.Removed.Manifests)
		require.Equal(t, []string{data}, b.Names(st.BlobDir(layer.Digest)))
	})
}

func TestBlobsAreListedOnceAndWhileTheLockIsTaken(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, _, _ st.Content) {
		b.Push("app", "v2", st.Image("v2", earlyLayer()))
		collector, listings := b.line(), make(chan struct{}, 10)
		collector.inject(func(_ context.Context, call dt.Call) error {
			switch {
			case call.Op == dt.List && slices.Contains(call.Keys, firstBlobs):
				listings <- struct{}{}
			case touches(call, dt.Put, "running/collector-"):
				assert.Len(t, listings, 1)
			}
			return call.Pass()
		})

		require.EqualValues(t, 1, collect(t, collector.Root, registry.Options{}).Removed.Manifests)
		require.Len(t, listings, 1)
	})
}

func TestRefusalDoesNotWaitForTheBlobs(t *testing.T) {
	t.Parallel()
	b, _, _ := withGarbage(t)
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Is("list", layout.Blobs) {
			<-r.Context().Done()
			return
		}
		r.Pass(w)
	})

	_, _, err := registry.Collect(t.Context(), collector.Root, registry.Options{}, nil)

	require.ErrorContains(t, err, "no gate is running")
}
