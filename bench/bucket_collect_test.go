//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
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

// requestFloor is a LIST for each 1,000 keys, a GET for each manifest, and a DELETE for each 1,000 keys of garbage.
func (s storeShape) requestFloor() int64 {
	pages := func(keys int64) int64 { return (keys + 999) / 1000 }
	return pages(s.keys()) + 2*s.garbageImages() + pages(keysPerImage*s.garbageImages())
}

// eachImage calls do for the garbage and then the live images of each repository, on several goroutines.
func (s storeShape) eachImage(b *testing.B, do func(repo, tag string, image st.Content, garbage bool) error) {
	b.Helper()
	var workers errgroup.Group
	workers.SetLimit(8)
	for r := range s.repositories {
		workers.Go(func() error {
			repo := fmt.Sprintf("team/app-%d", r)
			for i := range 2 * s.tags {
				name := fmt.Sprint(repo, "#", i)
				if err := do(repo, fmt.Sprint("v", i%s.tags), st.Image(name, st.Layer(strings.Repeat(name, 64))), i < s.tags); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(b, workers.Wait())
}

// inSeaweed builds the store in a new bucket. It returns once the store is older than a minimum age of zero, with the
// two seconds that are added to it.
func (s storeShape) inSeaweed(b *testing.B) *st.Bucket {
	b.Helper()
	bucket := st.WholeSeaweedBucket(b)
	s.eachImage(b, func(repo, tag string, image st.Content, _ bool) error { return st.Push(bucket, repo, tag, image) })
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

// timeBucketCollection times one online collection, and checks that it found all the garbage.
func timeBucketCollection(b *testing.B, drydock string, bucket *st.Bucket, shape storeShape) (cost processCost, requests int64) {
	b.Helper()
	st.Gate(b, bucket.Root, "http://127.0.0.1:1") // No request arrives, but the collection must see a gate.
	proxy := bucket.Proxy()
	proxy.Delay(bucketLatency)
	cost = timeProcess(b, exec.CommandContext(b.Context(), drydock, "registry", "gc", "--root", proxy.Root, "--min-age", "0s", "--yes", "-o", "json"))
	var report api.RegistryGCReport
	require.NoError(b, json.Unmarshal(cost.output, &report))
	require.Equal(b, shape.garbageImages(), report.Removed.Manifests)
	require.Equal(b, 4*shape.garbageImages(), report.Removed.Blobs)
	require.Equal(b, proxy.Requests.Load(), report.Requests.Total(), "the report's requests are not those that were made")
	return cost, proxy.Requests.Load()
}

func timeOurRounds(b *testing.B, drydock string, shape storeShape) (seconds []float64, requests int64) {
	b.Helper()
	for range collectionRounds {
		bucket := shape.inSeaweed(b)
		cost, count := timeBucketCollection(b, drydock, bucket, shape)
		logLoadAverage(b)
		seconds, requests = append(seconds, cost.seconds), max(requests, count)
		shape.requireCollected(b, bucket)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(requests)/float64(shape.requestFloor()), "of-floor-requests")
	return seconds, requests
}

var bucketShapes = []storeShape{{4, 25}, {20, 25}}

// BenchmarkBucketCollection compares the collector with Distribution 3's own on SeaweedFS. That one takes half an hour.
func BenchmarkBucketCollection(b *testing.B) {
	drydock := st.Drydock(b)
	for _, shape := range bucketShapes {
		b.Run(shape.String(), func(b *testing.B) {
			ours, requests := timeOurRounds(b, drydock, shape)
			b.Logf("drydock: %.2f s, %d requests; the floor is %d", ours, requests, shape.requestFloor())

			bucket := shape.inSeaweed(b)
			proxy := bucket.Proxy()
			proxy.Delay(bucketLatency)
			cmd := exec.CommandContext(b.Context(), st.Program(b, st.Registry3), "garbage-collect", "--delete-untagged", st.Config(b, proxy.Root, "127.0.0.1:0", ""))
			cmd.Env = st.RegistryEnvironment
			theirs := timeProcess(b, cmd).seconds
			b.Logf("3.x: %.0f s, %d requests", theirs, proxy.Requests.Load())
			logLoadAverage(b)
			shape.requireCollected(b, bucket)
			b.ReportMetric(theirs/medianOf(ours), "x-faster")
		})
	}
}

// BenchmarkBucketAlone is BenchmarkBucketCollection without Distribution's collector.
func BenchmarkBucketAlone(b *testing.B) {
	drydock := st.Drydock(b)
	for _, shape := range bucketShapes {
		b.Run(shape.String(), func(b *testing.B) {
			ours, requests := timeOurRounds(b, drydock, shape)
			b.Logf("drydock: %.2f s, %d requests; the floor is %d", ours, requests, shape.requestFloor())
		})
	}
}

// BenchmarkBucketMillionKeys compares a store of a million keys with one of a fifth of that, in the stand-in for S3.
func BenchmarkBucketMillionKeys(b *testing.B) {
	drydock := st.Drydock(b)
	var costs []processCost
	for _, shape := range []storeShape{{422, 25}, {2110, 25}} {
		bucket, old := st.NewBucket(b), time.Now().Add(-time.Hour)
		shape.eachImage(b, func(repo, tag string, image st.Content, _ bool) error {
			return st.Push(bucket.At(old), repo, tag, image)
		})
		cost, requests := timeBucketCollection(b, drydock, bucket, shape)
		b.Logf("%d keys: %.1f s, %.0f MB, %d requests", shape.keys(), cost.seconds, cost.megabytes, requests)
		logLoadAverage(b)
		costs = append(costs, cost)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(costs[1].seconds/costs[0].seconds, "x-time")
	b.ReportMetric(costs[1].megabytes, "MB")
}
