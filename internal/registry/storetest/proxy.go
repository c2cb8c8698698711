package storetest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Fault handles a request in place of the bucket, to which it may pass the request on.
type Fault func(w http.ResponseWriter, r *Request)

// Proxy is one way into a bucket. It counts requests, and can inject faults.
type Proxy struct {
	// URL is the endpoint, and Root is what --root takes.
	URL, Root string
	Requests  atomic.Int64
	bucket    *Bucket
	fault     atomic.Pointer[Fault]
}

// Request is a request to a bucket, as a Fault sees it.
type Request struct {
	*http.Request
	// Call is "list", "get", "put", "delete" (of one object), "delete-many" or "other".
	Call string
	// Name is the object's name or the listing's prefix, relative to the root.
	Name    string
	Content []byte
	next    http.Handler
}

// Proxy returns a new proxy, so that a fault can be aimed at one process.
func (b *Bucket) Proxy() *Proxy {
	p := &Proxy{bucket: b}
	server := httptest.NewServer(p)
	b.T.Cleanup(func() {
		p.Inject(nil)
		server.CloseClientConnections()
		server.Close()
	})
	p.URL = server.URL
	p.Root = fmt.Sprintf("s3://%s/%s?regionendpoint=%s", b.Name, b.Prefix, server.URL)
	return p
}

// Inject sends all later requests through a fault. nil ends that.
func (p *Proxy) Inject(f Fault) { p.fault.Store(&f) }

// Delay makes every request take longer.
func (p *Proxy) Delay(d time.Duration) {
	p.Inject(func(w http.ResponseWriter, r *Request) {
		time.Sleep(d)
		r.Pass(w)
	})
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.Requests.Add(1)
	content, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := &Request{Request: r, Call: "other", Content: content, next: p.bucket.server}
	key := keyOf(r)
	switch query := r.URL.Query(); {
	case query.Has("uploads"), query.Has("uploadId"), query.Has("versioning"):
	case query.Has("delete"):
		request.Call = "delete-many"
	case key == "":
		request.Call, key = "list", query.Get("prefix")
	case r.Method == http.MethodHead:
		request.Call = "get"
	default:
		request.Call = strings.ToLower(r.Method)
	}
	request.Name = strings.TrimPrefix(key, p.bucket.Key(""))
	if f := p.fault.Load(); f != nil && *f != nil {
		(*f)(w, request)
		return
	}
	request.Pass(w)
}

func keyOf(r *http.Request) string {
	_, key, _ := strings.Cut(r.URL.Path[1:], "/")
	return key
}

// Is reports whether the request is a given call on a name that begins with prefix.
func (r *Request) Is(call, prefix string) bool {
	return r.Call == call && strings.HasPrefix(r.Name, prefix)
}

// Pass lets the bucket answer. It works even after the client has gone, and any number of times.
func (r *Request) Pass(w http.ResponseWriter) {
	request := r.Clone(context.Background())
	request.Body = io.NopCloser(bytes.NewReader(r.Content))
	r.next.ServeHTTP(w, request)
}

// Answer returns the bucket's answer instead of sending it.
func (r *Request) Answer() *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	r.Pass(answer)
	return answer
}

// Relay sends an answer with another body.
func Relay(w http.ResponseWriter, answer *httptest.ResponseRecorder, body []byte) {
	maps.Copy(w.Header(), answer.Header())
	if len(body) != answer.Body.Len() {
		w.Header().Del("Content-Length")
	}
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body)
}

// HangUp drops the client's connection.
func HangUp() { panic(http.ErrAbortHandler) }

// backdater changes the times that a bucket reports, since S3 cannot set them.
type backdater struct {
	next  http.Handler
	mu    sync.Mutex
	times map[string]time.Time
}

var (
	listedObject = regexp.MustCompile(`(?s)<Contents>.*?</Contents>`)
	listedKey    = regexp.MustCompile(`<Key>(.*?)</Key>`)
	listedTime   = regexp.MustCompile(`<LastModified>.*?</LastModified>`)
)

func (b *backdater) set(key string, modified time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.times[key] = modified.UTC()
}

func (b *backdater) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := keyOf(r)
	b.mu.Lock()
	if r.Method == http.MethodPut || r.Method == http.MethodPost {
		delete(b.times, key)
	}
	idle := len(b.times) == 0
	b.mu.Unlock()
	if idle {
		b.next.ServeHTTP(w, r)
		return
	}
	answer := httptest.NewRecorder()
	b.next.ServeHTTP(answer, r)
	Relay(w, answer, b.rewrite(r, answer))
}

func (b *backdater) rewrite(r *http.Request, answer *httptest.ResponseRecorder) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	redate := func(key string, text []byte) []byte {
		if modified, ok := b.times[key]; ok {
			return listedTime.ReplaceAll(text, []byte("<LastModified>"+modified.Format(xmlTime)+"</LastModified>"))
		}
		return text
	}
	key, body := keyOf(r), answer.Body.Bytes()
	if modified, ok := b.times[key]; ok && answer.Header().Get("Last-Modified") != "" {
		answer.Header().Set("Last-Modified", modified.Format(http.TimeFormat))
	}
	switch {
	case r.URL.Query().Has("uploadId"):
		return redate(key, body)
	case key != "":
		return body
	}
	return listedObject.ReplaceAllFunc(body, func(entry []byte) []byte {
		key, _ := url.QueryUnescape(string(listedKey.FindSubmatch(entry)[1])) // After an error it matches no key.
		return redate(key, entry)
	})
}

func newTransport() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
}
