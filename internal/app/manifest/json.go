package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/drydock-ops/drydock/api"
)

// json reads what a YAML parser would not: several values in a row, and escaped surrogate pairs.
func (p *parser) json(text []byte, line int) error {
	s := &jsonStream{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: line}
	s.UseNumber()
	for len(bytes.TrimSpace(text[s.InputOffset():])) > 0 {
		node, err := s.value("", 0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return p.located(s.at(), err)
		}
		if err := p.objects([]*yaml.Node{node}, api.AppRef{}); err != nil {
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
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: s.at()}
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
		if key != "" && key != "metadata" && key != "items" {
			node.Content = nil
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
