package storetest

import (
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Memory stands in for S3. It serves one bucket in path style, with only the calls that Drydock makes. It checks a
// request's access key and the time of its signature, but not the signature itself.
type Memory struct {
	mu      sync.Mutex
	objects map[string]memoryObject
	// keys is sorted, and may still hold deleted keys. added holds the keys that have yet to join it.
	keys, added []string
	multiparts  map[string]memoryObject
	ahead       time.Duration
	versioned   bool
	kms         bool
	server      string
}

type memoryObject struct {
	content  string
	modified time.Time
}

const (
	memoryBucket = "images"
	xmlTime      = time.RFC3339Nano
)

// Store writes an object without a request.
func (m *Memory) Store(key, content string, modified time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.store(key, content, modified)
}

func (m *Memory) store(key, content string, modified time.Time) {
	if _, exists := m.objects[key]; !exists {
		m.added = append(m.added, key)
	}
	m.objects[key] = memoryObject{content, modified.UTC()}
}

// BeginMultipart starts a multipart upload that has one part.
func (m *Memory) BeginMultipart(key, part string) {
	m.change(func() { m.multiparts[key] = memoryObject{part, m.now()} })
}

// keysBelow returns the keys that begin with a prefix.
func (m *Memory) keysBelow(prefix string) (keys []string) {
	m.change(func() {
		for key := range m.objects {
			if strings.HasPrefix(key, prefix) {
				keys = append(keys, key)
			}
		}
	})
	return slices.Sorted(slices.Values(keys))
}

// Advance moves the bucket's clock.
func (m *Memory) Advance(d time.Duration) { m.change(func() { m.ahead += d }) }

// EnableVersioning makes the bucket say that it keeps versions.
func (m *Memory) EnableVersioning() { m.change(func() { m.versioned = true }) }

// EnableKMS makes ETags useless, as encryption with KMS does.
func (m *Memory) EnableKMS() { m.change(func() { m.kms = true }) }

// Identify gives every answer this Server header, by which a client may know that listings are complete.
func (m *Memory) Identify(server string) { m.change(func() { m.server = server }) }

func (m *Memory) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func (m *Memory) now() time.Time { return time.Now().Add(m.ahead).UTC() }

func (m *Memory) etag(o memoryObject) string {
	if m.kms {
		return fmt.Sprintf(`"%x"`, md5.Sum([]byte("encrypted "+o.content)))
	}
	return fmt.Sprintf(`"%x"`, md5.Sum([]byte(o.content)))
}

// Fail answers with one of S3's errors.
func Fail(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, http.StatusText(status))
}

func (m *Memory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		Fail(w, http.StatusBadRequest, "IncompleteBody")
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	w.Header().Set("Date", m.now().Format(http.TimeFormat))
	if m.server != "" {
		w.Header().Set("Server", m.server)
	}
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	switch query := r.URL.Query(); {
	case !strings.Contains(r.Header.Get("Authorization")+query.Get("X-Amz-Credential"), AccessKey+"/"):
		Fail(w, http.StatusForbidden, "InvalidAccessKeyId")
	case m.expired(r):
		Fail(w, http.StatusForbidden, "RequestTimeTooSkewed")
	case bucket != memoryBucket:
		Fail(w, http.StatusNotFound, "NoSuchBucket")
	case query.Has("versioning"):
		status := map[bool]string{true: "<Status>Enabled</Status>"}[m.versioned]
		fmt.Fprintf(w, "<VersioningConfiguration>%s</VersioningConfiguration>", status)
	case query.Has("uploads"), query.Has("uploadId"):
		m.serveMultipart(w, r, key)
	case query.Has("delete"):
		m.deleteMany(w, body)
	case key == "":
		m.list(w, query)
	default:
		m.serveObject(w, r, key, body)
	}
}

func (m *Memory) expired(r *http.Request) bool {
	life := 15 * time.Minute
	if seconds, err := strconv.Atoi(r.URL.Query().Get("X-Amz-Expires")); err == nil {
		life = time.Duration(seconds) * time.Second
	}
	return m.now().Sub(SignedAt(r)).Abs() > life
}

// SignedAt returns the time of a request's signature, or the zero time if it has none.
func SignedAt(r *http.Request) time.Time {
	signed, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")+r.URL.Query().Get("X-Amz-Date"))
	return signed
}

