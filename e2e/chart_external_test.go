//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// guardedTemporal is a proxy before the test's Temporal server that demands a client certificate and an API key. Both
// sides use the same self-signed certificate.
func guardedTemporal(b *bed.Bed, apiKey string) (address, cert, key string) {
	cert, key = filepath.Join(b.Dir, "tls.crt"), filepath.Join(b.Dir, "tls.key")
	b.Start("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=temporal",
		"-addext", "subjectAltName=DNS:temporal.test", "-keyout", key, "-out", cert).Wait().Expect(0)
	pair, err := tls.LoadX509KeyPair(cert, key)
	require.NoError(b.T, err)
	pem, err := os.ReadFile(cert)
	require.NoError(b.T, err)
	clients := x509.NewCertPool()
	require.True(b.T, clients.AppendCertsFromPEM(pem))

	proxy, transport := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.TemporalAddress}), &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	proxy.Transport, proxy.ErrorHandler = transport, func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	listener, err := net.Listen("tcp", bed.NodeIP+":0")
	require.NoError(b.T, err)
	server := &httptest.Server{
		Listener: listener, EnableHTTP2: true,
		TLS: &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients},
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+apiKey {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			proxy.ServeHTTP(w, r)
		})},
	}
	server.StartTLS()
	b.T.Cleanup(func() { _ = server.Config.Close() })
	return listener.Addr().String(), cert, key
}

func TestRegistryIsCollectedByTheChartOnOtherServers(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	address, cert, key := guardedTemporal(b, "the-api-key")
	b.Kubectl("create", "secret", "generic", "outside", "--from-file", "tls.crt="+cert, "--from-file", "tls.key="+key, "--from-file", "ca.crt="+cert,
		"--from-literal", "key=the-api-key", "--from-literal", "url=postgres://postgres@"+bed.NewProxy(t, bed.PostgresServer(t)).Address+"/postgres?sslmode=disable")
	r := installChart(b, registry.Config()+fmt.Sprintf(`
image: %s
replicas: 2
ledger: {postgres: {secret: outside}}
temporal: {address: %q, apiKey: {secret: outside}, tls: {serverName: temporal.test, clientSecret: outside, caSecret: outside}}
`, bed.DrydockImage(t), address))

	workers, err := b.Client.Workers(b.Ctx)
	require.NoError(t, err)
	require.Len(t, workers, 2)
	require.EqualValues(t, 1, bed.Result[api.RegistryGCReport](r.drydock(2, "registry", "gc", "demo", "-o", "json").Expect(0)).Report.Removed.Manifests)
	require.False(t, registry.Stores(garbage))
	b.NothingLeft()
	b.Start("helm", "uninstall", "drydock", "--namespace", b.Namespace, "--wait").Wait().Expect(0)
}
