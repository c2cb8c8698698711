//go:build bench

package bench

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const (
	gigabyteChunks = 1 << 10
	transferRounds = 5
)

// BenchmarkGateThroughput moves 1 GiB to and from one registry, directly and through a gate in turn.
func BenchmarkGateThroughput(b *testing.B) {
	drydock, store, address := st.Drydock(b), st.New(b), st.FreeAddress(b)
	direct := st.Distribution(b, st.Registry3, store.Root, "")
	gate := st.StartGate(b, drydock, store.Root, direct, address)

	chunk := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(chunk)
	digest := digestOfStream(b, gigabyteOf(chunk))
	push, pull, verified := map[string][]float64{}, map[string][]float64{}, map[string][]float64{}
	gated := "http://" + address
	for range transferRounds {
		for _, url := range []string{direct, gated} {
			push[url] = append(push[url], timeBlobPush(b, url, digest, gigabyteOf(chunk)))
			pull[url] = append(pull[url], timeBlobPull(b, url, digest, func(body io.Reader) {
				n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, make([]byte, 256<<10))
				require.NoError(b, err)
				require.EqualValues(b, len(chunk)*gigabyteChunks, n)
			}))
			verified[url] = append(verified[url], timeBlobPull(b, url, digest, func(body io.Reader) {
				require.Equal(b, digest, digestOfStream(b, body))
			}))
			store.Remove("docker")
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, seconds := range map[string]map[string][]float64{"push": push, "pull": verified, "pull-unhashed": pull} {
		b.Logf("%s, seconds: direct %.2f, gate %.2f", name, seconds[direct], seconds[gated])
		b.ReportMetric(100*medianOf(seconds[direct])/medianOf(seconds[gated]), "%-"+name)
	}
	b.ReportMetric(processMegabytes(gate.Process.Pid, "VmHWM"), "MB-peak")
	b.ReportMetric(processMegabytes(gate.Process.Pid, "RssAnon"), "MB-private")
	logLoadAverage(b)
}

func gigabyteOf(chunk []byte) io.Reader {
	chunks := make([]io.Reader, gigabyteChunks)
	for i := range chunks {
		chunks[i] = bytes.NewReader(chunk)
	}
	return io.MultiReader(chunks...)
}

func digestOfStream(b *testing.B, content io.Reader) string {
	b.Helper()
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	require.NoError(b, err)
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

func timeBlobPush(b *testing.B, url, digest string, content io.Reader) float64 {
	b.Helper()
	client, began := st.Client{URL: url}, time.Now()
	location, err := client.BeginUpload("big")
	require.NoError(b, err)
	answer, err := client.Do(b.Context(), http.MethodPut, location+"&digest="+digest, content)
	require.NoError(b, err)
	require.Equal(b, http.StatusCreated, answer.Status, "%s", answer.Body)
	return time.Since(began).Seconds()
}

func timeBlobPull(b *testing.B, url, digest string, consume func(io.Reader)) float64 {
	b.Helper()
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url+"/v2/big/blobs/"+digest, nil)
	require.NoError(b, err)
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	consume(response.Body)
	require.NoError(b, response.Body.Close())
	return time.Since(began).Seconds()
}
