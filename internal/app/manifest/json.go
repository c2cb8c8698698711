package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// json reads what a YAML parser would not: several values in a row, and escaped surrogate pairs.
func (p *parser) json(text []byte, line int) error {
	s := &jsonStream{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: line}
	s.UseNumber()
	for len(bytes.TrimSpace(text[s.InputOffset():])) > 0 {
		s.held = 0
		node, err := s.value("", 0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return p.located(s.at(), err)
		}
		if err := p.objects(node, list{}); err != nil {
			return err
		}
	}
	return nil
}

type jsonStream struct {
	*json.Decoder
	text    []byte
	line    int
	counted int64
	// held is the number of nodes in memory.
	held int
}

// at is the line that the decoder has reached.
func (s *jsonStream) at() int {
	s.line += bytes.Count(s.text[s.counted:s.InputOffset()], []byte("\n"))
	s.counted = s.InputOffset()
	return s.line
}

// value turns the next value into a node. It keeps only what a reference or a list is made of.
func (s *jsonStream) value(key string, depth int) (*yaml.Node, error) {
	const deepest = 1000
	token, err := s.Token()
	if err != nil {
		return nil, err
	}
	s.held++
	if s.held > maxValues {
		return nil, errTooManyValues
	}
	node, held := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: s.at()}, s.held
	switch token := token.(type) {
	case nil:
		node.Tag = "!!null"
	case string:
		node.Value = token
	case json.Number:
		node.Value = token.String()
	case json.Delim:
		if depth == deepest {
			return nil, errors.New("the JSON is nested too deeply")
		}
		if node.Kind, node.Tag = yaml.SequenceNode, "!!seq"; token == '{' {
			node.Kind, node.Tag = yaml.MappingNode, "!!map"
		}
		if err := s.children(node, depth+1); err != nil {
			return nil, err
		}
		if !slices.Contains([]string{"", "items", "metadata", "labels", "annotations"}, key) {
			node.Content, s.held = nil, held
		}
	}
	return node, nil
}

func (s *jsonStream) children(parent *yaml.Node, depth int) error {
	for s.More() {
		var key string
		if parent.Kind == yaml.MappingNode && len(parent.Content)%2 == 1 {
			key = parent.Content[len(parent.Content)-1].Value
		}
		child, err := s.value(key, depth)
		if err != nil {
			return err
		}
		parent.Content = append(parent.Content, child)
	}
	_, err := s.Token()
	return err
}
