//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// computedServer stands in for MinIO, whose listings are complete. It holds a computedStore and takes bucketLatency
// for each request. Drydock's own files, and all other requests, go to an ordinary bucket in memory.
type computedServer struct {
	store *computedStore
	rest  *st.Bucket
	// root is what --root takes.
	root     string
	requests atomic.Int64
	// deleted has a bit for each key of the store.
	deleted []atomic.Uint64
	pages   sync.Pool
}

func serveComputed(b *testing.B, shape storeShape) *computedServer {
	b.Helper()
	s := &computedServer{store: shape.computed(), rest: st.NewBucket(b), deleted: make([]atomic.Uint64, shape.keys()/64+1)}
	s.pages.New = func() any { return new([]byte) }
	server := httptest.NewServer(s)
	b.Cleanup(server.Close)
	s.root = fmt.Sprintf("s3://%s/%s?regionendpoint=%s", s.rest.Name, s.rest.Prefix, server.URL)
	return s
}

func (s *computedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	time.Sleep(bucketLatency)
	w.Header().Set("Server", "MinIO")
	_, key, _ := strings.Cut(r.URL.Path[1:], "/")
	query := r.URL.Query()
	switch {
	case query.Has("delete"):
		s.deleteMany(w, r)
	case query.Has("list-type") && s.holds(query.Get("prefix")):
		s.list(w, query)
	case s.holds(key) && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		s.get(w, key)
	default:
		s.rest.Memory.ServeHTTP(w, r)
	}
}

func (s *computedServer) holds(key string) bool {
	return strings.HasPrefix(key, s.rest.Prefix+"/docker")
}

func (s *computedServer) appendKey(to []byte, i int) ([]byte, computedObject) {
	return s.store.appendName(append(append(to, s.rest.Prefix...), '/'), i)
}

// search returns the number of the first key that does not sort before a text.
func (s *computedServer) search(text string) int {
	key := make([]byte, 0, 256)
	return sort.Search(int(s.store.keys()), func(i int) bool {
		key, _ = s.appendKey(key[:0], i)
		return string(key) >= text
	})
}

func (s *computedServer) isDeleted(i int) bool { return s.deleted[i/64].Load()&(1<<(i%64)) != 0 }

func (s *computedServer) find(key string) (i int, o computedObject, exists bool) {
	if i = s.search(key); i == int(s.store.keys()) {
		return i, o, false
	}
	found, o := s.appendKey(make([]byte, 0, len(key)), i)
	return i, o, string(found) == key && !s.isDeleted(i)
}

// remaining counts the keys that have not been deleted.
func (s *computedServer) remaining() (keys int64) {
	for i := range int(s.store.keys()) {
		if !s.isDeleted(i) {
			keys++
		}
	}
	return keys
}

func (s *computedServer) get(w http.ResponseWriter, key string) {
	_, o, exists := s.find(key)
	if !exists {
		st.Fail(w, http.StatusNotFound, "NoSuchKey")
		return
	}
	content := s.store.appendObject(make([]byte, 0, 640), o)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	w.Header().Set("ETag", string(appendETag(nil, content)))
	w.Header().Set("Last-Modified", s.store.modified(o).Format(http.TimeFormat))
	_, _ = w.Write(content)
}

// deleteMany deletes the store's keys, and lets the other bucket delete its own and write the answer.
func (s *computedServer) deleteMany(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		st.Fail(w, http.StatusBadRequest, "IncompleteBody")
		return
	}
	for entry := range strings.SplitSeq(string(body), "<Key>") {
		key, _, _ := strings.Cut(entry, "</Key>")
		if i, _, exists := s.find(key); exists {
			s.deleted[i/64].Or(1 << (i % 64))
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.rest.Memory.ServeHTTP(w, r)
}

// list uses the number of the next page's first key as its token. No key has a character that needs to be encoded.
func (s *computedServer) list(w http.ResponseWriter, query url.Values) {
	prefix, shallow := query.Get("prefix"), query.Get("delimiter") == "/"
	i, err := strconv.Atoi(query.Get("continuation-token"))
	if err != nil {
		i = s.search(max(prefix, query.Get("start-after")+"\x00"))
	}
	most, err := strconv.Atoi(query.Get("max-keys"))
	if err != nil || most > 1000 {
		most = 1000
	}
	buffer, _ := s.pages.Get().(*[]byte)
	defer s.pages.Put(buffer)
	page := append((*buffer)[:0], "<ListBucketResult><EncodingType>url</EncodingType>"...)
	key, end := make([]byte, 0, 256), s.search(prefix+"\xff")
	for listed := 0; i < end && listed < most; i++ {
		if s.isDeleted(i) {
			continue
		}
		listed++
		var o computedObject
		key, o = s.appendKey(key[:0], i)
		if slash := bytes.IndexByte(key[len(prefix):], '/'); shallow && slash >= 0 {
			dir := string(key[:len(prefix)+slash+1])
			page = fmt.Appendf(page, "<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>", dir)
			i = s.search(dir+"\xff") - 1
			continue
		}
		page = s.appendEntry(page, key, o)
	}
	if i < end {
		page = fmt.Appendf(page, "<NextContinuationToken>%d</NextContinuationToken>", i)
	}
	*buffer = fmt.Appendf(page, "<IsTruncated>%t</IsTruncated></ListBucketResult>", i < end)
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(*buffer)))
	_, _ = w.Write(*buffer)
}

func (s *computedServer) appendEntry(page, key []byte, o computedObject) []byte {
	content := s.store.appendObject(make([]byte, 0, 640), o)
	page = append(append(page, "<Contents><Key>"...), key...)
	page = s.store.modified(o).AppendFormat(append(page, "</Key><LastModified>"...), time.RFC3339)
	page = appendETag(append(page, "</LastModified><ETag>"...), content)
	page = strconv.AppendInt(append(page, "</ETag><Size>"...), int64(len(content)), 10)
	return append(page, "</Size></Contents>"...)
}
