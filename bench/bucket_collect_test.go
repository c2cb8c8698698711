//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// bucketLatency is added to every request.
const bucketLatency = 20 * time.Millisecond

// Each tag of a storeShape has a current link and two images. Each image has four blobs, three layer links, a revision
// link and an entry in the tag's history.
const keysPerImage = 9

func (s storeShape) keys() int64 { return s.garbageImages() * (2*keysPerImage + 1) }

// eachImage calls do for the garbage and then the live images of each repository, on several goroutines. The manifests
// are Docker's own, because the Pruner reads no others.
func (s storeShape) eachImage(b *testing.B, do func(repo, tag string, image st.Content, garbage bool) error) {
	b.Helper()
	var workers errgroup.Group
	workers.SetLimit(8)
	for r := range s.repositories {
		workers.Go(func() error {
			repo := fmt.Sprintf("team/app-%d", r)
			for i := range 2 * s.tags {
				name := fmt.Sprint(repo, "#", i)
				image := st.Image(name, st.Layer(strings.Repeat(name, 64)))
				image = image.With("mediaType", "application/vnd.docker.distribution.manifest.v2+json")
				if err := do(repo, fmt.Sprint("v", i%s.tags), image, i < s.tags); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(b, workers.Wait())
}

// fill writes the store into a bucket. It returns once the store is older than a minimum age of zero, with the two
// seconds that are added to it.
func (s storeShape) fill(b *testing.B, bucket *st.Bucket, withGarbage bool) *st.Bucket {
	b.Helper()
	s.eachImage(b, func(repo, tag string, image st.Content, garbage bool) error {
		if garbage && !withGarbage {
			return nil
		}
		return st.Push(bucket, repo, tag, image)
	})
	time.Sleep(3 * time.Second)
	return bucket
}

// requireCollected checks that the live images are whole, and that the manifests of the others are gone.
func (s storeShape) requireCollected(b *testing.B, bucket *st.Bucket) {
	b.Helper()
	s.eachImage(b, func(repo, tag string, image st.Content, garbage bool) error {
		if !garbage {
			return st.Pull(bucket, repo, tag, image)
		}
		if bucket.Has(st.BlobDir(image.Digest) + "/data") {
			return fmt.Errorf("%s was not collected", image.Digest)
		}
		return nil
	})
}

// bucketRun is what one run of a collector cost.
type bucketRun struct {
	seconds  float64
	requests int64
}

func (r bucketRun) String() string { return fmt.Sprintf("%.2f s, %d requests", r.seconds, r.requests) }

// slowProxy returns a way into the bucket with bucketLatency. It first waits for the disk, so that a run does not pay
// for the writes of the one before it.
func slowProxy(bucket *st.Bucket) *st.Proxy {
	syscall.Sync()
	proxy := bucket.Proxy()
	proxy.Delay(bucketLatency)
	return proxy
}

// timeBucketCollection times one online collection, and checks that it removed this many images.
func timeBucketCollection(b *testing.B, drydock string, bucket *st.Bucket, garbage int64) bucketRun {
	b.Helper()
	proxy := slowProxy(bucket)
	args := []string{"registry", "gc", "--root", proxy.Root, "--min-age", "0s", "--yes", "--undo-window", "0s", "-o", "json"}
	cost := timeProcess(b, exec.CommandContext(b.Context(), drydock, args...))
	var report api.RegistryGCReport
	require.NoError(b, json.Unmarshal(cost.output, &report))
	require.Equal(b, garbage, report.Removed.Manifests)
	require.Equal(b, 4*garbage, report.Removed.Blobs)
	require.Equal(b, proxy.Requests.Load(), report.Requests.Total(), "the report's requests are not those that were made")
	return bucketRun{cost.seconds, proxy.Requests.Load()}
}

// runGate starts a gate to which no request arrives, because an online collection must see one.
func runGate(b *testing.B, bucket *st.Bucket) { st.Gate(b, bucket.Root, "http://127.0.0.1:1") }
