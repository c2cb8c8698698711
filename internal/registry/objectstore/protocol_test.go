package objectstore_test

import (
	"context"
	"crypto/sha512"
	"fmt"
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
	"github.com/drydock-ops/drydock/internal/registry/store"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestPushJustBeforeTheNoticeSparesItsImage(t *testing.T) {
	t.Parallel()
	b, image, _ := withGarbage(t)
	g, collector := startGate(t, b, plainRegistry(b)), b.Proxy()
	before(collector, call("put", notices), func() { assert.NoError(t, g.PutManifest("app", "again", image)) })

	report := collect(t, collector.Root, registry.Options{})

	b.Pulls("app", "again", image)
	require.Zero(t, report.Removed)
	require.Empty(t, b.Names(notices))
}

func TestPullByDigestJustBeforeTheNoticeSparesItsTag(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	image := b.Push("app", "v1", st.Image("v1"))
	b.Age(old)
	b.Push("app", "v2", st.Image("v2"))
	collector := b.Proxy()
	before(collector, call("put", notices), func() {
		b.Write(claims+"/claim-pull", "drydock 1 0\n"+st.UseLine(st.RevisionDir("app", image.Digest), time.Now()))
	})

	collect(t, collector.Root, keepLast(1))

	b.Pulls("app", "v1", image)
}

func TestPushWhileItsClaimIsOnItsWayIsNotBroken(t *testing.T) {
	t.Parallel()
	b, image, _ := withGarbage(t)
	g, collector := startGate(t, b, plainRegistry(b)), b.Proxy()
	deleting, acknowledged, collected := make(chan struct{}), make(chan struct{}), make(chan struct{})
	before(collector, deletes("/_layers/"), func() {
		close(deleting)
		select { // A gate that missed the notice would let the push through now.
		case <-acknowledged:
		case <-time.After(time.Second):
		}
	})
	before(g.proxy, call("put", claims), func() {
		go func() {
			defer close(collected)
			_, err := tryCollect(t, collector.Root, registry.Options{})
			assert.NoError(t, err)
		}()
		<-deleting
	})

	err := g.PutManifest("app", "again", image)
	close(acknowledged)
	<-collected

	require.Error(t, err, "the push was acknowledged, although its layers were being deleted")
}

func TestRequestWaitsForTheNoticeAndThenFindsTheLayerGone(t *testing.T) {
	t.Parallel()
	for _, method := range []string{http.MethodPut, http.MethodHead} {
		b, image, _ := withGarbage(t)
		g, collector := startGate(t, b, plainRegistry(b)), b.Proxy()
		path, body := "/v2/app/manifests/again", image.Body
		if method == http.MethodHead {
			path, body = "/v2/app/blobs/"+image.Blobs[1].Digest, nil
		}
		var status <-chan int
		before(collector, deletes("/_layers/"), func() { status = g.meanwhile(t, method, path, body) })

		collect(t, collector.Root, registry.Options{})

		want := map[string]int{http.MethodPut: http.StatusBadRequest, http.MethodHead: http.StatusNotFound}
		require.Equal(t, want[method], <-status, method)
	}
}

func TestHeadWhoseClaimWasSlowIsAskedAgain(t *testing.T) {
	t.Parallel()
	status, took := headAcrossARemoval(t)
	// On a busy machine the claim may be so slow that the gate serves the pull unprotected, which shows nothing.
	for attempt := 1; status == http.StatusOK && took >= store.PullPatience && attempt < 10; attempt++ {
		status, took = headAcrossARemoval(t)
	}
	require.Equal(t, http.StatusNotFound, status)
}

func headAcrossARemoval(t *testing.T) (status int, took time.Duration) {
	t.Helper()
	b, image, _ := withGarbage(t)
	// The blob is in use, so that the gate meets no notice of its removal.
	b.Write(claims+"/claim-blob", "drydock 1 10\n"+st.UseLine(st.BlobDir(image.Blobs[1].Digest), time.Now().Add(time.Hour)))
	asked := make(chan struct{}, 2)
	g := startGate(t, b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		plainRegistry(b)(w, r)
		asked <- struct{}{}
	}))
	collector, atLayers, resume, noticeGone := b.Proxy(), make(chan struct{}), make(chan struct{}), make(chan struct{})
	var notice atomic.Value
	var deleted atomic.Int64
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		switch {
		case r.Is("put", notices) && deleted.Load() == 0:
			notice.Store(r.Name)
		case deletes("/_layers/")(r):
			close(atLayers)
			<-resume
			deleted.Store(time.Now().UnixNano())
		case r.Call == "delete" && deleted.Load() != 0 && r.Name == notice.Load():
			assert.GreaterOrEqual(t, time.Since(time.Unix(0, deleted.Load())), 250*time.Millisecond, "the notice did not linger")
			defer close(noticeGone)
		}
		r.Pass(w)
	})
	// The layer is deleted, and its notice removed, after the registry has answered and before the claim is written.
	before(g.proxy, call("put", claims), func() {
		<-asked
		close(resume)
		<-noticeGone
	})
	var collecting sync.WaitGroup
	defer collecting.Wait()
	collecting.Go(func() { _, _ = tryCollect(t, collector.Root, registry.Options{}) })
	<-atLayers
	began := time.Now()
	status = g.status(t, http.MethodHead, "/v2/app/blobs/"+image.Blobs[1].Digest, nil)
	return status, time.Since(began)
}

