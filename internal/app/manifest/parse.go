package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/textfile"
)

var (
	// A marker at the start of a line divides documents, even inside a text block.
	marker    = regexp.MustCompile(`^---(\s|#|$)`)
	directive = regexp.MustCompile(`(?m)^%YAML .*`)
	yamlLine  = regexp.MustCompile(`(?s)^yaml: (?:unmarshal errors:\s+)?(?:line (\d+): )?([^\n]*)`)
	newline   = []byte("\n")
)

// parser reads one file, of documents in YAML or JSON, into its Reader.
type parser struct {
	*Reader
	name string
	// above is the number of lines before the document.
	above   int
	aliases expansion
}

// parse returns errors that have the file's name and a line.
func (p *parser) parse(text []byte) error {
	start, end, documents := 0, 0, 0
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(line, []byte("---")) && marker.Match(line) {
			documents++
			if documents > maxDocuments {
				return api.BadInput("%s has more than the limit of %d documents", p.name, maxDocuments)
			}
			if err := p.document(text[start:end]); err != nil {
				return err
			}
			p.above += bytes.Count(text[start:end], newline)
			start = end
		}
		end += len(line)
	}
	return p.document(text[start:])
}

func (p *parser) document(text []byte) error {
	if bytes.HasPrefix(text, []byte("---#")) {
		// To kubectl this is a marker and a comment, although YAML wants a space between them.
		text = text[len("---"):]
	}
	if bytes.Contains(text, []byte("%YAML")) {
		text = directive.ReplaceAll(text, nil)
	}
	start, before := len(text)-len(afterComments(text)), *p.Reader
	if start == len(text) {
		return nil
	}
	if text[start] != '{' && text[start] != '[' {
		return p.yaml(text)
	}
	asJSON := p.json(text[start:], 1+bytes.Count(text[:start], newline))
	if asJSON == nil {
		return nil
	}
	// YAML's flow style begins as JSON does, but seldom with a quoted key.
	*p.Reader = before
	asYAML := p.yaml(text)
	if asYAML != nil && bytes.HasPrefix(bytes.TrimLeft(text[start:], "{[ \t\n"), []byte(`"`)) {
		return asJSON
	}
	return asYAML
}

// afterComments returns a document from its first value on.
func afterComments(text []byte) []byte {
	text = bytes.TrimPrefix(text, []byte("---"))
	for {
		text = bytes.TrimLeft(text, " \t\n")
		if !bytes.HasPrefix(text, []byte("#")) {
			return text
		}
		_, text, _ = bytes.Cut(text, newline)
	}
}

func (p *parser) yaml(text []byte) error {
	if estimateValues(text) > maxValues {
		return p.located(1, errTooManyValues)
	}
	nodes, err := decode(text)
	if err != nil {
		return p.malformed(text, err)
	}
	for _, node := range nodes {
		if err := p.aliases.check(node); err != nil {
			return p.located(node.Line, err)
		}
		if err := p.objects(node, list{}); err != nil {
			return err
		}
	}
	return nil
}

func decode(text []byte) (nodes []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, err
		}
		nodes = append(nodes, document.Content...)
	}
}

// malformed reports a syntax error. The library names the line where the enclosing block began, or the
// one before. The fault is in the first line that is enough to provoke it.
func (p *parser) malformed(text []byte, err error) error {
	// The search parses the document many times, so a large one gets the library's line.
	const largestSearched = 1 << 20
	if len(text) > largestSearched {
		return p.located(1, err)
	}
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	line := 1 + sort.Search(len(ends)-1, func(i int) bool {
		_, again := decode(text[:ends[i]])
		return again != nil && again.Error() == err.Error()
	})
	return p.located(line, errors.New(yamlLine.ReplaceAllString(err.Error(), "$2")+textfile.YAMLHint(text)))
}

// located uses the line that the YAML library names, if it names one.
func (p *parser) located(line int, err error) error {
	message := err.Error()
	if match := yamlLine.FindStringSubmatch(message); match != nil {
		if named, err := strconv.Atoi(match[1]); err == nil {
			line = named
		}
		message = match[2]
	}
	return api.BadInput("%s:%d: %s", p.name, p.above+line, message)
}

func (p *parser) warn(line int, format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf("%s:%d: ", p.name, p.above+line)+fmt.Sprintf(format, args...))
}
