// Package textfile reads text as people's editors and shells save it.
package textfile

import (
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drydock-ops/drydock/api"
)

// Read returns UTF-8 with LF line ends and no byte-order mark, from UTF-8 or UTF-16 with any line ends.
// Errors are BadInput, and begin with name.
func Read(name string, r io.Reader, maxBytes int64) ([]byte, error) {
	text, err := ReadUnchecked(name, r, maxBytes)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, api.BadInput("%s:%d: this is not UTF-8 or UTF-16 text; save the file as UTF-8", name, number)
		}
	}
	return text, nil
}

// ReadUnchecked is Read, except that it passes on bytes that are not text. It is for a format that
// checks all that it uses, and whose comments may then be in any encoding.
func ReadUnchecked(name string, r io.Reader, maxBytes int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, api.BadInput("%s: %v", name, err)
	}
	if int64(len(raw)) > maxBytes {
		return nil, api.BadInput("%s is larger than the limit of %s", name, humanize.IBytes(uint64(maxBytes)))
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarked(raw).NewDecoder()), raw)
	if err != nil {
		return nil, api.BadInput("%s: %v", name, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	// Files that were joined with cat have a mark at the start of each part.
	return bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")), nil
}

// unmarked guesses the encoding of text that has no byte-order mark from its first character.
func unmarked(raw []byte) encoding.Encoding {
	switch {
	case len(raw) >= 2 && raw[0] != 0 && raw[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(raw) >= 2 && raw[0] == 0 && raw[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}
