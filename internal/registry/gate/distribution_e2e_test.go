//go:build e2e

package gate_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// requireAuthentication checks that the gate passes the registry's challenge to the client, and the client's
// credentials to the registry.
func requireAuthentication(t *testing.T, version, config, challenge, good, bad string) {
	t.Helper()
	s, client := st.Gated(t, version, config)
	image := st.Image("private")
	answer, err := client.Expect(http.StatusUnauthorized, http.MethodPut, "/v2/app/manifests/v1", image.Body)
	require.NoError(t, err)
	require.Contains(t, answer.Header.Get("WWW-Authenticate"), challenge)
	client.Header = http.Header{"Authorization": {bad}}
	require.ErrorContains(t, st.Push(client, "app", "v1", image), "401")

	client.Header = http.Header{"Authorization": {good}}
	s.Backend = client
	s.Pulls("app", "v1", s.Push("app", "v1", image))

	s.Age(48 * time.Hour)
	_, err = st.Client{URL: client.URL}.Expect(http.StatusUnauthorized, http.MethodHead, "/v2/app/manifests/v1", nil)
	require.NoError(t, err)
	require.False(t, usedToday(t, s, st.TagDir("app", "v1")), "a request without credentials counted as a pull")
	s.Pulls("app", "v1", image)
	require.True(t, usedToday(t, s, st.TagDir("app", "v1")))
}

func TestRegistryHtpasswdPassesThrough(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	require.NoError(t, err)
	files := st.New(t)
	files.Write("htpasswd", "ada:"+string(hash)+"\n")
	basic := func(text string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)) }
	st.EachRegistry(t, func(t *testing.T, version string) {
		config := fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}", files.Path("htpasswd"))
		requireAuthentication(t, version, config, `Basic realm="test"`, basic("ada:secret"), basic("ada:wrong"))
	})
}

func TestRegistryTokenPassesThrough(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	files := st.New(t)
	files.Write("issuer.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	encode := func(fields map[string]any) string {
		text, err := json.Marshal(fields)
		require.NoError(t, err)
		return base64.RawURLEncoding.EncodeToString(text)
	}
	bearer := func(actions ...string) string {
		token := encode(map[string]any{"typ": "JWT", "alg": "ES256", "x5c": [][]byte{certificate}}) + "." + encode(map[string]any{
			"iss": "issuer", "aud": "registry", "sub": "ada", "exp": time.Now().Add(time.Hour).Unix(),
			"access": []any{map[string]any{"type": "repository", "name": "app", "actions": actions}},
		})
		sum := sha256.Sum256([]byte(token))
		r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
		require.NoError(t, err)
		pair := append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
		return "Bearer " + token + "." + base64.RawURLEncoding.EncodeToString(pair)
	}
	st.EachRegistry(t, func(t *testing.T, version string) {
		config := fmt.Sprintf(`auth: {token: {realm: "https://127.0.0.1/token", service: registry, issuer: issuer, rootcertbundle: %q}}`,
			files.Path("issuer.pem"))
		requireAuthentication(t, version, config, `Bearer realm="https://127.0.0.1/token"`, bearer("pull", "push"), bearer("pull"))
	})
}

func TestRegistryLocationLeadsBackToTheGate(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		s := st.New(t)
		_, server := st.Gate(t, s.Root, st.Distribution(t, version, s.Root, ""))
		server.EnableHTTP2 = true
		server.StartTLS()
		client := st.Client{URL: server.URL, HTTP: server.Client()}
		s.Backend = client
		s.Pulls("app", "v1", s.Push("app", "v1", st.Image("over TLS")))

		for want, header := range map[string]http.Header{
			server.URL:               nil,
			server.URL + "/v2":       {"Forwarded": {"for=192.0.2.1"}},
			"http://ingress.example": {"X-Forwarded-Proto": {"http"}, "X-Forwarded-Host": {"ingress.example"}},
		} {
			client.Header = header
			location, err := client.BeginUpload("app")
			require.NoError(t, err)
			require.True(t, strings.HasPrefix(location, want+"/"), "%s is not under %s", location, want)
		}
	})
}

func TestRegistryRangesPassThrough(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		_, client := st.Gated(t, version, "")
		blob := st.Layer("0123456789")
		location, err := client.BeginUpload("app")
		require.NoError(t, err)
		for _, from := range []int{0, 5} {
			answer, err := client.Expect(http.StatusAccepted, http.MethodPatch, location, blob.Body[from:from+5],
				"Content-Range", fmt.Sprint(from, "-", from+4))
			require.NoError(t, err)
			require.Equal(t, fmt.Sprint("0-", from+4), answer.Header.Get("Range"))
			location = answer.Header.Get("Location")
		}
		_, err = client.Expect(http.StatusCreated, http.MethodPut, location+"&digest="+blob.Digest, nil)
		require.NoError(t, err)

		answer, err := client.Expect(http.StatusPartialContent, http.MethodGet, "/v2/app/blobs/"+blob.Digest, nil, "Range", "bytes=2-4")

		require.NoError(t, err)
		require.Equal(t, "234", string(answer.Body))
		require.Equal(t, "bytes 2-4/10", answer.Header.Get("Content-Range"))
	})
}
