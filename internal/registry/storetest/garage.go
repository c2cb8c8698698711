package storetest

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Garage accepts an ordinary signature for a day, and ignores the conditions of a write.
var Garage = &Server{Name: "Garage", start: startGarage, provide: func(t testing.TB, dir, bucket string) {
	administer(t, dir, "bucket", "create", bucket)
	administer(t, dir, "bucket", "allow", "--read", "--write", bucket, "--key", AccessKey)
}}

func startGarage(t testing.TB, s *Server, dir string) (endpoint string) {
	t.Helper()
	addresses := []string{FreeAddress(t), FreeAddress(t)}
	require.NoError(t, write(filepath.Join(dir, "garage.toml"), fmt.Appendf(nil, `
metadata_dir = "meta"
data_dir = "data"
replication_factor = 1
rpc_bind_addr = %[1]q
rpc_public_addr = %[1]q
rpc_secret = %[2]q
[s3_api]
s3_region = "us-east-1"
api_bind_addr = %[3]q
`, addresses[1], SecretKey, addresses[0])))
	s.launch(t, nil, programIn(t, "GARAGE"), "-c", "garage.toml", "server")
	require.Eventually(t, func() bool { return garage(t, dir, "status").Run() == nil }, time.Minute, 100*time.Millisecond)
	node, _, _ := strings.Cut(administer(t, dir, "node", "id", "--quiet"), "@")
	administer(t, dir, "layout", "assign", "--zone", "test", "--capacity", "1G", node)
	administer(t, dir, "layout", "apply", "--version", "1")
	administer(t, dir, "key", "import", "--yes", AccessKey, SecretKey)
	return "http://" + addresses[0]
}

func garage(t testing.TB, dir string, args ...string) *exec.Cmd {
	args = append([]string{"-c", "garage.toml"}, args...)
	cmd := exec.CommandContext(t.Context(), programIn(t, "GARAGE"), args...) //nolint:gosec // the test's own program
	cmd.Dir = dir
	return cmd
}

func administer(t testing.TB, dir string, args ...string) string {
	t.Helper()
	var problems strings.Builder
	cmd := garage(t, dir, args...)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	require.NoError(t, err, "garage %s: %s", args, &problems)
	return string(output)
}
