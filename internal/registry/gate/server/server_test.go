package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/gate"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// start runs a gate in front of a fake registry. stop shuts it down and returns Run's error.
func start(t *testing.T, cfg Config, registry http.HandlerFunc) (_ Config, stop func() error) {
	t.Helper()
	upstream := httptest.NewServer(registry)
	t.Cleanup(upstream.Close)
	cfg.Root, cfg.Listen, cfg.MetricsListen = t.TempDir(), storetest.FreeAddress(t), storetest.FreeAddress(t)
	cfg.Upstream = &url.URL{Scheme: "http", Host: upstream.Listener.Addr().String()}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, cfg) }()
	require.Eventually(t, func() bool { return listening(cfg.MetricsListen) }, time.Minute, 5*time.Millisecond)
	return cfg, func() error { cancel(); return <-ended }
}

func listening(addr string) bool {
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", addr)
	return err == nil && conn.Close() == nil
}

func status(ctx context.Context, client *http.Client, method, url string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestShutdownFinishesTheRequestsInFlight(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	cfg, stop := start(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		w.WriteHeader(http.StatusAccepted)
	})
	answered, stopped := make(chan int, 1), make(chan error, 1)
	go func() {
		code, _ := status(t.Context(), http.DefaultClient, http.MethodPost, "http://"+cfg.Listen+"/v2/app/blobs/uploads/")
		answered <- code
	}()
	<-arrived
	go func() { stopped <- stop() }()
	require.Eventually(t, func() bool { return !listening(cfg.Listen) }, time.Minute, 5*time.Millisecond)
	close(release)
	assert.Equal(t, http.StatusAccepted, <-answered)
	assert.NoError(t, <-stopped)
}

func TestAGateThatFollowsAnAdmissionStartsPaused(t *testing.T) {
	cfg, stop := start(t, Config{Follow: func(context.Context, *gate.Gate) {}}, func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method, "a write was forwarded")
	})
	for _, url := range []string{cfg.Listen + "/v2/", cfg.MetricsListen + "/readyz", cfg.MetricsListen + "/metrics"} {
		code, err := status(t.Context(), http.DefaultClient, http.MethodGet, "http://"+url)
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, code, url)
	}
	_, err := status(t.Context(), &http.Client{Timeout: 300 * time.Millisecond},
		http.MethodPost, "http://"+cfg.Listen+"/v2/app/blobs/uploads/")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NoError(t, stop())
}

func TestARenewedCertificateIsServedOnceItIsWhole(t *testing.T) {
	dir := t.TempDir()
	files := TLS{Certificate: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key")}
	write := func(name string, content []byte) { require.NoError(t, os.WriteFile(name, content, 0o600)) }
	first, second := storetest.NewCertificate(t, "127.0.0.1"), storetest.NewCertificate(t, "127.0.0.1")
	write(files.Certificate, first.PEM)
	write(files.Key, first.KeyPEM)
	cfg, stop := start(t, Config{TLS: files}, func(http.ResponseWriter, *http.Request) {})
	trusting := func(c storetest.Certificate) error {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.Pool()}, DisableKeepAlives: true}}
		_, err := status(t.Context(), client, http.MethodGet, "https://"+cfg.Listen+"/v2/")
		return err
	}
	require.NoError(t, trusting(first))
	write(files.Certificate, second.PEM)
	require.NoError(t, trusting(first))
	write(files.Key, second.KeyPEM)
	require.NoError(t, trusting(second))
	assert.NoError(t, stop())
}

func TestAClientNeedsACertificateWhereAnAuthorityIsGiven(t *testing.T) {
	dir, own, stranger := t.TempDir(), storetest.NewCertificate(t, "127.0.0.1"), storetest.NewCertificate(t, "127.0.0.1")
	files := TLS{
		Certificate: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key"), ClientCAs: []string{filepath.Join(dir, "tls.crt")},
	}
	require.NoError(t, os.WriteFile(files.Certificate, own.PEM, 0o600))
	require.NoError(t, os.WriteFile(files.Key, own.KeyPEM, 0o600))
	cfg, stop := start(t, Config{TLS: files}, func(http.ResponseWriter, *http.Request) {})
	presenting := func(certificates ...tls.Certificate) error {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: own.Pool(), Certificates: certificates}}}
		_, err := status(t.Context(), client, http.MethodGet, "https://"+cfg.Listen+"/v2/")
		return err
	}
	require.NoError(t, presenting(own.Pair))
	require.Error(t, presenting(stranger.Pair))
	require.Error(t, presenting())
	assert.NoError(t, stop())
}

func TestHalfATLSConfigurationIsBadInput(t *testing.T) {
	for _, half := range []TLS{{Certificate: "c"}, {Key: "k"}, {ClientCAs: []string{"ca"}}, {Certificate: "missing", Key: "missing"}} {
		assert.Equal(t, api.CauseBadInput, api.CauseOf(Run(t.Context(), Config{TLS: half})), half)
	}
}
