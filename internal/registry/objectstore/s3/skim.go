package s3

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// skimmer takes the objects out of a listing before the SDK decodes it, because the SDK's XML decoder would use most of
// a scan's time. The SDK still gets the rest of the answer, and gets all of it unless the objects have the plainest form.
type skimmer struct {
	next s3.HTTPClient
	// objects are those of the latest answer. Their keys are still encoded.
	objects []driver.Object
}

func (s *skimmer) install(o *s3.Options) { s.next, o.HTTPClient = o.HTTPClient, s }

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *skimmer) Do(r *http.Request) (*http.Response, error) {
	s.objects = nil
	response, err := s.next.Do(r)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	body, _ := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	_, _ = body.ReadFrom(response.Body) // The SDK reads on from here, and meets the same error.
	var rest []byte
	s.objects, rest = skim(body.Bytes())
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(rest), response.Body), response.Body}
	return response, nil
}

// skim returns all of a listing's objects or none, and a copy of the listing without those.
func skim(listing []byte) (objects []driver.Object, rest []byte) {
	const opening = "<Contents>"
	first := bytes.Index(listing, []byte(opening))
	if first < 0 || bytes.Contains(listing[:first], []byte("<!")) { // A comment or CDATA could hide what follows.
		return nil, bytes.Clone(listing)
	}
	const shortestObject = 200
	objects = make([]driver.Object, 0, min(len(listing)/shortestObject, driver.PageSize))
	tail := listing[first:]
	for bytes.HasPrefix(tail, []byte(opening)) {
		o, after, plain := skimObject(tail[len(opening):])
		if !plain {
			return nil, bytes.Clone(listing)
		}
		objects, tail = append(objects, o), after
	}
	if bytes.Contains(tail, []byte("<Contents")) {
		return nil, bytes.Clone(listing)
	}
	return objects, slices.Concat(listing[:first], tail)
}

// skimObject reads the fields of an object, and the tag that closes it.
func skimObject(text []byte) (o driver.Object, rest []byte, plain bool) {
	for {
		if after, closed := bytes.CutPrefix(text, []byte("</Contents>")); closed {
			return o, after, o.Key != "" && !o.Modified.IsZero()
		}
		name, value, after, ok := cutElement(text)
		if !ok || !setField(&o, name, value) {
			return o, nil, false
		}
		text = after
	}
}

// cutElement splits <NAME>VALUE</NAME> from the start of text. The value may hold other elements.
func cutElement(text []byte) (name, value, rest []byte, ok bool) {
	end := bytes.IndexByte(text, '>')
	if end < 0 || text[0] != '<' {
		return nil, nil, nil, false
	}
	var room [32]byte
	name = text[1:end]
	closing := append(append(room[:0], "</"...), text[1:end+1]...)
	value, rest, ok = bytes.Cut(text[end+1:], closing)
	return name, value, rest, ok && !bytes.Contains(value, []byte("Contents>"))
}

// setField reports whether it has understood a field.
func setField(o *driver.Object, name, value []byte) bool {
	var err error
	switch string(name) {
	case "Key":
		o.Key = string(value)
		return isLiteral(value)
	case "ETag":
		for _, quote := range []string{`"`, "&#34;", "&quot;"} {
			value = bytes.TrimSuffix(bytes.TrimPrefix(value, []byte(quote)), []byte(quote))
		}
		o.ETag = string(value)
		return isLiteral(value)
	case "LastModified":
		err = o.Modified.UnmarshalText(value)
	case "Size":
		o.Size, err = strconv.ParseInt(string(value), 10, 64)
	}
	return err == nil
}

// isLiteral reports whether XML's text stands for itself.
func isLiteral(text []byte) bool {
	return bytes.IndexByte(text, '&') < 0 && bytes.IndexByte(text, '<') < 0 && bytes.IndexByte(text, '\r') < 0
}
