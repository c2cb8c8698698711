package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

const (
	// maxExpanded bounds the size of a file for Parse, with each alias replaced by what it stands for.
	maxExpanded = 16 << 20
	// valueOverhead is added to the size of each value, so that empty values count too.
	valueOverhead = 8
	// maxKeys bounds one mapping, because merging keys and the library's own decoder take quadratic time.
	maxKeys = 10_000
)

// Budget limits how large the documents of one file may be in total, once their aliases are written out. It measures
// them without expanding anything, so a few lines of nested aliases cannot exhaust memory.
type Budget struct {
	// Limit is in bytes.
	Limit int
	used  int
	// anchors holds the size of each anchored value whose end has been reached.
	anchors map[*yaml.Node]int
}

// Parse parses text that has at most one document, and counts it against the budget. The root is nil if there is none.
func (b *Budget) Parse(text []byte) (root *yaml.Node, err error) {
	b.anchors = map[*yaml.Node]int{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%w%s", err, syntaxHint(text))
		case document.Content[0].Tag == "!!null":
			continue
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins here, and only one is allowed", document.Content[0].Line)
		}
		root = document.Content[0]
		if err := b.measure(root); err != nil {
			return nil, err
		}
	}
}

func (b *Budget) measure(n *yaml.Node) error {
	size, ended := b.anchors[n.Alias]
	if n.Kind == yaml.AliasNode && !ended {
		return fmt.Errorf("line %d: the anchor &%.80s contains itself", n.Line, n.Value)
	}
	before := b.used
	b.used += valueOverhead + len(n.Value) + size
	if b.used > b.Limit {
		return fmt.Errorf("line %d: with its aliases written out, the file is larger than the limit of %s",
			n.Line, humanize.IBytes(uint64(b.Limit)))
	}
	for _, child := range n.Content {
		if err := b.measure(child); err != nil {
			return err
		}
	}
	if n.Anchor != "" {
		b.anchors[n] = b.used - before
	}
	return nil
}

// checkKeys returns an error if a mapping at or below n repeats a key, or has too many.
func checkKeys(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode {
		if count := len(n.Content) / 2; count > maxKeys {
			return fmt.Errorf("line %d: this mapping has %d keys, and the limit is %d", n.Line, count, maxKeys)
		}
		lines := map[string]int{}
		for pair := range slices.Chunk(n.Content, 2) {
			key := pair[0]
			if line, ok := lines[key.Value]; ok {
				return fmt.Errorf("line %d: mapping key %q already defined at line %d", key.Line, key.Value, line)
			}
			lines[key.Value] = key.Line
		}
	}
	for _, child := range n.Content {
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}
