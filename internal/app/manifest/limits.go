package manifest

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes = 256 << 20
	maxDocuments = 1_000_000
	// maxValues bounds memory, because a document is parsed whole and each value takes far more than its text.
	maxValues = 4_000_000
	// A file's aliases may stand for this many values, and for aliasedPerValue more for each that is written out.
	maxAliased      = 1_000_000
	aliasedPerValue = 10
)

var errTooManyValues = fmt.Errorf("this document has more than the limit of %d values; divide it into several with ---", maxValues)

// estimateValues counts the punctuation that can begin a YAML value, which needs no parsing.
func estimateValues(text []byte) (count int) {
	for _, punctuation := range []string{": ", ":\n", ":\t", "- ", "-\n", "-\t", "? ", "?\n", "?\t", ",", "[", "{", "\n...", "\u0085", "\u2028", "\u2029"} {
		count += bytes.Count(text, []byte(punctuation))
	}
	return count
}

// expansion measures what the aliases of one file stand for, without expanding them.
type expansion struct {
	written, aliased int
	// sizes has the number of values under each anchor of a document, once the anchor's node has ended.
	sizes map[*yaml.Node]int
}

// check returns an error unless it is safe to follow the aliases of a document.
func (e *expansion) check(document *yaml.Node) error {
	e.sizes = map[*yaml.Node]int{}
	return e.visit(document)
}

func (e *expansion) visit(node *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		size, ended := e.sizes[node.Alias]
		if !ended {
			return fmt.Errorf("the alias *%.80s is inside its own anchor", node.Value)
		}
		e.aliased += size
		if e.aliased > maxAliased+aliasedPerValue*e.written {
			return errors.New("the aliases stand for too many values; write out what they repeat")
		}
		return nil
	}
	before := e.written + e.aliased
	e.written++
	for _, child := range node.Content {
		if err := e.visit(child); err != nil {
			return err
		}
	}
	if node.Anchor != "" {
		e.sizes[node] = e.written + e.aliased - before
	}
	return nil
}
