package storetest

import (
	"context"
	"crypto/rand"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

const sharedBucket = "shared"

// Server is a real program that speaks S3, on loopback. A process starts each at most once, since that takes seconds.
type Server struct {
	Name string
	// start runs the program in dir, and returns its endpoint.
	start func(t testing.TB, s *Server, dir string) string
	// provide creates a bucket, if the S3 call cannot.
	provide func(t testing.TB, dir, bucket string)

	mu            sync.Mutex
	dir, endpoint string
	// lifeline is the pipe whose closing, when this process ends, stops the server.
	lifeline io.Writer
}

// Bucket returns an empty root, under a prefix of its own.
func (s *Server) Bucket(t testing.TB) *Bucket {
	t.Helper()
	return bucketIn(t, forwardTo(t, s.running(t)), sharedBucket, "test/"+rand.Text())
}

// WholeBucket returns an empty root that is a whole bucket.
func (s *Server) WholeBucket(t testing.TB) *Bucket {
	t.Helper()
	endpoint, name := s.running(t), strings.ToLower(rand.Text())
	s.create(t, endpoint, name)
	return bucketIn(t, forwardTo(t, endpoint), name, "")
}

func (s *Server) running(t testing.TB) (endpoint string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.endpoint == "" {
		var err error
		s.dir, err = os.MkdirTemp("", "s3server")
		require.NoError(t, err)
		endpoint := s.start(t, s, s.dir)
		s.create(t, endpoint, sharedBucket)
		s.endpoint = endpoint
	}
	return s.endpoint
}

func (s *Server) create(t testing.TB, endpoint, name string) {
	t.Helper()
	if s.provide != nil {
		s.provide(t, s.dir, name)
	}
	createBucket(t, endpoint, name)
}

// launch runs a command in the server's directory until this process ends, and then removes that directory.
func (s *Server) launch(t testing.TB, environment []string, command ...string) {
	t.Helper()
	const script = `"$@" >log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$PWD"`
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, command...)...) //nolint:gosec // the test's own program
	cmd.Dir, cmd.Env = s.dir, append(environment, "PATH="+os.Getenv("PATH"), "HOME="+s.dir)
	var err error
	s.lifeline, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
}

func programIn(t testing.TB, variable string) string {
	t.Helper()
	program := os.Getenv(variable)
	require.FileExists(t, program, "$%s must name a program; run \"hack/tools servers\" and source hack/env", variable)
	return program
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

// createBucket waits until the bucket takes writes. In its first seconds SeaweedFS refuses them, or answers 500.
func createBucket(t testing.TB, endpoint, name string) {
	t.Helper()
	client, probe := newS3Client(endpoint), aws.String("probe")
	once := func(o *s3.Options) { o.RetryMaxAttempts = 1 }
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		_, _ = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name}, once) // It may exist already.
		body := strings.NewReader(strings.Repeat("x", 4096))
		_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: &name, Key: probe, Body: body}, once)
		return err == nil
	}, 3*time.Minute, 100*time.Millisecond, "the server at %s takes no writes", endpoint)
	_, err := client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &name, Key: probe})
	require.NoError(t, err)
}
