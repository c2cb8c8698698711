package objectstore_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry"
	dt "github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// simulateDamage is simulate for a bucket in which the layer of app:v1 has wrong bytes.
func simulateDamage(t *testing.T, test func(t *testing.T, b *simulation, image, layer st.Content, data string)) {
	t.Helper()
	simulate(t, func(t *testing.T, b *simulation) {
		image := b.Push("app", "v1", st.Image("image"))
		data := st.BlobDir(image.Blobs[1].Digest) + "/data"
		b.Write(data, "wrong")
		time.Sleep(old)
		test(t, b, image, image.Blobs[1], data)
	})
}

func TestQuarantineLeavesABlobThatAPushIsReplacing(t *testing.T) {
	simulateDamage(t, func(t *testing.T, b *simulation, image, layer st.Content, data string) {
		gate := b.startGate(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(5 * time.Second)
			b.Write(data, string(layer.Body))
			w.WriteHeader(http.StatusCreated)
		}))
		repair := b.line()
		var pushed <-chan int
		repair.before(dt.Put, ".drydock/removing/", func() {
			pushed = gate.meanwhile(t, http.MethodPut, "/v2/app/blobs/uploads/1?digest="+layer.Digest, nil)
			time.Sleep(time.Second)
		})

		report, err := registry.Repair(t.Context(), repair.Root, registry.RepairOptions{}, nil)

		require.NoError(t, err)
		require.Zero(t, report.Quarantined)
		require.Equal(t, http.StatusCreated, <-pushed)
		b.Pulls("app", "v1", image)
	})
}

func TestQuarantineHoldsPushesWhileItsDeleteMayStillLand(t *testing.T) {
	simulateDamage(t, func(t *testing.T, b *simulation, _, layer st.Content, data string) {
		gate := b.startGate(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }))
		repair := b.line()
		repair.inject(func(_ context.Context, call dt.Call) error {
			if touches(call, dt.DeleteAll, data) {
				return errors.New("the answer was lost")
			}
			return call.Pass()
		})
		push := func() int {
			return <-gate.meanwhile(t, http.MethodPut, "/v2/app/blobs/uploads/1?digest="+layer.Digest, nil)
		}

		report, err := registry.Repair(t.Context(), repair.Root, registry.RepairOptions{}, nil)

		require.Error(t, err)
		assert.Contains(t, report.Files[0].Remedy, "could not be moved")
		require.Equal(t, http.StatusServiceUnavailable, push())
		time.Sleep(7 * time.Minute)
		require.Equal(t, http.StatusCreated, push())
	})
}

func TestQuarantineDeletesNothingThatItCouldNotCopy(t *testing.T) {
	simulateDamage(t, func(t *testing.T, b *simulation, _, _ st.Content, data string) {
		repair := b.line()
		repair.inject(func(_ context.Context, call dt.Call) error {
			if touches(call, dt.Put, "quarantine") {
				return errAccessDenied
			}
			return call.Pass()
		})

		_, err := registry.Repair(t.Context(), repair.Root, registry.RepairOptions{Offline: true}, nil)

		require.Error(t, err)
		_, err = b.get(data)
		require.NoError(t, err)
	})
}

func TestQuarantineIsNotPreventedByClientsThatKeepAskingForTheBlob(t *testing.T) {
	simulateDamage(t, func(t *testing.T, b *simulation, _, layer st.Content, _ string) {
		gate := b.startGate(plainRegistry(b))
		head := func() int { return <-gate.meanwhile(t, http.MethodHead, "/v2/app/blobs/"+layer.Digest, nil) }
		last := make(chan int, 1)
		go func() {
			status := head()
			for i := 0; i < 60 && status == http.StatusOK; i++ {
				time.Sleep(time.Second)
				status = head()
			}
			last <- status
		}()
		time.Sleep(3 * time.Second)

		report, _ := registry.Repair(t.Context(), b.Root, registry.RepairOptions{}, nil)

		require.EqualValues(t, 1, report.Quarantined)
		require.Equal(t, http.StatusNotFound, <-last)
	})
}
