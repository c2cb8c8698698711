package registry

import (
	"io"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/textfile"
)

// maxRefsBytes limits the input of ReadRefs. It is enough for about 250,000 references with digests.
const maxRefsBytes = 32 << 20

// ReadRefs reads image references that are separated by white space; # begins a comment. It accepts UTF-8 and UTF-16
// with any line ending. Anything else is an error, because skipping a line could lose an image. Errors begin with name.
func ReadRefs(name string, r io.Reader) ([]string, error) {
	content, err := textfile.ReadUnchecked(name, r, maxRefsBytes)
	if err != nil {
		return nil, err
	}
	var refs []string
	seen, number := map[string]bool{}, 0
	// Files that were joined with cat may have a byte order mark in the middle of a line.
	for line := range strings.Lines(strings.ReplaceAll(string(content), "\ufeff", " ")) {
		number++
		line, _, _ = strings.Cut(line, "#")
		for field := range strings.FieldsSeq(line) {
			if seen[field] {
				continue
			}
			if _, err := parseRef(field); err != nil {
				return nil, api.BadInput("%s: line %d: %v", name, number, err)
			}
			seen[field], refs = true, append(refs, field)
		}
	}
	return refs, nil
}
