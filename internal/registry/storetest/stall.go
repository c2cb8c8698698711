package storetest

import (
	"fmt"
	"net"
	"strings"
)

var padding = []byte(strings.Repeat(" ", 64<<10))

// StallManifestUpload announces a manifest of this size to the test's own server, and sends all but its
// last byte. It is no error if the server hangs up meanwhile.
func StallManifestUpload(url string, size int) (net.Conn, error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		return nil, err
	}
	_, err = fmt.Fprintf(conn, "PUT /v2/app/manifests/stalled HTTP/1.1\r\nHost: registry\r\nContent-Length: %d\r\n\r\n", size)
	for left := size - 1; left > 0 && err == nil; left -= len(padding) {
		_, err = conn.Write(padding[:min(left, len(padding))])
	}
	return conn, nil
}
