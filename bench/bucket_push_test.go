//go:build bench

package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// replicas starts three registries on a bucket, and a gate in front of each if gates is not nil.
func replicas(b *testing.B, drydock string, bucket *st.Bucket, gates *st.Proxy) (clients []st.Client) {
	b.Helper()
	proxy := bucket.Proxy()
	proxy.Delay(bucketLatency)
	for range 3 {
		url := st.Distribution(b, st.Registry3, proxy.Root, "")
		if gates != nil {
			address := st.FreeAddress(b)
			st.StartGate(b, drydock, gates.Root, url, address)
			url = "http://" + address
		}
		clients = append(clients, st.Client{URL: url})
	}
	return clients
}

// collectRepeatedly runs one collection after another until ctx ends, and returns their number and what they removed.
func collectRepeatedly(ctx context.Context, drydock, root string) (runs, blobs int64, err error) {
	for ; ctx.Err() == nil; runs++ {
		output, err := exec.CommandContext(context.WithoutCancel(ctx), drydock, "registry", "gc", "--root", root, "--min-age", "0s", "--yes", "-o", "json").Output()
		var report api.RegistryGCReport
		if err != nil || json.Unmarshal(output, &report) != nil {
			return runs, blobs, fmt.Errorf("a collection failed (%w): %s", err, output)
		}
		blobs += report.Removed.Blobs
	}
	return runs, blobs, nil
}

// pushTimes times pushes to replicas with gates, and to others without.
type pushTimes struct {
	bucket       *st.Bucket
	gated, plain []st.Client

	mu            sync.Mutex
	with, without []float64
}

func (p *pushTimes) push(into *[]float64, through st.Client, repo, tag string, image st.Content) error {
	began := time.Now()
	err := st.Push(through, repo, tag, image)
	p.mu.Lock()
	defer p.mu.Unlock()
	*into = append(*into, time.Since(began).Seconds())
	return err
}

// pushAll overwrites a few tags in turn, and pulls each image just before it loses its tag, or at the end.
func (p *pushTimes) pushAll(repo string, count int) error {
	const tags = 3
	current := map[string]st.Content{}
	for i := range count + tags {
		tag, name := fmt.Sprint("v", i%tags), fmt.Sprint(repo, "#", i)
		if last, ok := current[tag]; ok {
			if err := st.Pull(p.bucket, repo, tag, last); err != nil {
				return fmt.Errorf("an acknowledged push is broken: %w", err)
			}
		}
		if i >= count {
			continue
		}
		if i%5 == 4 {
			name = fmt.Sprint(repo, "#", i-11-i%3) // This image lost its tag about as long ago as a claim lasts.
		}
		current[tag] = st.Image(name, st.Layer(name))
		err := p.push(&p.with, p.gated[i%3], repo, tag, current[tag])
		if err == nil && i%4 == 0 {
			err = p.push(&p.without, p.plain[i%3], repo, tag, current[tag])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkBucketPushes makes 1,000 pushes, or $BUCKET_PUSHES, through three gates while collections loop. Each push
// overwrites a tag, and every fifth brings back an image that has become garbage. After every fourth, the client
// makes the same push to three replicas that have no gates, so that both kinds meet the same load.
func BenchmarkBucketPushes(b *testing.B) {
	const clients = 8
	pushes, err := strconv.Atoi(cmp.Or(os.Getenv("BUCKET_PUSHES"), "1000"))
	require.NoError(b, err, "$BUCKET_PUSHES")
	drydock, bucket := st.Drydock(b), st.SeaweedBucket(b)
	gates, collector := bucket.Proxy(), bucket.Proxy()
	gates.Delay(bucketLatency)
	collector.Delay(bucketLatency)
	p := &pushTimes{bucket: bucket, gated: replicas(b, drydock, bucket, gates), plain: replicas(b, drydock, st.SeaweedBucket(b), nil)}
	ctx, stop := context.WithCancel(b.Context())
	var collecting, pushing errgroup.Group
	var runs, blobs int64
	collecting.Go(func() (err error) {
		runs, blobs, err = collectRepeatedly(ctx, drydock, collector.Root)
		return err
	})
	for client := range clients {
		pushing.Go(func() error { return p.pushAll(fmt.Sprint("app-", client), pushes/clients) })
	}
	err = pushing.Wait()
	stop()
	require.NoError(b, collecting.Wait())
	require.NoError(b, err)
	require.Positive(b, blobs)
	with, without := medianOf(p.with), medianOf(p.without)
	b.Logf("%d pushes during %d collections that removed %d blobs; median %.3f s, and %.3f s with no gate", len(p.with), runs, blobs, with, without)
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(with/without, "x-time")
	b.ReportMetric(float64(gates.Requests.Load())/float64(len(p.with)), "gate-requests/push")
}

// BenchmarkBucketGateRequests counts what a gate asks of the bucket in two minutes, and scales that to a day.
func BenchmarkBucketGateRequests(b *testing.B) {
	const period, pause = 2*time.Minute + time.Second, 100 * time.Millisecond
	bucket := st.SeaweedBucket(b)
	image := bucket.Push("app", "v1", st.Image("image"))
	upstream := st.Distribution(b, st.Registry3, bucket.Root, "")
	var measuring errgroup.Group
	var mu sync.Mutex
	for name, method := range map[string]string{"idle": "", "GETs": http.MethodGet, "HEADs": http.MethodHead} {
		proxy := bucket.Proxy()
		_, server := st.Gate(b, proxy.Root, upstream)
		server.Start()
		proxy.Requests.Store(0)
		measuring.Go(func() error {
			for began := time.Now(); time.Since(began) < period; time.Sleep(pause) {
				if method == "" {
					continue
				}
				if _, err := (st.Client{URL: server.URL}).Expect(http.StatusOK, method, "/v2/app/manifests/v1", nil, "Accept", image.MediaType); err != nil {
					return err
				}
			}
			mu.Lock()
			defer mu.Unlock()
			b.ReportMetric(float64(proxy.Requests.Load())*24*60/2, name+"-requests/day")
			return nil
		})
	}
	require.NoError(b, measuring.Wait())
	b.ReportMetric(0, "ns/op")
}