func TestClaimCountsForTheWholeRunThatItReachedInto(t *testing.T) {
	t.Parallel()
	b, image, _ := withGarbage(t)
	g, collector := startGate(t, b, plainRegistry(b)), b.Proxy()
	before(collector, call("put", notices), func() {
		assert.NoError(t, g.PutManifest("app", "again", image))
		g.stop()
		b.Memory.Advance(5 * time.Minute)
	})

	collect(t, collector.Root, registry.Options{})

	b.Pulls("app", "again", image)
}

func TestDisplacedAndPulledImagesStayForTheMinimumAge(t *testing.T) {
	t.Parallel()
	b, pulled, displaced := withGarbage(t)
	g, next := startGate(t, b, plainRegistry(b)), b.Push("app", "", st.Image("next"))
	require.NoError(t, g.PutManifest("app", "v1", next))
	require.NoError(t, st.Pull(g, "app", "", pulled))
	require.Eventually(t, func() bool {
		report, err := tryCollect(t, b.Root, registry.Options{DryRun: true, MinAge: time.Hour})
		return err == nil && report.Removed == api.Removed{}
	}, 20*time.Second, time.Second, "a running gate records a pull within seconds")
	g.stop()

	b.Memory.Advance(10 * time.Minute)
	require.Zero(t, collect(t, b.Root, registry.Options{MinAge: time.Hour}).Removed)
	collect(t, b.Root, registry.Options{MinAge: time.Minute, UntaggedAfter: new(api.Duration(time.Minute))})

	b.Freed(pulled, displaced)
}

func TestSlowWriteSucceedsOnlyIfItsClaimIsRenewed(t *testing.T) {
	t.Parallel()
	const longerThanAClaim = 11 * time.Second
	for name, test := range map[string]struct {
		renewal func(w http.ResponseWriter, r *st.Request)
		want    int
	}{
		"renewed": {func(w http.ResponseWriter, r *st.Request) { r.Pass(w) }, http.StatusCreated},
		"refused": {func(w http.ResponseWriter, _ *st.Request) { st.Fail(w, http.StatusForbidden, "AccessDenied") }, http.StatusServiceUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, image, _ := withGarbage(t)
			var forwarded atomic.Bool
			g := startGate(t, b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				forwarded.Store(true)
				_, _ = io.Copy(io.Discard, r.Body)
				time.Sleep(longerThanAClaim)
				w.WriteHeader(http.StatusCreated)
			}))
			g.proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
				if forwarded.Load() {
					test.renewal(w, r)
				} else {
					r.Pass(w)
				}
			})

			require.Equal(t, test.want, g.status(t, http.MethodPut, "/v2/app/manifests/again", image.Body))
		})
	}
}

func TestPullsGoOnWhileClaimsCannotBeWritten(t *testing.T) {
	t.Parallel()
	b, image, live := withGarbage(t)
	g := startGate(t, b, plainRegistry(b))
	for _, fault := range []st.Fault{
		func(w http.ResponseWriter, _ *st.Request) { st.Fail(w, http.StatusServiceUnavailable, "SlowDown") },
		func(w http.ResponseWriter, _ *st.Request) { st.Fail(w, http.StatusForbidden, "AccessDenied") },
	} {
		g.proxy.Inject(fault)
		require.Equal(t, http.StatusOK, g.status(t, http.MethodHead, "/v2/app/manifests/v1", nil))
		require.NoError(t, st.Pull(g, "app", "v1", live))
	}
	require.ErrorContains(t, g.PutManifest("app", image.Digest, image), "503")

	g.proxy.Inject(nil)
	require.NoError(t, g.PutManifest("app", "again", image))

	g.proxy.Inject(func(_ http.ResponseWriter, r *st.Request) { <-r.Context().Done() })
	require.Equal(t, http.StatusOK, g.status(t, http.MethodHead, "/v2/app/blobs/"+live.Blobs[0].Digest, nil))
}

