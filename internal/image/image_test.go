package image

import (
	"archive/tar"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func build(t *testing.T, destination, program string) *Image {
	t.Helper()
	to, err := ParseDestination(destination)
	require.NoError(t, err)
	programs := map[string][]byte{"amd64": []byte(program + " for amd64"), "arm64": []byte(program + " for arm64")}
	image, err := Build(to, Contents{Path: "/usr/local/bin/drydock", Programs: programs, Certificates: []byte("authorities")})
	require.NoError(t, err)
	return image
}

// guardedRegistry returns the host of a registry that wants ada's password, and a function that logs her in.
func guardedRegistry(t *testing.T) (host string, logIn func()) {
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user == "ada" && password == "right" {
			inner.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	host, dir := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("DOCKER_CONFIG", dir)
	return host, func() {
		config := `{"auths": {"` + host + `": {"username": "ada", "password": "right"}}}`
		require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600))
	}
}

func TestImageIsPushedWithTheCallersLoginAndHoldsEachArchitecturesProgram(t *testing.T) {
	host, logIn := guardedRegistry(t)
	image := build(t, host+"/me/drydock:1", "program")
	err := image.Push(t.Context())
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	require.ErrorContains(t, err, "docker login "+host)

	logIn()
	require.False(t, image.Pushed(t.Context()))
	require.NoError(t, image.Push(t.Context()))
	require.True(t, image.Pushed(t.Context()))
	require.Equal(t, []string{"amd64", "arm64"}, Architectures(t.Context(), image.String()))

	newer := build(t, host+"/me/drydock:1", "newer program")
	require.False(t, newer.Pushed(t.Context()))
	require.NoError(t, newer.Push(t.Context()))
	require.True(t, build(t, host+"/me/drydock", "program").Pushed(t.Context()), "the older image still has a tag")

	reference, err := name.ParseReference(image.String())
	require.NoError(t, err)
	arm := remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"})
	pulled, err := remote.Image(reference, append(login(t.Context()), arm)...)
	require.NoError(t, err)
	require.NoError(t, validate.Image(pulled))
	config, err := pulled.ConfigFile()
	require.NoError(t, err)
	require.Equal(t, "65532:65532", config.Config.User)
	files, archive := map[string]string{}, tar.NewReader(mutate.Extract(pulled))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(archive)
			require.NoError(t, err)
			files[header.Name] = header.FileInfo().Mode().String() + " " + string(content)
		}
	}
	require.Equal(t, map[string]string{
		"usr/local/bin/drydock": "-rwxr-xr-x program for arm64", "etc/ssl/certs/ca-certificates.crt": "-rw-r--r-- authorities",
	}, files)
}

func TestTheSameProgramGivesTheSameImageAndAnotherGetsItsOwnTag(t *testing.T) {
	first := build(t, "example.com:5000/drydock", "program")
	require.Regexp(t, `^example.com:5000/drydock:[0-9a-f]{12}@sha256:[0-9a-f]{64}$`, first.String())
	require.Equal(t, first.String(), build(t, Repository(first.String()), "program").String())
	require.NotEqual(t, first.Tag(), build(t, "example.com:5000/drydock", "newer program").Tag())
}

func TestADestinationThatIsNoRepositoryIsBadInput(t *testing.T) {
	for _, text := range []string{
		"", "example.com/Drydock", "example.com/a b", "https://example.com/drydock", "ada:secret@example.com/drydock",
		"example.com/drydock@sha256:" + strings.Repeat("0", 64),
	} {
		_, err := ParseDestination(text)
		require.Equal(t, api.CauseBadInput, api.CauseOf(err), text)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestOnlyCertificatesOfTheBundleReachTheImage(t *testing.T) {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("public")})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("private")})
	file := filepath.Join(t.TempDir(), "bundle.pem")
	t.Setenv("SSL_CERT_FILE", file)

	require.NoError(t, os.WriteFile(file, key, 0o600))
	_, err := Certificates()
	require.ErrorContains(t, err, "has no CA certificate")

	require.NoError(t, os.WriteFile(file, append(key, certificate...), 0o600))
	got, err := Certificates()
	require.NoError(t, err)
	require.Equal(t, certificate, got)
}
