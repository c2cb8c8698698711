//go:build bench

package s3_test

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/s3"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const manifestSize = 700

// cannedDriver returns a driver whose server costs almost nothing, so that the process's CPU time is the driver's. The
// server answers every listing with a full page, and every other request with a manifest.
func cannedDriver(b *testing.B) *s3.Driver {
	st.NewBucket(b) // This sets the test's credentials.
	listing := bytes.NewBufferString("<ListBucketResult><IsTruncated>false</IsTruncated><EncodingType>url</EncodingType>")
	for i := range driver.PageSize {
		sum := sha256.Sum256(fmt.Append(nil, i))
		fmt.Fprintf(listing, "<Contents><Key>%s/sha256/%x/%x/data</Key><LastModified>2026-01-02T03:04:05.678Z</LastModified>"+
			"<ETag>&#34;%x&#34;</ETag><Size>700</Size><StorageClass>STANDARD</StorageClass></Contents>", st.Blobs, sum[:1], sum, sum[:16])
	}
	answer := func(body string) []byte {
		now := time.Now().UTC().Format(http.TimeFormat)
		const format = "HTTP/1.1 200 OK\r\nDate: %s\r\nLast-Modified: %s\r\nETag: \"1\"\r\nContent-Length: %d\r\n\r\n%s"
		return fmt.Appendf(nil, format, now, now, len(body), body)
	}
	page, manifest := answer(listing.String()+"</ListBucketResult>"), answer(strings.Repeat("x", manifestSize))
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveCanned(conn, page, manifest)
		}
	}()
	d := connect(b, "s3://images?regionendpoint=http://"+listener.Addr().String())
	_, err = d.List(b.Context(), driver.Query{}) // Every run begins with a listing.
	require.NoError(b, err)
	return d
}

func serveCanned(conn net.Conn, page, manifest []byte) {
	defer conn.Close()
	answer := manifest
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if bytes.Contains(lines.Bytes(), []byte("list-type=2")) {
			answer = page
		}
		if len(lines.Bytes()) == 0 {
			_, _ = conn.Write(answer)
			answer = manifest
		}
	}
}

// reportCPU runs a call on many goroutines, and reports the user and system time of each of its parts.
func reportCPU(b *testing.B, parts int, unit string, call func() bool) {
	used := func() int64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ReportAllocs()
	b.SetParallelism(16)
	b.ResetTimer()
	before := used()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if !call() {
				b.Error("the call failed, or returned too little")
			}
		}
	})
	b.ReportMetric(float64(used()-before)/1000/float64(b.N*parts), unit)
}

func BenchmarkDriverGet(b *testing.B) {
	d, key := cannedDriver(b), st.BlobDir(st.Image("a").Digest)+"/data"
	reportCPU(b, 1, "cpu-µs/GET", func() bool {
		content, _, err := d.Get(b.Context(), key, 1<<20)
		return err == nil && len(content) == manifestSize
	})
}

func BenchmarkDriverList(b *testing.B) {
	d := cannedDriver(b)
	reportCPU(b, driver.PageSize, "cpu-µs/key", func() bool {
		page, err := d.List(b.Context(), driver.Query{Prefix: st.Blobs})
		return err == nil && len(page.Objects) == driver.PageSize
	})
}
