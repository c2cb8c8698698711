package gate

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
)

// spliceSize is the size from which a blob is worth a connection of its own.
const spliceSize = 4 << 20

// splicer is the transport for one large blob download. The client of net/http hides its socket, which forces every
// byte through this process. With a plain socket, the kernel copies the bytes to the client by itself.
type splicer struct {
	dial func(ctx context.Context, network, address string) (net.Conn, error)
	conn net.Conn
	// head buffers the start of the body, which was read together with the headers.
	head   *bufio.Reader
	length int64
}

func (g *Gate) canSplice(r *http.Request, req request) bool {
	return req.route == routeBlob && r.Method == http.MethodGet && r.ContentLength == 0 && r.TLS == nil &&
		g.upstream.Scheme == "http" && g.upstream.Port() != "" && g.store.LocalSize(req.digest) >= spliceSize
}

// RoundTrip sends the request on a new connection. If the body's length is known, it leaves the body for finish to
// send.
func (s *splicer) RoundTrip(r *http.Request) (*http.Response, error) {
	conn, err := s.dial(r.Context(), "tcp", r.URL.Host)
	if err != nil {
		return nil, err
	}
	// The server ends a request's context when the client hangs up, and at the latest with the handler.
	context.AfterFunc(r.Context(), func() { _ = conn.Close() })
	if err := r.Write(conn); err != nil {
		return nil, err
	}
	s.conn, s.head = conn, bufio.NewReader(conn)
	response, err := http.ReadResponse(s.head, r)
	if err == nil && response.ContentLength > 0 {
		s.length, response.Body = response.ContentLength, http.NoBody
	}
	return response, err
}

// finish copies the body to the client. If the body is cut short, the HTTP server drops the client's connection.
func (s *splicer) finish(w io.Writer) {
	if s.length == 0 {
		return
	}
	if sent, err := io.CopyN(w, s.head, min(s.length, int64(s.head.Buffered()))); err == nil {
		_, _ = io.CopyN(w, s.conn, s.length-sent)
	}
}