func (m *Memory) serveObject(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	o, exists := m.objects[key]
	match := r.Header.Get("If-Match")
	switch {
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case exists && r.Header.Get("If-None-Match") == "*", match != "" && match != m.etag(o):
		Fail(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		m.store(key, string(body), m.now().Truncate(time.Second))
	case !exists:
		Fail(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", m.etag(o))
		w.Header().Set("Last-Modified", o.modified.Format(http.TimeFormat))
		w.Header().Set("Content-Length", strconv.Itoa(len(o.content)))
		_, _ = io.WriteString(w, o.content)
	}
}

func (m *Memory) serveMultipart(w http.ResponseWriter, r *http.Request, key string) {
	switch part, exists := m.multiparts[key]; {
	case key == "":
		fmt.Fprint(w, "<ListMultipartUploadsResult><IsTruncated>false</IsTruncated>")
		for key := range m.multiparts {
			if strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
				fmt.Fprintf(w, "<Upload><Key>%s</Key><UploadId>1</UploadId></Upload>", escapeXML(key))
			}
		}
		fmt.Fprint(w, "</ListMultipartUploadsResult>")
	case !exists:
		Fail(w, http.StatusNotFound, "NoSuchUpload")
	case r.Method == http.MethodDelete:
		delete(m.multiparts, key)
		w.WriteHeader(http.StatusNoContent)
	default:
		fmt.Fprint(w, "<ListPartsResult><IsTruncated>false</IsTruncated>")
		fmt.Fprintf(w, "<Part><LastModified>%s</LastModified><Size>%d</Size></Part>", part.modified.Format(xmlTime), len(part.content))
		fmt.Fprint(w, "</ListPartsResult>")
	}
}

func (m *Memory) deleteMany(w http.ResponseWriter, body []byte) {
	var request struct {
		Keys []string `xml:"Object>Key"`
	}
	if xml.Unmarshal(body, &request) != nil || len(request.Keys) > 1000 {
		Fail(w, http.StatusBadRequest, "MalformedXML")
		return
	}
	fmt.Fprint(w, "<DeleteResult>")
	for _, key := range request.Keys {
		delete(m.objects, key)
		fmt.Fprintf(w, "<Deleted><Key>%s</Key></Deleted>", escapeXML(key))
	}
	fmt.Fprint(w, "</DeleteResult>")
}

// list uses the first key of the next page as its token.
func (m *Memory) list(w http.ResponseWriter, query url.Values) {
	m.sortKeys()
	prefix, encode := query.Get("prefix"), escapeXML
	fmt.Fprint(w, "<ListBucketResult>")
	if query.Get("encoding-type") == "url" {
		encode = func(key string) string { return strings.ReplaceAll(url.QueryEscape(key), "%2F", "/") }
		fmt.Fprint(w, "<EncodingType>url</EncodingType>")
	}
	token, _ := url.QueryUnescape(query.Get("continuation-token"))
	i, _ := slices.BinarySearch(m.keys, max(prefix, token, query.Get("start-after")+"\x00"))
	for listed := 0; i < len(m.keys) && strings.HasPrefix(m.keys[i], prefix); {
		key := m.keys[i]
		o, exists := m.objects[key]
		switch first, _, nested := strings.Cut(key[len(prefix):], "/"); {
		case !exists:
			i++
			continue
		case listed == 1000:
			fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", url.QueryEscape(key))
			fmt.Fprint(w, "</ListBucketResult>")
			return
		case nested && query.Get("delimiter") == "/":
			fmt.Fprintf(w, "<CommonPrefixes><Prefix>%s/</Prefix></CommonPrefixes>", encode(prefix+first))
			i, _ = slices.BinarySearch(m.keys, prefix+first+"0") // This is the character after the slash.
		default:
			fmt.Fprintf(w, "<Contents><Key>%s</Key><LastModified>%s</LastModified><ETag>%s</ETag><Size>%d</Size></Contents>",
				encode(key), o.modified.Format(xmlTime), m.etag(o), len(o.content))
			i++
		}
		listed++
	}
	fmt.Fprint(w, "<IsTruncated>false</IsTruncated></ListBucketResult>")
}

func (m *Memory) sortKeys() {
	if len(m.added) > 100 {
		m.keys = append(m.keys, m.added...)
		slices.Sort(m.keys)
		m.keys, m.added = slices.Compact(m.keys), nil
	}
	for _, key := range m.added {
		if i, found := slices.BinarySearch(m.keys, key); !found {
			m.keys = slices.Insert(m.keys, i, key)
		}
	}
	m.added = nil
}

func escapeXML(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // A Builder never fails.
	return escaped.String()
}
