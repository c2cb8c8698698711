package gate_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestPauseHoldsWritesAndLetsPullsFlow(t *testing.T) {
	b := newBed(t, accepting)
	b.gate.SetPatience(10 * time.Millisecond)
	require.NoError(t, b.gate.Pause(t.Context()))
	image := st.Image("image")
	for _, test := range []struct {
		method, target string
		status         int
	}{
		{http.MethodGet, "/v2/", http.StatusOK},
		{http.MethodGet, "/v2/app/blobs/" + image.Digest, http.StatusOK},
		{http.MethodGet, "/v2/app/manifests/" + image.Digest, http.StatusOK},
		{http.MethodHead, "/v2/app/manifests/v1", http.StatusOK},
		{http.MethodPatch, "/v2/app/blobs/uploads/id", http.StatusOK},
		{http.MethodHead, "/v2/app/blobs/" + image.Digest, http.StatusServiceUnavailable},
		{http.MethodHead, "/v2/app/manifests/" + image.Digest, http.StatusServiceUnavailable},
		{http.MethodPost, "/v2/app/blobs/uploads/", http.StatusServiceUnavailable},
		{http.MethodPut, "/v2/app/blobs/uploads/id?digest=" + image.Digest, http.StatusServiceUnavailable},
		{http.MethodPut, "/v2/app/manifests/v1", http.StatusServiceUnavailable},
		{http.MethodDelete, "/v2/app/manifests/v1", http.StatusServiceUnavailable},
	} {
		answer := <-b.send(t.Context(), test.method, test.target, image.Body)
		require.Equal(t, test.status, answer.Status, "%s %s", test.method, test.target)
		require.Equal(t, test.status != http.StatusOK, answer.Header.Get("Retry-After") != "")
	}
}

func TestPauseWaitsForWritesInFlightAndResumeAdmitsTheRest(t *testing.T) {
	registry, arrived, answer := stalling()
	b := newBed(t, registry)
	first := b.send(t.Context(), http.MethodPost, "/v2/first/blobs/uploads/", nil)
	<-arrived

	impatient, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, b.gate.Pause(impatient), context.DeadlineExceeded)
	second := b.send(t.Context(), http.MethodPost, "/v2/second/blobs/uploads/", nil)
	close(answer)
	require.NoError(t, b.gate.Pause(t.Context()))
	require.Equal(t, http.StatusOK, (<-first).Status)
	require.Empty(t, second)

	b.gate.Resume()

	require.Equal(t, "/v2/second/blobs/uploads/", (<-arrived).URL.Path)
	require.Equal(t, http.StatusOK, (<-second).Status)
}
