package objectstore_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// These tests use a proxy to imitate servers that differ from S3. Those in servers_e2e_test.go use real ones.

// collectOnline runs a collection that does not vouch for the absence of clients.
func collectOnline(t *testing.T, b *st.Bucket, root string) (api.RegistryGCReport, error) {
	b.Write(".drydock/running/gate-test", "gate\n")
	report, _, err := registry.Collect(t.Context(), root, registry.Options{Confirmed: true}, nil)
	return report, err
}

func presigned(r *st.Request) bool { return r.URL.Query().Has("X-Amz-Signature") }

// signAnew gives a request the present time, as if the server did not look at it.
func signAnew(r *st.Request) {
	query := r.URL.Query()
	query.Del("X-Amz-Date")
	r.URL.RawQuery = query.Encode()
	r.Header.Set("X-Amz-Date", time.Now().UTC().Format("20060102T150405Z"))
}

func TestOnlineCollectionNeedsAServerThatRefusesLateDeletes(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]struct {
		rejectsURLs, laxURLs, laxHeaders bool
		wantPresigned, wantRefused       bool
	}{
		"like S3":                     {wantPresigned: true},
		"only URLs expire":            {laxHeaders: true, wantPresigned: true},
		"only headers expire":         {laxURLs: true},
		"no presigning":               {rejectsURLs: true},
		"nothing expires":             {laxURLs: true, laxHeaders: true, wantRefused: true},
		"no presigning and no expiry": {rejectsURLs: true, laxHeaders: true, wantRefused: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, garbage, _ := withGarbage(t)
			names, collector := b.Names("docker"), b.Proxy()
			collector.Inject(func(w http.ResponseWriter, r *st.Request) {
				if deletes("docker/")(r) {
					assert.Equal(t, server.wantPresigned, presigned(r))
					assert.Contains(t, r.URL.Query().Get("X-Amz-SignedHeaders")+r.Header.Get("Authorization"), "content-md5")
				}
				if presigned(r) && server.rejectsURLs {
					st.Fail(w, http.StatusForbidden, "AccessDenied")
					return
				}
				if presigned(r) && server.laxURLs || !presigned(r) && server.laxHeaders {
					signAnew(r)
				}
				r.Pass(w)
			})

			_, err := collectOnline(t, b, collector.Root)

			require.Equal(t, []string{".drydock/running/gate-test"}, b.Names(".drydock/running"))
			if server.wantRefused {
				require.Equal(t, api.CauseRefused, api.CauseOf(err))
				require.ErrorContains(t, err, "whose signature has expired")
				require.Equal(t, names, b.Names("docker"))
				_, err = tryCollect(t, collector.Root, registry.Options{})
			}
			require.NoError(t, err)
			b.Freed(garbage)
		})
	}
}

func TestOnlineCollectionNeedsListingsThatAreUpToDate(t *testing.T) {
	t.Parallel()
	b, garbage, _ := withGarbage(t)
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if !r.Is("put", ".drydock/running/probe") {
			r.Pass(w)
		}
	})

	_, err := collectOnline(t, b, collector.Root)

	require.ErrorContains(t, err, "do not show a write or a delete at once")
	b.Pulls("app", "", garbage)
}

func TestPresignedURLIsNeverPrinted(t *testing.T) {
	t.Parallel()
	b, _, _ := withGarbage(t)
	collector := b.Proxy()
	var signature atomic.Value
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if !deletes("docker/")(r) {
			r.Pass(w)
			return
		}
		signature.Store(r.URL.Query().Get("X-Amz-Signature"))
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "<Error><Code>Bad</Code><Message>%s</Message></Error>", strings.ReplaceAll(r.URL.String(), "&", "&amp;"))
	})

	report, err := collectOnline(t, b, collector.Root)

	printed := fmt.Sprint(report, err)
	require.Contains(t, printed, "the bucket answered Bad")
	require.NotContains(t, printed, signature.Load())
	require.NotContains(t, printed, st.AccessKey)
}

func TestRequestsSurviveAProxyThatAsksForCompression(t *testing.T) {
	t.Parallel()
	b, garbage, live := withGarbage(t)
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		assert.NotContains(t, r.URL.Query().Get("X-Amz-SignedHeaders")+r.Header.Get("Authorization"), "accept-encoding")
		assert.NotContains(t, strings.ToLower(fmt.Sprint(r.Header, r.URL)), "crc32")
		answer := r.Answer()
		var compressed bytes.Buffer
		compressor := gzip.NewWriter(&compressed)
		_, _ = compressor.Write(answer.Body.Bytes())
		assert.NoError(t, compressor.Close())
		answer.Header().Set("Content-Encoding", "gzip")
		st.Relay(w, answer, compressed.Bytes())
	})

	report, err := collectOnline(t, b, collector.Root)

	require.NoError(t, err)
	require.Empty(t, report.Warnings)
	b.Freed(garbage)
	b.Pulls("app", "v1", live)
}

func TestMultipartUploadsThatAreListedOnlyByKeyAreAborted(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	b.Push("app", "v1", st.Image("live"))
	b.Write(st.Repositories+"/app/_uploads/idle/startedat", "2020-01-01T00:00:00Z")
	b.Memory.BeginMultipart(b.Key(st.Repositories+"/app/_uploads/idle/data"), "half")
	b.Age(old)
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if query := r.URL.Query(); query.Has("uploads") && !strings.HasSuffix(query.Get("prefix"), "/data") {
			fmt.Fprint(w, "<ListMultipartUploadsResult><IsTruncated>false</IsTruncated></ListMultipartUploadsResult>")
			return
		}
		r.Pass(w)
	})

	require.Equal(t, api.Removed{Uploads: 1, Bytes: 4}, collect(t, collector.Root, registry.Options{}).Removed)

	require.Empty(t, b.Multiparts())
}

func TestVersionsAreNoticedWithoutThePermissionToAsk(t *testing.T) {
	t.Parallel()
	b, _, _ := withGarbage(t)
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.URL.Query().Has("versioning") {
			st.Fail(w, http.StatusForbidden, "AccessDenied")
			return
		}
		w.Header().Set("X-Amz-Version-Id", "1")
		r.Pass(w)
	})

	requireVersionsReported(t, collect(t, collector.Root, registry.Options{}))
}

func requireVersionsReported(t *testing.T, report api.RegistryGCReport) {
	t.Helper()
	require.Equal(t, api.Removed{Manifests: 1, Blobs: 3}, report.Removed)
	require.Contains(t, report.Note, "as old versions")
	require.Len(t, report.Warnings, 1)
	require.Regexp(t, "NoncurrentVersionExpiration.*ExpiredObjectDeleteMarker", report.Warnings[0].Message)
}
