package gate_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func usedToday(t *testing.T, s *st.Store, name string) bool {
	t.Helper()
	info, err := os.Stat(s.Path(name))
	require.NoError(t, err)
	return time.Since(info.ModTime()) < 24*time.Hour
}

func TestOnlyARequestThatTheRegistryAcceptsUsesATag(t *testing.T) {
	image := st.Image("old")
	for _, c := range []struct {
		method string
		status int
		used   bool
	}{
		{http.MethodGet, http.StatusOK, true},
		{http.MethodHead, http.StatusOK, true},
		{http.MethodGet, http.StatusNotModified, true},
		{http.MethodPut, http.StatusCreated, true},
		{http.MethodHead, http.StatusUnauthorized, false},
		{http.MethodGet, http.StatusForbidden, false},
		{http.MethodGet, http.StatusNotFound, false},
		{http.MethodGet, http.StatusMovedPermanently, false},
		{http.MethodGet, http.StatusInternalServerError, false},
		{http.MethodPut, http.StatusUnauthorized, false},
		{http.MethodDelete, http.StatusMethodNotAllowed, false},
		{http.MethodOptions, http.StatusOK, false},
	} {
		t.Run(fmt.Sprint(c.method, " ", c.status), func(t *testing.T) {
			b := newBed(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(c.status) })
			b.Push("app", "v1", image)
			b.Age(48 * time.Hour)

			<-b.send(t.Context(), c.method, "/v2/app/manifests/v1", image.Body)

			require.Equal(t, c.used, usedToday(t, b.Store, st.TagDir("app", "v1")))
			if c.method == http.MethodGet || c.method == http.MethodHead {
				require.Equal(t, c.used, usedToday(t, b.Store, st.RevisionDir("app", image.Digest)))
			}
		})
	}
}

func TestLargeIndexIsProtectedWithFewLocks(t *testing.T) {
	registry, arrived, answer := stalling()
	b := newBed(t, registry)
	children := make([]st.Content, manifest.MaxReferences)
	for i := range children {
		children[i] = st.Layer(fmt.Sprint(i))
	}
	last := b.Push("app", "", st.Image("the last child"))
	garbage := b.Push("app", "", st.Image("garbage"))
	children[len(children)-1] = last
	b.Age(48 * time.Hour)
	remove := func(c st.Content, cutoff time.Time) error {
		return b.collector.Remove(st.RevisionDir("app", c.Digest), cutoff, func() error { return nil })
	}

	answered := b.send(t.Context(), http.MethodPut, "/v2/app/manifests/v1", st.Index(children...).Body)
	<-arrived

	locked := 0
	for _, child := range children {
		if b.claimed(st.BlobDir(child.Digest)) {
			locked++
		}
	}
	defer func() {
		close(answer)
		require.Equal(t, http.StatusOK, (<-answered).Status)
	}()
	require.Less(t, locked, 100, "each lock that is held slows every other request")
	require.ErrorIs(t, remove(last, time.Now().Add(-time.Hour)), claim.ErrRecent)
	require.NoError(t, remove(garbage, time.Now().Add(-time.Hour)))
	require.ErrorIs(t, remove(last, time.Now().Add(time.Minute)), claim.ErrClaimed, "the request has outlasted the minimum age")
}

func TestStalledManifestUploadsAreCutOffAndOthersGoOn(t *testing.T) {
	b := newBed(t, accepting)
	const stalled = 20
	statuses := make(chan int, stalled)
	for range stalled {
		conn, err := st.StallManifestUpload(b.client.URL, manifest.MaxSize)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		go func() {
			var status int
			_, _ = fmt.Fscanf(conn, "HTTP/1.1 %d", &status)
			statuses <- status
		}()
	}

	// At most eight such uploads fit in the gate's buffers.
	for range stalled - 8 {
		select {
		case status := <-statuses:
			require.Contains(t, []int{0, http.StatusServiceUnavailable}, status, "a client that is still sending may see only a reset")
		case <-time.After(time.Minute):
			require.FailNow(t, "the gate still holds every stalled upload")
		}
	}
	small := st.Image("small").Body
	large := append(bytes.Repeat([]byte(" "), manifest.MaxSize-len(small)), small...)
	require.Equal(t, http.StatusOK, (<-b.send(t.Context(), http.MethodGet, "/v2/app/manifests/v1", nil)).Status)
	require.Equal(t, http.StatusOK, (<-b.send(t.Context(), http.MethodPut, "/v2/app/manifests/v1", small)).Status)
	require.Equal(t, http.StatusOK, (<-b.send(t.Context(), http.MethodPut, "/v2/app/manifests/v1", large)).Status)
}
