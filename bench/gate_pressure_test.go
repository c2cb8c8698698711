//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/drydock-ops/drydock/internal/registry/manifest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// stalls lists the ways in which a client can stop halfway through a request, and how many clients do each.
var stalls = []struct {
	name    string
	clients int
	stall   func(b *testing.B, url string) (io.Closer, error)
}{
	{"manifests", 500, func(_ *testing.B, url string) (io.Closer, error) {
		return st.StallManifestUpload(url, manifest.MaxSize)
	}},
	{"manifests-http2", 500, stallOverHTTP2},
	{"headers", 5000, func(_ *testing.B, url string) (io.Closer, error) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err == nil {
			_, _ = fmt.Fprintf(conn, "GET /v2/ HTTP/1.1\r\nHost: registry\r\nAuthorization: %060000d", 0) // The gate may hang up.
		}
		return conn, err
	}},
}

func stallOverHTTP2(b *testing.B, url string) (io.Closer, error) {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	client := st.Client{URL: url, HTTP: &http.Client{Transport: &http.Transport{Protocols: &protocols}}}
	body, sender := io.Pipe()
	go func() {
		_, _ = client.Do(b.Context(), http.MethodPut, "/v2/app/manifests/stalled", body) // It never succeeds.
		_ = body.Close()
	}()
	_, _ = sender.Write(almostAManifest) // The gate may hang up.
	return sender, nil
}

var almostAManifest = bytes.Repeat([]byte(" "), manifest.MaxSize-1)

// BenchmarkGateUnderStalledClients measures the gate's memory while clients stall and another pulls.
func BenchmarkGateUnderStalledClients(b *testing.B) {
	drydock := st.Drydock(b)
	for _, s := range stalls {
		b.Run(s.name, func(b *testing.B) {
			store, address := st.New(b), st.FreeAddress(b)
			image := store.Push("app", "v1", st.Image("pulled"))
			gate := st.StartGate(b, drydock, store.Root, st.Distribution(b, st.Registry3, store.Root, ""), address)
			client := st.Client{URL: "http://" + address}
			var stalling sync.WaitGroup
			for range s.clients {
				stalling.Go(func() {
					conn, err := s.stall(b, client.URL)
					if assert.NoError(b, err) {
						b.Cleanup(func() { _ = conn.Close() })
					}
				})
			}
			stalled := make(chan struct{})
			go func() {
				stalling.Wait()
				close(stalled)
			}()
			var pulls, failed float64
			for after := 0; after < 200; pulls++ {
				if st.Pull(client, "app", "v1", image) != nil {
					failed++
				}
				select {
				case <-stalled:
					after++
				default:
				}
			}
			require.NoError(b, st.Push(client, "app", "v2", st.Image("pushed")))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(pulls, "pulls")
			b.ReportMetric(failed, "failed-pulls")
			b.ReportMetric(processMegabytes(gate.Process.Pid, "VmHWM"), "MB-peak")
			b.ReportMetric(100*processMegabytes(gate.Process.Pid, "VmHWM")*1e6/(256<<20), "%-of-256Mi")
		})
	}
}

// BenchmarkGateLargeIndex sends indexes that the registry turns down with 401, through the gate.
func BenchmarkGateLargeIndex(b *testing.B) {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	require.NoError(b, err)
	store, address := st.New(b), st.FreeAddress(b)
	store.Write("htpasswd", "user:"+string(hash)+"\n")
	auth := fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}", store.Path("htpasswd"))
	st.StartGate(b, st.Drydock(b), store.Root, st.Distribution(b, st.Registry3, store.Root, auth), address)
	seconds := func(entries int) float64 {
		children := make([]st.Content, entries)
		for i := range children {
			children[i] = st.Layer(fmt.Sprint(i))
		}
		index := st.Index(children...)
		var rounds []float64
		for range 5 {
			began := time.Now()
			_, err := st.Client{URL: "http://" + address}.Expect(http.StatusUnauthorized, http.MethodPut, "/v2/app/manifests/v1", index.Body)
			require.NoError(b, err)
			rounds = append(rounds, time.Since(began).Seconds())
		}
		return medianOf(rounds)
	}
	small, large := seconds(manifest.MaxReferences/10), seconds(manifest.MaxReferences)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(large, "s-10000-entries")
	b.ReportMetric(large/small, "times-1000-entries")
	logLoadAverage(b)
}
