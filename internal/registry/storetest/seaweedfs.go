package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

const sharedBucket = "shared"

// seaweed is the one SeaweedFS of this process, since it takes seconds to start.
var seaweed struct {
	sync.Mutex
	endpoint string
	// lifeline is the pipe whose closing, when this process ends, stops the server.
	lifeline io.Writer
}

// SeaweedBucket returns an empty root in SeaweedFS, under a prefix of its own.
func SeaweedBucket(t testing.TB) *Bucket {
	t.Helper()
	return bucketIn(t, forwardTo(t, startSeaweed(t)), sharedBucket, "test/"+rand.Text())
}

// WholeSeaweedBucket returns an empty root that is a whole bucket. Distribution's own collector works only on those.
func WholeSeaweedBucket(t testing.TB) *Bucket {
	t.Helper()
	endpoint, name := startSeaweed(t), strings.ToLower(rand.Text())
	createBucket(t, endpoint, name)
	return bucketIn(t, forwardTo(t, endpoint), name, "")
}

// forwardTo keeps the Host header, which is part of a request's signature.
func forwardTo(t testing.TB, endpoint string) http.Handler {
	t.Helper()
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	return &httputil.ReverseProxy{Transport: newTransport(), ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(p *httputil.ProxyRequest) {
		p.Out.URL.Scheme, p.Out.URL.Host = target.Scheme, target.Host
	}}
}

func startSeaweed(t testing.TB) (endpoint string) {
	t.Helper()
	seaweed.Lock()
	defer seaweed.Unlock()
	if seaweed.endpoint != "" {
		return seaweed.endpoint
	}
	program := os.Getenv("WEED")
	require.NotEmpty(t, program, "$WEED must name SeaweedFS's program; run hack/tools and source hack/env")
	dir, err := os.MkdirTemp("", "seaweedfs")
	require.NoError(t, err)
	identities := filepath.Join(dir, "identities.json")
	require.NoError(t, write(identities, fmt.Appendf(nil,
		`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, AccessKey, SecretKey)))
	const script = `"$@" >log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$PWD"`
	args := []string{
		"-c", script, "sh", program, "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-volume.max=1000", "-volume.minFreeSpace=0", "-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
	}
	ports := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	addresses := freeAddresses(t, len(ports))
	for i, flag := range ports {
		_, port, _ := net.SplitHostPort(addresses[i])
		args = append(args, "-"+flag+"="+port)
	}
	cmd := exec.Command("sh", args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	seaweed.lifeline, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	endpoint = "http://" + addresses[0]
	createBucket(t, endpoint, sharedBucket)
	seaweed.endpoint = endpoint
	return endpoint
}

// freeAddresses returns different ports. They lie below those that the kernel gives to clients, because SeaweedFS takes
// seconds to listen on some of them.
func freeAddresses(t testing.TB, count int) (addresses []string) {
	t.Helper()
	for port := 12000 + os.Getpid()%1000*count; len(addresses) < count; port++ {
		require.Less(t, port, 32768, "no port is free")
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			addresses = append(addresses, listener.Addr().String())
			require.NoError(t, listener.Close())
		}
	}
	return addresses
}

// createBucket waits until the bucket takes writes. In its first seconds SeaweedFS refuses them, or answers 500.
func createBucket(t testing.TB, endpoint, name string) {
	t.Helper()
	client, probe := newS3Client(endpoint), aws.String("probe")
	once := func(o *s3.Options) { o.RetryMaxAttempts = 1 }
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		_, _ = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name}, once) // It may exist already.
		_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: &name, Key: probe, Body: strings.NewReader(strings.Repeat("x", 4096))}, once)
		return err == nil
	}, 3*time.Minute, 100*time.Millisecond, "SeaweedFS takes no writes at %s", endpoint)
	_, err := client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &name, Key: probe})
	require.NoError(t, err)
}
