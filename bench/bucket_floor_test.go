//go:build bench

package bench

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// keysPerRequest is the most keys that S3 lists, or deletes, in one request.
const keysPerRequest = 1000

// floor times what the server needs for the fewest requests that any collector must make. They are sent in parallel by
// a client that knows every key beforehand, and that parses no answer.
type floor struct {
	storeKeys
	// ways has the runs of each way of listing. Servers differ in which costs them least, so the floor tries two: full pages
	// that each start after a known key, and prefixes that each fit in one page.
	ways [2]series
}

// timeFirst lists the store, reads each manifest and deletes the garbage.
func (f *floor) timeFirst(b *testing.B, bucket *st.Bucket) {
	b.Helper()
	reads := timeListings(b, bucket, slices.Sorted(slices.Values(slices.Concat(f.live, f.garbage))), f.manifests)
	deletes := timeCalls(b, bucket, func(c *plainClient) {
		for batch := range slices.Chunk(f.garbage, keysPerRequest) {
			c.calls.Go(func() error { return c.delete(batch) })
		}
	})
	for i, read := range reads {
		f.ways[i].first = append(f.ways[i].first, bucketRun{read.seconds + deletes.seconds, read.requests + deletes.requests})
	}
}

// timeAgain only lists the store, which must have no garbage left.
func (f *floor) timeAgain(b *testing.B, bucket *st.Bucket) {
	b.Helper()
	for i, run := range timeListings(b, bucket, f.live, nil) {
		f.ways[i].again = append(f.ways[i].again, run)
	}
}

// standing has the medians of the faster way. The faster run of each pair would be too low, because it selects for luck.
func (f *floor) standing() standing {
	pages, prefixes := f.ways[0].standing(), f.ways[1].standing()
	return standing{
		slices.MinFunc([]bucketRun{pages.first, prefixes.first}, bySeconds),
		slices.MinFunc([]bucketRun{pages.again, prefixes.again}, bySeconds),
	}
}

type storeKeys struct{ live, garbage, manifests []string }

func (s storeShape) sortedKeys(b *testing.B, withGarbage bool) (keys storeKeys) {
	var mu sync.Mutex
	s.eachImage(b, func(repo, tag string, image st.Content, garbage bool) error {
		manifest := st.BlobDir(image.Digest) + "/data"
		own := []string{manifest, st.HistoryDir(repo, tag, image.Digest) + "/link", st.RevisionDir(repo, image.Digest) + "/link"}
		for _, blob := range image.Blobs {
			own = append(own, st.LayerDir(repo, blob.Digest)+"/link", st.BlobDir(blob.Digest)+"/data")
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case !garbage:
			keys.live = append(append(keys.live, own...), st.TagDir(repo, tag)+"/current/link")
		case withGarbage:
			keys.garbage = append(keys.garbage, own...)
		default:
			return nil
		}
		keys.manifests = append(keys.manifests, manifest)
		return nil
	})
	slices.Sort(keys.live)
	slices.Sort(keys.garbage)
	return keys
}

// timeListings lists the keys by pages and then by prefixes, and each time reads some meanwhile.
func timeListings(b *testing.B, bucket *st.Bucket, keys, read []string) (runs []bucketRun) {
	b.Helper()
	pages := []url.Values{{"prefix": {"docker/"}}}
	for i := keysPerRequest; i < len(keys); i += keysPerRequest {
		pages = append(pages, url.Values{"prefix": {"docker/"}, "start-after": {keys[i-1]}})
	}
	for _, queries := range [][]url.Values{pages, prefixesOf(keys, 0)} {
		runs = append(runs, timeCalls(b, bucket, func(c *plainClient) {
			for _, query := range queries {
				c.calls.Go(func() error { return c.list(query) })
			}
			for _, key := range read {
				c.calls.Go(func() error { return c.send(http.MethodGet, key, nil) })
			}
		}))
	}
	return runs
}

// prefixesOf divides sorted keys, which share their first depth bytes, into prefixes that each fit in one page.
func prefixesOf(keys []string, depth int) (queries []url.Values) {
	if len(keys) <= keysPerRequest {
		return []url.Values{{"prefix": {keys[0][:depth]}}}
	}
	for len(keys) > 0 {
		end := slices.IndexFunc(keys, func(key string) bool { return key[depth] != keys[0][depth] })
		if end < 0 {
			end = len(keys)
		}
		queries, keys = append(queries, prefixesOf(keys[:end], depth+1)...), keys[end:]
	}
	return queries
}

// plainClient sends signed requests, and discards the answers.
type plainClient struct {
	ctx    context.Context
	url    string
	http   *http.Client
	signer *v4.Signer
	calls  errgroup.Group
}

func timeCalls(b *testing.B, bucket *st.Bucket, start func(*plainClient)) bucketRun {
	b.Helper()
	const connections = 200
	proxy := slowProxy(bucket)
	c := &plainClient{
		ctx: b.Context(), url: proxy.URL + "/" + bucket.Name + "/",
		http:   &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections, DisableCompression: true}},
		signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }),
	}
	defer c.http.CloseIdleConnections()
	c.calls.SetLimit(connections)
	began := time.Now()
	start(c)
	require.NoError(b, c.calls.Wait())
	return bucketRun{time.Since(began).Seconds(), proxy.Requests.Load()}
}

func (c *plainClient) list(query url.Values) error {
	return c.send(http.MethodGet, "?list-type=2&"+query.Encode(), nil)
}

func (c *plainClient) delete(keys []string) error {
	objects := "<Object><Key>" + strings.Join(keys, "</Key></Object><Object><Key>") + "</Key></Object>"
	return c.send(http.MethodPost, "?delete", []byte("<Delete><Quiet>true</Quiet>"+objects+"</Delete>"))
}

func (c *plainClient) send(method, target string, body []byte) error {
	request, err := http.NewRequestWithContext(c.ctx, method, c.url+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(body))
	request.Header.Set("X-Amz-Content-Sha256", hash)
	if body != nil {
		sum := md5.Sum(body)
		request.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
	}
	credentials := aws.Credentials{AccessKeyID: st.AccessKey, SecretAccessKey: st.SecretKey}
	if err := c.signer.SignHTTP(c.ctx, credentials, request, hash, "s3", "us-east-1", time.Now()); err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, target, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
