package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/textfile"
)

var (
	// A marker at the start of a line divides documents, even inside a text block.
	marker    = regexp.MustCompile(`(?m)^---(\s|$)`)
	directive = regexp.MustCompile(`(?m)^%YAML .*`)
	preamble  = regexp.MustCompile(`^(---)?(\s|#.*)*`)
)

// Parse returns the references in documents of YAML or JSON. An error has the name and a line.
func Parse(name string, text []byte) ([]api.AppRef, error) {
	p, start := &parser{name: name}, 0
	for _, next := range append(marker.FindAllIndex(text, -1), []int{len(text)}) {
		document := text[start:next[0]]
		if bytes.Contains(document, []byte("%YAML")) {
			document = directive.ReplaceAll(document, nil)
		}
		if err := p.document(document); err != nil {
			return nil, err
		}
		start, p.above = next[0], p.above+bytes.Count(document, newline)
	}
	return p.refs, nil
}

var newline = []byte("\n")

type parser struct {
	name string
	// above is the number of lines before the document.
	above int
	refs  []api.AppRef
}

func (p *parser) document(text []byte) error {
	start, before := len(preamble.Find(text)), len(p.refs)
	if start == len(text) || (text[start] != '{' && text[start] != '[') {
		return p.yaml(text)
	}
	asJSON := p.json(text[start:], 1+bytes.Count(text[:start], newline))
	if asJSON == nil {
		return nil
	}
	// YAML's flow style begins as JSON does, but seldom with a quoted key.
	p.refs = p.refs[:before]
	asYAML := p.yaml(text)
	if asYAML != nil && bytes.HasPrefix(bytes.TrimLeft(text[start:], "{[ \t\n"), []byte(`"`)) {
		return asJSON
	}
	return asYAML
}

func (p *parser) yaml(text []byte) error {
	nodes, err := decode(text)
	if err == nil {
		return p.objects(nodes, api.AppRef{})
	}
	// The library names the line where the enclosing block began, or the one before. The fault is in the
	// first line that is enough to provoke it.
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

// objects reads each node. The items of a typed list, such as a PodList, take their type from it.
func (p *parser) objects(nodes []*yaml.Node, list api.AppRef) error {
	for _, node := range nodes {
		var err error
		switch {
		case node.Tag == "!!null", node.Kind == yaml.MappingNode && len(node.Content) == 0:
		case node.Kind == yaml.SequenceNode:
			err = p.objects(node.Content, list)
		case node.Kind == yaml.MappingNode:
			err = p.object(node, list)
		default:
			err = p.located(node.Line, errors.New("this is not a Kubernetes object, which has an apiVersion, a kind and metadata"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) object(node *yaml.Node, list api.AppRef) error {
	var head struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string `yaml:"kind"`
		Metadata   struct {
			Name      string `yaml:"name"`
			Namespace string `yaml:"namespace"`
		} `yaml:"metadata"`
		Items yaml.Node `yaml:"items"`
	}
	// This also rejects a repeated key, which is how two documents look without --- between them.
	if err := essentials(node, "apiVersion", "kind", "metadata", "items").Decode(&head); err != nil {
		return p.located(node.Line, err)
	}
	ref := api.AppRef{
		APIVersion: cmp.Or(head.APIVersion, list.APIVersion), Kind: cmp.Or(head.Kind, list.Kind),
		Namespace: head.Metadata.Namespace, Name: head.Metadata.Name,
	}
	if item, isList := strings.CutSuffix(ref.Kind, "List"); isList && (item == "" || ref.Name == "") {
		if head.Items.IsZero() {
			return nil
		}
		if item == "" {
			ref.APIVersion = ""
		}
		return p.objects([]*yaml.Node{&head.Items}, api.AppRef{APIVersion: ref.APIVersion, Kind: item})
	}
	if ref.Kind == "Kustomization" && ref.Group() == "kustomize.config.k8s.io" {
		return p.located(node.Line, errors.New(`this is a kustomization; pipe "kubectl kustomize" into -f -`))
	}
	if err := ref.Validate(); err != nil {
		return p.located(node.Line, err)
	}
	p.refs = append(p.refs, ref)
	return nil
}

// essentials returns a mapping with only these keys. Charts often repeat others, or one of these with
// the same value, and Helm and kubectl accept that.
func essentials(mapping *yaml.Node, keys ...string) *yaml.Node {
	if mapping.Kind != yaml.MappingNode {
		return mapping
	}
	reduced, seen := *mapping, map[[2]string]bool{}
	reduced.Content = nil
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		said := [2]string{key.Value, value.Value}
		if (key.Tag != "!!merge" && !slices.Contains(keys, key.Value)) || (value.Kind == yaml.ScalarNode && seen[said]) {
			continue
		}
		if seen[said] = true; key.Value == "metadata" {
			value = essentials(value, "name", "namespace")
		}
		reduced.Content = append(reduced.Content, key, value)
	}
	return &reduced
}

var yamlLine = regexp.MustCompile(`(?s)^yaml: (?:unmarshal errors:\s+)?(?:line (\d+): )?([^\n]*)`)

// located uses the line that the YAML library names, if it names one.
func (p *parser) located(line int, err error) error {
	message := err.Error()
	if match := yamlLine.FindStringSubmatch(message); match != nil {
		if named, err := strconv.Atoi(match[1]); err == nil {
			line = named
		}
		message, _, _ = strings.Cut(match[2], " into struct {")
	}
	return api.BadInput("%s:%d: %s", p.name, p.above+line, message)
}