func TestDeleteThatMayLandLateKeepsItsNotice(t *testing.T) {
	t.Parallel()
	b, image, _ := withGarbage(t)
	g, collector := startGate(t, b, plainRegistry(b)), b.Proxy()
	var late atomic.Pointer[st.Request]
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if deletes("/blobs/")(r) {
			if late.CompareAndSwap(nil, r) {
				time.Sleep(1100 * time.Millisecond) // A signature's time has whole seconds.
				st.HangUp()
			}
			assert.Equal(t, st.SignedAt(late.Load().Request), st.SignedAt(r.Request), "the retry would be admitted after the notice is void")
		}
		r.Pass(w)
	})

	report := collect(t, collector.Root, registry.Options{})

	b.Freed(image)
	require.Len(t, report.Warnings, 1)
	require.Contains(t, report.Warnings[0].Message, "no clear answer")
	require.NoError(t, g.PutManifest("app", "other", b.Push("app", "", st.Image("other"))), "other pushes go on")
	b.Push("app", "", image)
	b.Memory.Advance(14 * time.Minute)
	status := g.meanwhile(t, http.MethodPut, "/v2/app/manifests/again", image.Body)
	require.Empty(t, status, "the push did not wait, although the delete can still land")

	b.Memory.Advance(7 * time.Minute)

	require.Equal(t, http.StatusCreated, <-status)
	require.Equal(t, http.StatusForbidden, late.Load().Answer().Code)
	collect(t, b.Root, registry.Options{})
	b.Pulls("app", "again", image)
	require.Empty(t, b.Names(notices))
}

func TestNoticeThatIsNotUnderstoodHoldsEveryName(t *testing.T) {
	t.Parallel()
	b, image, _ := withGarbage(t)
	g := startGate(t, b, plainRegistry(b))
	b.Write(notices+"/notice-newer", "drydock 2\n")

	status := g.meanwhile(t, http.MethodPut, "/v2/app/manifests/again", image.Body)

	require.Empty(t, status)
	b.Remove(notices + "/notice-newer")
	require.Equal(t, http.StatusCreated, <-status)
}

// bySHA512 stores a layer as the registry does when a client names it by its SHA-512, and returns an image that has it.
func bySHA512(b *st.Bucket, repo, text string) st.Content {
	stored := st.Layer(text)
	named := stored
	named.Digest = fmt.Sprintf("sha512:%x", sha512.Sum512(stored.Body))
	image := st.Image(text, named)
	for _, blob := range []st.Content{stored, image.Blobs[0], image.Blobs[2]} {
		assert.NoError(b.T, b.PutBlob(repo, blob))
	}
	b.Write(st.LayerDir(repo, named.Digest)+"/link", stored.Digest)
	return image
}

func TestManifestClaimsTheBlobBehindASHA512(t *testing.T) {
	t.Parallel()
	b, _, _ := withGarbage(t)
	require.NoError(t, b.PutBlob("app", st.Layer("layer")))
	b.Age(old)
	g, collector := startGate(t, b, plainRegistry(b)), b.Proxy()
	var image st.Content
	before(collector, call("put", notices), func() {
		image = bySHA512(b, "new", "layer")
		assert.NoError(t, g.PutManifest("new", "v1", image))
	})

	collect(t, collector.Root, registry.Options{})

	b.Pulls("new", "v1", image)
	require.ErrorContains(t, g.PutManifest("elsewhere", "v1", image), "MANIFEST_BLOB_UNKNOWN")
}

func TestCanceledRunLeavesNoNotice(t *testing.T) {
	t.Parallel()
	b, _, live := withGarbage(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	collector := b.Proxy()
	before(collector, deletes("/revisions/"), cancel)

	report, _, err := registry.Collect(ctx, collector.Root, registry.Options{Offline: true, Confirmed: true}, nil)

	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, api.Removed{Manifests: 1}, report.Removed)
	require.Empty(t, b.Names(notices))
	require.Empty(t, b.Names(".drydock/running"))
	b.Pulls("app", "v1", live)
}
