package manifest

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// fields are the values of a mapping by key, as Helm and kubectl read them: where a key is repeated or
// merged in with <<, the later value replaces the earlier one whole.
type fields map[string]*yaml.Node

// fieldsOf returns no fields for a node that is absent or is not a mapping.
func fieldsOf(node *yaml.Node) fields {
	f := fields{}
	if node != nil {
		f.merge(node)
	}
	return f
}

func (f fields) merge(mapping *yaml.Node) {
	mapping = resolved(mapping)
	if mapping.Kind != yaml.MappingNode {
		return
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolved(pair[0]), resolved(pair[1])
		switch {
		case key.Tag != "!!merge":
			f[key.Value] = value
		case value.Kind == yaml.SequenceNode:
			// In a list of mappings to merge, it is the earlier one that wins.
			for _, merged := range slices.Backward(value.Content) {
				f.merge(merged)
			}
		default:
			f.merge(value)
		}
	}
}

// decode sets text to a field's value as it is written, so that the name 1.10 does not become 1.1.
func (f fields) decode(key string, text *string) error {
	if f[key] == nil {
		return nil
	}
	return f[key].Decode(text)
}

// texts returns the fields as labels or annotations.
func (f fields) texts() map[string]string {
	texts := make(map[string]string, len(f))
	for key, value := range f {
		texts[key] = value.Value
	}
	return texts
}

// resolved returns the node that an alias stands for, or else the node itself.
func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// repeated returns the second occurrence of a key in a mapping, or nil.
func repeated(mapping *yaml.Node, key string) *yaml.Node {
	seen := false
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value != key {
			continue
		}
		if seen {
			return pair[0]
		}
		seen = true
	}
	return nil
}
