package storetest

import (
	"fmt"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	// SeaweedFS is the server of most tests.
	SeaweedFS = &Server{Name: "SeaweedFS", start: func(t testing.TB, s *Server, dir string) string {
		identities := filepath.Join(dir, "identities.json")
		require.NoError(t, write(identities, fmt.Appendf(nil, `{"identities":[{"name":"test",
			"credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, AccessKey, SecretKey)))
		return startSeaweed(t, s, dir, "-s3.config="+identities)
	}}
	// OpenSeaweedFS has no identities, and so checks no signature.
	OpenSeaweedFS = &Server{Name: "SeaweedFS without identities", start: func(t testing.TB, s *Server, dir string) string {
		return startSeaweed(t, s, dir, "-s3.iam=false")
	}}
)

// SeaweedBucket returns an empty root in SeaweedFS, under a prefix of its own.
func SeaweedBucket(t testing.TB) *Bucket {
	t.Helper()
	return SeaweedFS.Bucket(t)
}

// WholeSeaweedBucket returns an empty root that is a whole bucket. Distribution's own collector works only on those.
func WholeSeaweedBucket(t testing.TB) *Bucket {
	t.Helper()
	return SeaweedFS.WholeBucket(t)
}

func startSeaweed(t testing.TB, s *Server, dir string, more ...string) (endpoint string) {
	t.Helper()
	args := append([]string{
		programIn(t, "WEED"), "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-volume.max=1000", "-volume.minFreeSpace=0", "-s3", "-s3.port.iceberg=0",
	}, more...)
	listen := func(flag string) (address string) {
		address = FreeAddress(t)
		_, port, _ := net.SplitHostPort(address)
		args = append(args, "-"+flag+"="+port)
		return address
	}
	for _, flag := range []string{
		"s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
	} {
		listen(flag)
	}
	endpoint = "http://" + listen("s3.port")
	s.launch(t, nil, args...)
	return endpoint
}
