package s3

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithytime "github.com/aws/smithy-go/time"
	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/xml"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// contentsReader decodes a listing's objects, which are its Contents elements, and passes the rest of the answer on to
// the SDK. The SDK's own decoder takes several times as long for each object, and would use most of a scan's time.
type contentsReader struct {
	next s3.HTTPClient
	// objects and err are the result of the latest answer. The keys are still encoded.
	objects []driver.Object
	err     error
}

func (c *contentsReader) install(o *s3.Options) { c.next, o.HTTPClient = o.HTTPClient, c }

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (c *contentsReader) Do(r *http.Request) (*http.Response, error) {
	c.objects, c.err = nil, nil
	response, err := c.next.Do(r)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	body, _ := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	_, _ = body.ReadFrom(response.Body) // The SDK reads on from here, and meets the same error.
	var rest []byte
	c.objects, rest, c.err = splitContents(body.Bytes())
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(rest), response.Body), response.Body}
	return response, nil
}

// splitContents returns a listing's objects, and a copy of the listing without them.
func splitContents(listing []byte) (objects []driver.Object, rest []byte, err error) {
	const shortestObject = 200
	objects = make([]driver.Object, 0, min(len(listing)/shortestObject, driver.PageSize))
	for lexer := xml.NewLexer(parse.NewInputBytes(listing)); ; {
		kind, token := lexer.Next()
		switch {
		case kind == xml.ErrorToken && errors.Is(lexer.Err(), io.EOF):
			return objects, rest, nil
		case kind == xml.ErrorToken:
			return nil, rest, fmt.Errorf("%w: %w", errIncomplete, lexer.Err())
		case kind == xml.StartTagToken && string(lexer.Text()) == "Contents":
			o, err := readObject(lexer)
			if err != nil {
				return nil, rest, fmt.Errorf("%w: %w", errIncomplete, err)
			}
			objects = append(objects, o)
		default:
			rest = append(rest, token...)
		}
	}
}

var errBadObject = errors.New("an object in it is malformed, or has no key or no time")

// readObject reads to the end of a Contents element that has just begun.
func readObject(lexer *xml.Lexer) (o driver.Object, err error) {
	// open holds the names of the elements inside Contents that have begun and not ended.
	open := make([][]byte, 0, 4)
	var text string
	for {
		switch kind, _ := lexer.Next(); kind {
		case xml.ErrorToken:
			return o, errBadObject
		case xml.StartTagToken:
			open, text = append(open, lexer.Text()), ""
		case xml.TextToken:
			text += html.UnescapeString(string(lexer.Text()))
		case xml.CDATAToken:
			text += string(lexer.Text())
		case xml.StartTagCloseVoidToken:
			if len(open) == 0 {
				return o, errBadObject
			}
			open = open[:len(open)-1]
		case xml.EndTagToken:
			name := lexer.Text()
			if len(open) == 0 && string(name) == "Contents" && o.Key != "" && !o.Modified.IsZero() {
				return o, nil
			}
			if len(open) == 0 || !bytes.Equal(name, open[len(open)-1]) {
				return o, errBadObject
			}
			open = open[:len(open)-1]
			if len(open) == 0 && setField(&o, name, text) != nil {
				return o, errBadObject
			}
		}
	}
}

func setField(o *driver.Object, name []byte, text string) (err error) {
	switch string(name) {
	case "Key":
		o.Key = text
	case "ETag":
		o.ETag = unquote(text)
	case "LastModified":
		o.Modified, err = smithytime.ParseDateTime(text)
	case "Size":
		o.Size, err = strconv.ParseInt(text, 10, 64)
	}
	return err
}
