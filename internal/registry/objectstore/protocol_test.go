package objectstore_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	dt "github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestPushJustBeforeTheNoticeSparesItsImage(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
		g, collector := b.startGate(plainRegistry(b)), b.line()
		collector.before(dt.Put, notices, func() { assert.NoError(t, g.PutManifest("app", "again", image)) })

		report := collect(t, collector.Root, registry.Options{})

		b.Pulls("app", "again", image)
		require.Zero(t, report.Removed)
		require.Empty(t, b.Names(notices))
	})
}

func TestPullByDigestJustBeforeTheNoticeSparesItsTag(t *testing.T) {
	simulate(t, func(t *testing.T, b *simulation) {
		b.pushDaily("v1", "v2")
		image, collector := st.Image("v1"), b.line()
		collector.before(dt.Put, notices, func() {
			b.Write(claims+"/claim-pull", "drydock 1 0\n"+st.UseLine(st.RevisionDir("app", image.Digest), time.Now()))
		})

		collect(t, collector.Root, keepLast(1))

		b.Pulls("app", "v1", image)
	})
}

func TestPushWhileItsClaimIsOnItsWayIsNotBroken(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
		g, collector := b.startGate(plainRegistry(b)), b.line()
		deleting := make(chan struct{})
		collector.before(dt.DeleteAll, "/_layers/", func() {
			close(deleting)
			time.Sleep(time.Second) // A gate that missed the notice would let the push through now.
		})
		var collecting sync.WaitGroup
		g.line.before(dt.Put, claims, func() {
			collecting.Go(func() {
				_, err := tryCollect(t, collector.Root, registry.Options{})
				assert.NoError(t, err)
			})
			<-deleting
		})

		err := g.PutManifest("app", "again", image)
		collecting.Wait()

		require.Error(t, err, "the push was acknowledged, although its layers were being deleted")
	})
}

func TestRequestWaitsForTheNoticeAndThenFindsTheLayerGone(t *testing.T) {
	for method, want := range map[string]int{http.MethodPut: http.StatusBadRequest, http.MethodHead: http.StatusNotFound} {
		simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
			g, collector := b.startGate(plainRegistry(b)), b.line()
			path, body := "/v2/app/manifests/again", image.Body
			if method == http.MethodHead {
				path, body = "/v2/app/blobs/"+image.Blobs[1].Digest, nil
			}
			var status <-chan int
			collector.before(dt.DeleteAll, "/_layers/", func() { status = g.meanwhile(t, method, path, body) })

			collect(t, collector.Root, registry.Options{})

			require.Equal(t, want, <-status, method)
		})
	}
}

// The layer is deleted after the registry has answered, and before the claim is written. A claim that is a little late
// meets the notice, which lingers. One that is later still meets nothing, and only its own delay warns the gate.
func TestHeadWhoseClaimWasSlowIsAskedAgain(t *testing.T) {
	for _, delay := range []time.Duration{100 * time.Millisecond, time.Second} {
		simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
			layer := image.Blobs[1].Digest
			// The blob is in use, so that the gate meets no notice of its removal.
			b.Write(claims+"/claim-blob", "drydock 1 10\n"+st.UseLine(st.BlobDir(layer), time.Now().Add(time.Hour)))
			g, collector := b.startGate(plainRegistry(b)), b.line()
			g.line.before(dt.Put, claims, func() { time.Sleep(delay) })
			status := make(chan int, 1)
			collector.before(dt.DeleteAll, "/_layers/", func() {
				go func() { status <- g.status(t, http.MethodHead, "/v2/app/blobs/"+layer, nil) }()
				time.Sleep(10 * time.Millisecond)
			})

			collect(t, collector.Root, registry.Options{})

			require.Equal(t, http.StatusNotFound, <-status, delay)
		})
	}
}

func TestClaimCountsForTheWholeRunThatItReachedInto(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
		g, collector := b.startGate(plainRegistry(b)), b.line()
		collector.before(dt.Put, notices, func() {
			assert.NoError(t, g.PutManifest("app", "again", image))
			time.Sleep(45 * time.Second)
		})

		collect(t, collector.Root, registry.Options{})

		b.Pulls("app", "again", image)
	})
}

func TestDisplacedAndPulledImagesStayForTheMinimumAge(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, pulled, displaced st.Content) {
		g, next := b.startGate(plainRegistry(b)), b.Push("app", "", st.Image("next"))
		require.NoError(t, g.PutManifest("app", "v1", next))
		require.NoError(t, st.Pull(g, "app", "", pulled))
		time.Sleep(6 * time.Second)
		require.Zero(t, collect(t, b.Root, registry.Options{
			Request: registry.Request{DryRun: true, MinAge: new(api.Duration(time.Hour))},
		}).Removed, "a gate records a pull within seconds")

		time.Sleep(10 * time.Minute)
		require.Zero(t, collect(t, b.Root, registry.Options{Request: registry.Request{MinAge: new(api.Duration(time.Hour))}}).Removed)
		collect(t, b.Root, registry.Options{
			Request: registry.Request{MinAge: new(api.Duration(time.Minute)), UntaggedAfter: new(api.Duration(time.Minute))},
		})

		b.Freed(pulled, displaced)
	})
}

