package s3_test

import (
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
