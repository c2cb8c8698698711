// Package strictyaml reads YAML or JSON into types with json tags. Its errors give the file, the line,
// and the likely spelling of a name that it does not know.
package strictyaml

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drydock-ops/drydock/api"
)

// Node is one value in a file, together with its position for error messages.
type Node struct {
	file origin
	path string
	line int
	yaml *yaml.Node
}

// origin is what the values of one file have in common.
type origin struct {
	name       string
	readByHelm bool
}

// errorPrefix matches how an error of the YAML library or of Budget begins, and captures its line number.
var errorPrefix = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)

// Parse reads a file of one document.
func Parse(file string, text []byte) (Node, error) {
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		// JSON may be indented with tabs and may escape slashes. YAML allows neither.
		text = jsonAsYAML(text)
	}
	budget := Budget{Limit: maxExpanded}
	root, err := budget.Parse(text)
	if root != nil {
		err = checkKeys(root)
	}
	if err != nil {
		prefix := errorPrefix.FindStringSubmatch(err.Error())
		return Node{}, api.BadInput("%s: %s", strings.TrimSuffix(file+":"+prefix[1], ":"), strings.TrimPrefix(err.Error(), prefix[0]))
	}
	if root == nil {
		return Node{}, api.BadInput("%s is empty", file)
	}
	return Node{file: origin{name: file}, line: root.Line, yaml: root}, nil
}

var jsonEscape = regexp.MustCompile(`\\.|\t`)

func jsonAsYAML(text []byte) []byte {
	return jsonEscape.ReplaceAllFunc(text, func(match []byte) []byte {
		switch string(match) {
		case `\/`:
			return []byte("/")
		case "\t":
			return []byte(" ")
		}
		return match
	})
}

// Path returns the keys that lead from the top of the file to the value, as in targets.demo.registry.
func (n Node) Path() string { return n.path }

// Errorf makes a BadInput error that says where the value is.
func (n Node) Errorf(format string, args ...any) error {
	where := fmt.Sprintf("%s:%d", n.file.name, n.line)
	if n.path != "" {
		where += ": " + n.path
	}
	return api.BadInput("%s: %s", where, fmt.Sprintf(format, args...))
}

// Field is one entry of a mapping.
type Field struct {
	Name  string
	Value Node
}

func (n Node) resolved() *yaml.Node {
	if n.yaml.Kind == yaml.AliasNode {
		return n.yaml.Alias
	}
	return n.yaml
}

func (n Node) null() bool { return n.resolved().Tag == "!!null" }

// Fields returns a mapping's entries in order. If known is not empty, any other key is an error.
func (n Node) Fields(known ...string) ([]Field, error) {
	mapping := n.resolved()
	if n.null() {
		return nil, nil
	}
	if mapping.Kind != yaml.MappingNode {
		return nil, n.Errorf("expected a mapping, such as name: value")
	}
	var fields, merged []Field
	for pair := range slices.Chunk(mapping.Content, 2) {
		name := pair[0].Value
		if pair[0].Tag == "!!merge" {
			more, err := n.merge(pair[1], known)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
			continue
		}
		if len(known) > 0 && !slices.Contains(known, name) {
			return nil, Node{file: n.file, path: n.path, line: pair[0].Line}.Errorf("unknown field %q%s", name, Suggest(name, known))
		}
		fields = append(fields, Field{name, Node{n.file, strings.TrimPrefix(n.path+"."+name, "."), pair[0].Line, pair[1]}})
	}
	for _, field := range merged {
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == field.Name }) {
			fields = append(fields, field)
		}
	}
	return fields, nil
}

func (n Node) merge(source *yaml.Node, known []string) (fields []Field, err error) {
	sources := []*yaml.Node{source}
	if source.Kind == yaml.SequenceNode {
		sources = source.Content
	}
	for _, source := range sources {
		more, err := Node{n.file, n.path, source.Line, source}.Fields(known...)
		if err != nil {
			return nil, err
		}
		fields = append(fields, more...)
	}
	return fields, nil
}
