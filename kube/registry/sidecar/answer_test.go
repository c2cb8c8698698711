package sidecar

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
)

// server is a fake registry that serves below the path prefix /hub.
type server struct {
	tls        *tls.Config
	challenge  string
	repository string
}

func (s server) ask(t *testing.T, repository string) answer {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/hub/v2/{$}", func(w http.ResponseWriter, _ *http.Request) {
		if s.challenge != "" {
			w.Header().Set("WWW-Authenticate", s.challenge)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	if s.repository != "" {
		mux.HandleFunc("/hub/v2/_catalog", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"repositories": ["empty", %q]}`, s.repository)
		})
		mux.HandleFunc("/hub/v2/"+s.repository+"/tags/list", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"tags": ["v1"]}`) })
	}
	running := httptest.NewUnstartedServer(mux)
	running.TLS, running.Config.ErrorLog = s.tls, log.New(io.Discard, "", 0)
	if s.tls != nil {
		running.StartTLS()
	} else {
		running.Start()
	}
	defer running.Close()
	got, err := ask(t.Context(), func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", running.Listener.Addr().String())
	}, "/hub/", repository)
	require.NoError(t, err)
	return got
}

func TestNoticesWhatAClientWouldNotice(t *testing.T) {
	own, other := storetest.NewCertificate(t, "127.0.0.1"), storetest.NewCertificate(t, "127.0.0.2")
	secure := server{tls: &tls.Config{Certificates: []tls.Certificate{own.Pair}}}
	mutual := server{tls: &tls.Config{Certificates: []tls.Certificate{own.Pair}, ClientAuth: tls.RequireAnyClientCert}}
	for want, c := range map[string]struct{ before, after server }{
		"answers with HTTP instead of HTTPS":         {secure, server{}},
		"answers with HTTPS instead of HTTP":         {server{}, secure},
		"has another certificate":                    {secure, server{tls: &tls.Config{Certificates: []tls.Certificate{other.Pair}}}},
		"no longer asks for a client certificate":    {mutual, secure},
		"asks for a client certificate, and did not": {secure, mutual},
		"status 200 instead of status 401":           {server{challenge: "Basic"}, server{}},
		`challenges with "Bearer" instead of`:        {server{challenge: "Basic"}, server{challenge: "Bearer"}},
		"no longer has the tags of repository a/b":   {server{repository: "a/b"}, server{repository: "c"}},
	} {
		before := c.before.ask(t, "")
		assert.Contains(t, c.after.ask(t, before.repository).difference(before), want)
		assert.Empty(t, c.before.ask(t, before.repository).difference(before), want)
	}
}

func TestARenewedCertificateIsNoDifference(t *testing.T) {
	issued := func(serial byte, name string, age time.Duration) *x509.Certificate {
		return &x509.Certificate{Raw: []byte{serial}, DNSNames: []string{name}, NotBefore: time.Now().Add(-age)}
	}
	old := issued(1, "a.test", time.Hour)
	assert.True(t, sameOrRenewed(issued(2, "a.test", time.Minute), old))
	assert.False(t, sameOrRenewed(issued(2, "b.test", time.Minute), old))
	assert.False(t, sameOrRenewed(issued(2, "a.test", 2*time.Hour), old))
}

func TestRefusesSettingsThatTheRunningRegistryContradicts(t *testing.T) {
	ungated, behindGate := &corev1.Pod{}, &corev1.Pod{Spec: gated(t).Spec.Template.Spec}
	https := answer{certificate: &x509.Certificate{}, status: http.StatusOK}
	guessed := &kuberegistry.Registry{Guessed: true, Container: &corev1.Container{}}
	guessedTLS := &kuberegistry.Registry{Guessed: true, TLS: kuberegistry.TLS{Certificate: "/c"}}
	forbidden := &forwardError{errors.New("forbidden")}

	assert.ErrorContains(t, (&baseline{pod: ungated, answer: https}).contradiction(guessed), "the gate would drop it")
	assert.ErrorContains(t, (&baseline{pod: ungated}).contradiction(guessedTLS), "does not use them")
	assert.ErrorContains(t, (&baseline{pod: ungated, err: io.EOF}).contradiction(guessed), "does not answer on port")
	assert.NoError(t, (&baseline{pod: ungated, answer: https}).contradiction(guessedTLS))
	assert.NoError(t, (&baseline{pod: behindGate}).contradiction(guessedTLS), "attaching again mends a gate that dropped TLS")
	assert.NoError(t, (&baseline{pod: ungated, err: forbidden}).contradiction(guessed), "printing needs no answer")

	assert.ErrorContains(t, (&baseline{pod: ungated, err: forbidden}).unverifiable(guessed), "pods/portforward")
	assert.NoError(t, (&baseline{pod: ungated, err: forbidden}).unverifiable(&kuberegistry.Registry{}))
	assert.False(t, (&baseline{pod: behindGate, answer: answer{status: http.StatusBadRequest}}).usable(), "a broken gate can be detached")
}
