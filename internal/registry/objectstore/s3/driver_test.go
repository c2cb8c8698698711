package s3_test

import (
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/s3"
	"github.com/drydock-ops/drydock/internal/registry/store"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func newDriver(t testing.TB, text string) *s3.Driver {
	t.Helper()
	root, err := store.ParseRoot(text)
	require.NoError(t, err)
	return s3.New(root)
}

func connect(t testing.TB, root string) *s3.Driver {
	t.Helper()
	d := newDriver(t, root)
	require.NoError(t, d.Connect(t.Context(), driver.Patience{Attempts: 3, Call: time.Minute}))
	return d
}

func subjectIn(t *testing.T, b *st.Bucket) drivertest.Subject {
	proxy := b.Proxy()
	cut := func(w http.ResponseWriter, r *st.Request) {
		body := r.Answer().Body.Bytes()
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body[:len(body)/2])
	}
	return drivertest.Subject{
		Driver: newDriver(t, proxy.Root), Prefix: b.Key(""), CutAnswers: func() { proxy.Inject(cut) },
		BeginMultipart: func(key, part string) { b.BeginMultipart(strings.TrimPrefix(key, b.Key("")), part) },
	}
}

func TestStandInKeepsTheGuarantees(t *testing.T) {
	drivertest.Run(t, func(t *testing.T) drivertest.Subject { return subjectIn(t, st.NewBucket(t)) })
}

func TestRetryOfADeleteIsSignedWithThePermitsTime(t *testing.T) {
	for _, life := range []time.Duration{0, time.Minute} {
		proxy := st.NewBucket(t).Proxy()
		permit := &driver.Permit{Signed: time.Now().Add(-30 * time.Second).Truncate(time.Second), Life: life}
		var attempts atomic.Int64
		proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
			assert.WithinDuration(t, permit.Signed.Add(-time.Second), st.SignedAt(r.Request), 0)
			if attempts.Add(1) == 1 {
				st.HangUp()
			}
			r.Pass(w)
		})

		require.Empty(t, connect(t, proxy.Root).DeleteAll(t.Context(), permit, []string{"a"}))

		require.EqualValues(t, 2, attempts.Load())
		require.True(t, permit.Unclear.Load(), "the first attempt may still land")
	}
}

func TestListingsCountAsCompleteOnlyIfTheServerOrTheRootSaysSo(t *testing.T) {
	for _, test := range []struct {
		servers []string
		setting string
		want    bool
	}{
		{servers: nil},
		{servers: []string{""}},
		{servers: []string{"SeaweedFS 4.18"}},
		{servers: []string{"AmazonS3"}},
		{servers: []string{"nginx", "MinIO"}},
		{servers: []string{"MinIO"}, setting: "&listings=guarded"},
		{servers: []string{"MinIO"}, want: true},
		{servers: []string{""}, setting: "&listings=complete", want: true},
	} {
		proxy := st.NewBucket(t).Proxy()
		d := connect(t, proxy.Root+test.setting)
		for _, server := range test.servers {
			proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
				answer := r.Answer()
				answer.Header().Set("Server", server)
				st.Relay(w, answer, answer.Body.Bytes())
			})
			_, err := d.List(t.Context(), driver.Query{})
			require.NoError(t, err)
		}

		require.Equal(t, test.want, d.Traits().CompleteListings, "%+v", test)
	}
}

func TestListingThatEndsEarlyIsAnErrorWhereverItEnds(t *testing.T) {
	const object = "<Contents><Key>a</Key><LastModified>2026-01-02T03:04:05Z</LastModified><Size>1</Size></Contents>"
	const listing = "<ListBucketResult><IsTruncated>false</IsTruncated>" + object + object + "</ListBucketResult>"
	proxy := st.NewBucket(t).Proxy()
	d := connect(t, proxy.Root)
	for end := range len(listing) + 1 {
		if end > 0 && listing[end-1] != '>' {
			continue
		}
		proxy.Inject(func(w http.ResponseWriter, _ *st.Request) { _, _ = w.Write([]byte(listing[:end])) })

		_, err := d.List(t.Context(), driver.Query{})

		require.Equal(t, end == len(listing), err == nil, "%s: %v", listing[:end], err)
	}
}

func TestGetAfterAListingGoesWhereTheSDKSentIt(t *testing.T) {
	b, sent := st.NewBucket(t), make(chan *st.Request, 3)
	const name = "a b+c%2F&é=@:~/..//x"
	b.Memory.Store(b.Key(name), "content", time.Now())
	proxy := b.Proxy()
	proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Call == "get" {
			sent <- r
		}
		r.Pass(w)
	})
	d := connect(t, proxy.Root+"&region=eu-north-1")
	var objects []driver.Object
	for range 2 {
		content, o, err := d.Get(t.Context(), b.Key(name), 100)
		require.NoError(t, err)
		require.Equal(t, "content", string(content))
		objects = append(objects, o)
		_, err = d.List(t.Context(), driver.Query{})
		require.NoError(t, err)
	}

	bySDK, direct := <-sent, <-sent
	require.Equal(t, objects[0], objects[1])
	require.Equal(t, bySDK.Host+bySDK.RequestURI, direct.Host+direct.RequestURI)
	require.Empty(t, direct.Header.Get("Amz-Sdk-Invocation-Id"))
	require.Contains(t, direct.Header.Get("Authorization"),
		"/eu-north-1/s3/aws4_request, SignedHeaders=host;x-amz-content-sha256;x-amz-date,")
}

func TestGetThatFailsIsJudgedAndRetriedByTheSDK(t *testing.T) {
	fail := func(status int, code string) st.Fault {
		return func(w http.ResponseWriter, _ *st.Request) { st.Fail(w, status, code) }
	}
	for name, test := range map[string]struct {
		fault    st.Fault
		want     error
		requests int64
	}{
		"missing":   {fail(http.StatusNotFound, "NoSuchKey"), fs.ErrNotExist, 1},
		"no bucket": {fail(http.StatusNotFound, "NoSuchBucket"), driver.ErrRejected, 1},
		"archived":  {fail(http.StatusForbidden, "InvalidObjectState"), driver.ErrArchived, 1},
		"throttled": {fail(http.StatusServiceUnavailable, "SlowDown"), nil, 2},
		"hung up":   {func(http.ResponseWriter, *st.Request) { st.HangUp() }, nil, 2},
	} {
		b := st.NewBucket(t)
		b.Write("a", "content")
		proxy := b.Proxy()
		var gets atomic.Int64
		proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
			w.Header().Set("Connection", "close") // Otherwise net/http itself repeats a GET that has had no answer.
			if r.Call == "get" && gets.Add(1) == 1 {
				test.fault(w, r)
			} else {
				r.Pass(w)
			}
		})
		d := connect(t, proxy.Root)
		_, err := d.List(t.Context(), driver.Query{})
		require.NoError(t, err)

		_, _, err = d.Get(t.Context(), b.Key("a"), 100)

		require.ErrorIs(t, err, test.want, name)
		require.Equal(t, []int64{test.requests, test.requests}, []int64{gets.Load(), d.Requests().Get}, name)
	}
}
