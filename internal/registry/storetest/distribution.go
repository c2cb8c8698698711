package storetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/gate"
)

// The variables that name the programs of Distribution 2.8 and 3.x.
const (
	Registry2 = "REGISTRY2"
	Registry3 = "REGISTRY3"
)

// EachRegistry runs a test against both.
func EachRegistry(t *testing.T, test func(t *testing.T, version string)) {
	t.Helper()
	for _, version := range []string{Registry2, Registry3} {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}

// Program is the path of one version's program.
func Program(t testing.TB, version string) string {
	t.Helper()
	program := os.Getenv(version)
	require.NotEmpty(t, program, "$%s must name a Distribution program; run hack/tools and source hack/env", version)
	return program
}

// storageOf returns the registry's settings for a directory, or for the Root of a Bucket or Proxy.
func storageOf(root string) string {
	u, err := url.Parse(root)
	if err != nil || u.Scheme != "s3" {
		return fmt.Sprintf("filesystem: {rootdirectory: %q}", root)
	}
	return fmt.Sprintf("s3: {bucket: %q, rootdirectory: %q, regionendpoint: %q, region: us-east-1, "+
		"forcepathstyle: true, secure: false, accesskey: %q, secretkey: %q}",
		u.Host, strings.TrimSuffix(u.Path, "/"), u.Query().Get("regionendpoint"), AccessKey, SecretKey)
}

// RegistryEnvironment is the whole environment of a registry's process.
var RegistryEnvironment = []string{"OTEL_TRACES_EXPORTER=none", "AWS_EC2_METADATA_DISABLED=true"}

// Config writes a registry's configuration, with more top-level YAML, and returns its path.
func Config(t testing.TB, root, address, more string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yml")
	require.NoError(t, write(path, fmt.Appendf(nil, `version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage:
  %s
  delete: {enabled: true}
  maintenance: {uploadpurging: {enabled: false}}
http: {addr: %q, secret: test}
%s
`, storageOf(root), address, more)))
	return path
}

// Distribution runs a real registry on root until the test ends, and returns its URL.
func Distribution(t testing.TB, version, root, more string) string {
	t.Helper()
	address := FreeAddress(t)
	StartDistribution(t, version, root, address, more)
	return "http://" + address
}

// StartDistribution is Distribution at a given address. The registry may be killed and waited for before the test ends.
func StartDistribution(t testing.TB, version, root, address, more string) *exec.Cmd {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "registry.log"))
	require.NoError(t, err)
	config := Config(t, root, address, more)
	cmd := exec.CommandContext(t.Context(), Program(t, version), "serve", config) //nolint:gosec // the test's own program
	cmd.Env, cmd.Stdout, cmd.Stderr = RegistryEnvironment, log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Wait(), log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of the registry's log:\n%s", text[max(0, len(text)-2000):])
		}
	})
	Await(t, "http://"+address)
	return cmd
}

// Await waits until a registry or gate answers.
func Await(t testing.TB, address string) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, err := Client{URL: address}.Do(t.Context(), http.MethodGet, "/v2/", nil)
		return err == nil
	}, time.Minute, 5*time.Millisecond, "nothing answers at %s", address)
}

// Gate puts a gate in front of upstream until the test ends. The caller starts the returned server.
func Gate(t testing.TB, root, upstream string) (*gate.Gate, *httptest.Server) {
	t.Helper()
	address, err := url.Parse(upstream)
	require.NoError(t, err)
	g, err := gate.New(gate.Config{Root: root, Upstream: address, Log: zerolog.Nop()})
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(g)
	t.Cleanup(func() {
		server.Close()
		require.NoError(t, g.Close())
	})
	return g, server
}

// Gated is an empty store with a real registry behind a gate.
func Gated(t testing.TB, version, more string) (*Store, Client) {
	t.Helper()
	root := t.TempDir()
	_, server := Gate(t, root, Distribution(t, version, root, more))
	server.Start()
	client := Client{URL: server.URL}
	return &Store{Backend: client, T: t, Root: root}, client
}
