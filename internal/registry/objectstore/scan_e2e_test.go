//go:build e2e && faults

package objectstore_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// MinIO silently ends a listing that begins inside app/ if app-x/ has more than a page of keys.
func TestServersMinIOIsListedWholeWhereNamesArePrefixesOfEachOther(t *testing.T) {
	b := st.MinIO.Bucket(t)
	pushMany(t, b, map[string]int{"app-x": 250, "app": 250, "app/sub": 2, "app0": 2, "team/app-1": 2})
	identified := b.Proxy()

	report := foresee(t, identified.Root)

	guarded := b.Proxy()
	require.Equal(t, foresee(t, guarded.Root+"&listings=guarded"), report)
	require.EqualValues(t, 5, report.Removed.Manifests)
	require.NotEqual(t, guarded.Requests.Load(), identified.Requests.Load(), "MinIO was not identified")
}

func TestServersKeepTheCacheOfManifests(t *testing.T) {
	eachServer(t, func(t *testing.T, b *st.Bucket) {
		garbage, live := pushOld(t, b, "team/app", "v1", st.Image("garbage")), pushOld(t, b, "team/app", "v2", st.Image("live"))
		require.EqualValues(t, 2, count(t, b, readsBlob))
		require.Zero(t, count(t, b, readsBlob))

		require.NoError(t, b.At(ago(old)).PutManifest("team/app", "v1", live))
		collect(t, b.Root, registry.Options{})

		b.Freed(garbage)
		require.NotContains(t, cached(t, b), string(garbage.Body))
		require.Contains(t, cached(t, b), string(live.Body))
	})
}
