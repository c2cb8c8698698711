package registry

import (
	"bufio"
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drydock-ops/drydock/api"
)

// ReadRefs reads image references that are separated by white space; # begins a comment. It takes
// UTF-8 and UTF-16, with any line ending. Anything else is an error: a skipped line would lose an image.
func ReadRefs(r io.Reader) ([]string, error) {
	content, err := io.ReadAll(decode(bufio.NewReader(r)))
	if err != nil {
		return nil, api.BadInput("reading references: %v", err)
	}
	// Files that were joined with cat have a byte order mark in the middle.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", " ").Replace(string(content))
	var refs []string
	seen := map[string]bool{}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		for field := range strings.FieldsSeq(line) {
			if _, err := parseRef(field); err != nil {
				return nil, api.BadInput("line %d: %v", i+1, err)
			}
			if !seen[field] {
				seen[field], refs = true, append(refs, field)
			}
		}
	}
	return refs, nil
}

// decode tells UTF-16 without a byte order mark by the zero half of its first character.
func decode(r *bufio.Reader) io.Reader {
	encoding := unicode.UTF8
	start, _ := r.Peek(2) // a failure shows again in the read
	switch bytes.IndexByte(start, 0) {
	case 0:
		encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case 1:
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return transform.NewReader(r, unicode.BOMOverride(encoding.NewDecoder()))
}
