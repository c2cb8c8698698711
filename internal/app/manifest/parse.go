package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/strictyaml"
)

const (
	maxFileBytes = 256 << 20
	maxDocuments = 1_000_000
	// maxValues bounds memory, because a document is decoded whole and each value takes far more room than its text.
	maxValues = 4_000_000
	// With its aliases written out, a file may grow to aliasFactor times its size, plus aliasAllowance bytes.
	aliasFactor    = 10
	aliasAllowance = 16 << 20
)

var (
	// preamble matches the lines before a document's content: a --- marker, a directive, comments and blank lines.
	preamble = regexp.MustCompile(`\A(?:(?:---|%YAML .*)?[ \t]*(?:#.*)?\n)*`)
	newline  = []byte("\n")
)

// parser reads the YAML or JSON documents of one file into its Reader.
type parser struct {
	*Reader
	name string
	// line is the first line of the document that is being read.
	line    int
	aliases strictyaml.Budget
}

// parse splits a file into documents as kubectl does. An error names the file and the first line of the document.
func (p *parser) parse(text []byte) error {
	if bytes.Count(text, []byte("\n---")) >= maxDocuments {
		return api.BadInput("%s has more than the limit of %d documents", p.name, maxDocuments)
	}
	p.aliases.Limit = min(aliasAllowance+aliasFactor*len(text), 2*maxFileBytes)
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for p.line = 1; ; p.line++ { // The increment counts the --- marker, which the reader drops.
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		skipped := preamble.Find(document)
		document = document[len(skipped):]
		p.line += bytes.Count(skipped, newline)
		if err == nil {
			err = p.document(document)
		}
		if err != nil {
			return api.BadInput("%s:%d: %v", p.name, p.line, err)
		}
		p.line += bytes.Count(document, newline)
	}
}

func (p *parser) document(text []byte) error {
	if estimateValues(text) > maxValues {
		return fmt.Errorf("this document has more than the limit of %d values; split it into several with ---", maxValues)
	}
	values, jsonErr := decodeJSON(text)
	if jsonErr == nil {
		return p.objects(values, list{})
	}
	value, err := p.decodeYAML(text)
	switch {
	case err == nil:
		return p.objects(value, list{})
	case bytes.HasPrefix(bytes.TrimLeft(text, "{[ \t\n"), []byte(`"`)):
		// YAML's flow style also begins with a bracket, but seldom goes on with a quoted key.
		return fmt.Errorf("the JSON that begins here is malformed: %w", jsonErr)
	}
	return fmt.Errorf("cannot read the document that begins here (its lines are counted from here): %w", err)
}

// estimateValues counts the punctuation that can begin a value, so that a huge document is refused before it is parsed.
func estimateValues(text []byte) (count int) {
	for _, punctuation := range []string{
		": ", ":\n", ":\t", "- ", "-\n", "-\t", "? ", "?\n", "?\t", ",", "[", "{", "\n...", "\u0085", "\u2028", "\u2029",
	} {
		count += bytes.Count(text, []byte(punctuation))
	}
	return count
}

// decodeJSON reads what a YAML decoder cannot: several JSON values in a row, and escaped surrogate pairs.
func decodeJSON(text []byte) (values []any, err error) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); len(values) < maxValues; {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return nil, fmt.Errorf("it has more than the limit of %d values", maxValues)
}

// decodeYAML uses the decoder of Helm and kubectl, in which the last of two equal keys wins. That decoder would expand
// aliases of long strings without limit, and ignore text after the first value, so the document is checked first.
func (p *parser) decodeYAML(text []byte) (value any, err error) {
	root, err := p.aliases.Parse(text)
	if err != nil || root == nil {
		return nil, err
	}
	kinds := 0
	for pair := range slices.Chunk(root.Content, 2) {
		if pair[0].Value == "kind" {
			kinds++
		}
	}
	if kinds > 1 {
		p.warn("kind is repeated in this document, and only the last one is read, as in Helm and kubectl; " +
			"if these are two objects, put --- between them")
	}
	err = yaml.Unmarshal(text, &value)
	return value, err
}

func (p *parser) warn(message string) {
	p.Warnings = append(p.Warnings, fmt.Sprintf("%s:%d: %s", p.name, p.line, message))
}
