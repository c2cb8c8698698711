package source

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// withoutTLS stands in for the network, on which every host speaks only HTTP and asks for a login. It opens no socket.
type withoutTLS struct{ sawLogin atomic.Bool }

func (n *withoutTLS) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" {
		return nil, errors.New("no TLS")
	}
	if r.Header.Get("Authorization") != "" {
		n.sawLogin.Store(true)
	}
	header := http.Header{"Www-Authenticate": {`Basic realm="copies"`}}
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody, Request: r}, nil
}

func TestLoginNeedsTLSUnlessTheSourceIsPlainOrLoopback(t *testing.T) {
	dir := t.TempDir()
	const logins = `{"auths": {"10.0.0.1:5000": {"auth": "bWU6cHc="}, "127.0.0.1:5000": {"auth": "bWU6cHc="}}}`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(logins), 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
	for text, want := range map[string]bool{
		"https://10.0.0.1:5000": false, "10.0.0.1:5000": false, "http://10.0.0.1:5000": true, "127.0.0.1:5000": true,
	} {
		var network withoutTLS
		var warning string
		s, err := over(&network, []string{text}, func(_, message string) { warning = message })
		require.NoError(t, err)

		s.Manifest(t.Context(), "app", layout.DigestOf(nil))

		require.Equal(t, want, network.sawLogin.Load(), text)
		if !want {
			require.Contains(t, warning, "http://HOST")
		}
	}
}