func TestSlowWriteSucceedsOnlyIfItsClaimIsRenewed(t *testing.T) {
	for name, want := range map[string]int{"renewed": http.StatusCreated, "refused": http.StatusServiceUnavailable} {
		t.Run(name, func(t *testing.T) {
			simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
				var forwarded atomic.Bool
				g := b.startGate(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					forwarded.Store(true)
					_, _ = io.Copy(io.Discard, r.Body)
					time.Sleep(time.Minute)
					w.WriteHeader(http.StatusCreated)
				}))
				g.line.inject(func(_ context.Context, call dt.Call) error {
					if forwarded.Load() && name == "refused" {
						return errAccessDenied
					}
					return call.Pass()
				})

				require.Equal(t, want, g.status(t, http.MethodPut, "/v2/app/manifests/again", image.Body))
			})
		})
	}
}

func TestPullsGoOnWhileClaimsCannotBeWritten(t *testing.T) {
	for _, fault := range []dt.Fault{
		func(context.Context, dt.Call) error { return errAccessDenied },
		func(context.Context, dt.Call) error { return io.ErrUnexpectedEOF },
		func(ctx context.Context, _ dt.Call) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		simulateGarbage(t, func(t *testing.T, b *simulation, image, live st.Content) {
			g := b.startGate(plainRegistry(b))
			g.line.inject(fault)

			require.Equal(t, http.StatusOK, g.status(t, http.MethodHead, "/v2/app/manifests/v1", nil))
			require.Equal(t, http.StatusOK, g.status(t, http.MethodHead, "/v2/app/blobs/"+live.Blobs[0].Digest, nil))
			require.NoError(t, st.Pull(g, "app", "v1", live))
			require.ErrorContains(t, g.PutManifest("app", image.Digest, image), "503")

			g.line.inject(nil)
			require.NoError(t, g.PutManifest("app", "again", image))
		})
	}
}

func TestDeleteThatMayLandLateKeepsItsNotice(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
		g, collector := b.startGate(plainRegistry(b)), b.line()
		var late dt.Call
		collector.inject(func(_ context.Context, call dt.Call) error {
			if touches(call, dt.DeleteAll, "/blobs/") { // The first attempt is lost, and a retry is answered.
				late = call
				call.Permit.Unclear.Store(true)
			}
			return call.Pass()
		})

		report := collect(t, collector.Root, registry.Options{})

		b.Freed(image)
		require.Len(t, report.Warnings, 1)
		require.Contains(t, report.Warnings[0].Message, "no clear answer")
		require.NoError(t, g.PutManifest("app", "other", b.Push("app", "", st.Image("other"))), "other pushes go on")
		b.Push("app", "", image)
		time.Sleep(5 * time.Minute)
		require.ErrorContains(t, g.PutManifest("app", "again", image), "503")

		time.Sleep(time.Minute)

		require.NoError(t, g.PutManifest("app", "again", image))
		require.ErrorIs(t, late.Pass(), driver.ErrRejected)
		collect(t, b.Root, registry.Options{})
		b.Pulls("app", "again", image)
		require.Empty(t, b.Names(notices))
	})
}

func TestNoticeThatIsNotUnderstoodHoldsEveryName(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
		g := b.startGate(plainRegistry(b))
		b.Write(notices+"/notice-newer", "drydock 2\n")

		status := g.meanwhile(t, http.MethodPut, "/v2/app/manifests/again", image.Body)

		require.Empty(t, status)
		b.Remove(notices + "/notice-newer")
		require.Equal(t, http.StatusCreated, <-status)
	})
}

func TestManifestClaimsTheBlobBehindASHA512(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, _, _ st.Content) {
		require.NoError(t, b.PutBlob("app", st.Layer("layer")))
		time.Sleep(old)
		g, collector := b.startGate(plainRegistry(b)), b.line()
		var image st.Content
		collector.before(dt.Put, notices, func() {
			image = bySHA512(b, "new", "layer")
			assert.NoError(t, g.PutManifest("new", "v1", image))
		})

		collect(t, collector.Root, registry.Options{})

		b.Pulls("new", "v1", image)
		require.ErrorContains(t, g.PutManifest("elsewhere", "v1", image), "MANIFEST_BLOB_UNKNOWN")
	})
}

func TestCanceledRunLeavesNoNotice(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, _, live st.Content) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		collector := b.line()
		collector.before(dt.DeleteAll, "/revisions/", cancel)

		report, _, err := registry.Collect(ctx, collector.Root, registry.Options{Offline: true, Confirmed: true}, nil)

		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, api.Removed{Manifests: 1}, report.Removed)
		require.Empty(t, b.Names(notices))
		require.Empty(t, b.Names(".drydock/running"))
		b.Pulls("app", "v1", live)
	})
}
