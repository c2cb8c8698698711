// Package textfile reads text files in the encodings and line endings that editors and shells commonly write.
package textfile

import (
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drydock-ops/drydock/api"
)

// Read returns UTF-8 with LF line endings and no byte-order mark. The input is UTF-8, or UTF-16 with a byte-order mark,
// with any line endings. Errors are BadInput, and begin with name.
func Read(name string, r io.Reader, maxBytes int64) ([]byte, error) {
	text, err := ReadUnchecked(name, r, maxBytes)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, api.BadInput("%s:%d: this is not UTF-8 text, nor UTF-16 with a byte-order mark; save the file as UTF-8",
				name, number)
		}
	}
	return text, nil
}

// ReadUnchecked is like Read, but accepts bytes that are not valid text. Use it for a format that validates everything
// that it reads, so that its comments may be in any encoding.
func ReadUnchecked(name string, r io.Reader, maxBytes int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, api.BadInput("%s: %v", name, err)
	}
	if int64(len(raw)) > maxBytes {
		return nil, api.BadInput("%s is larger than the limit of %s", name, humanize.IBytes(uint64(maxBytes)))
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, api.BadInput("%s: %v", name, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	// Files that were joined with cat have a byte-order mark at the start of each part.
	return bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")), nil
}
