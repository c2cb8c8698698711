package strictyaml

import (
	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/drydock-ops/drydock/api"
)

const (
	// maxExpanded bounds a document in which each alias is replaced by what it stands for.
	maxExpanded = 16 << 20
	// valueOverhead is what each value counts besides its text, so that empty ones are not free.
	valueOverhead = 8
	// maxKeys bounds one mapping: merging keys, and the library's own decoder, take quadratic time.
	maxKeys = 10_000
	// measuring stands for the size of an anchor whose content is still being measured.
	measuring = -1
)

// sizes measures a document without expanding its aliases, and refuses one that could not be decoded quickly.
type sizes struct {
	file    string
	anchors map[*yaml.Node]int
}

func (s sizes) of(n *yaml.Node) (int, error) {
	if n.Kind == yaml.AliasNode && s.anchors[n.Alias] == measuring {
		return 0, api.BadInput("%s:%d: the anchor &%s contains itself", s.file, n.Line, n.Value)
	} else if n.Kind == yaml.AliasNode {
		return s.anchors[n.Alias], nil
	}
	if err := s.checkKeys(n); err != nil {
		return 0, err
	}
	if n.Anchor != "" {
		s.anchors[n] = measuring
	}
	total := valueOverhead + len(n.Value)
	for _, child := range n.Content {
		size, err := s.of(child)
		if err != nil {
			return 0, err
		}
		if total += size; total > maxExpanded {
			return 0, api.BadInput("%s:%d: with its aliases written out, the file is larger than the limit of %s",
				s.file, child.Line, humanize.IBytes(maxExpanded))
		}
	}
	if n.Anchor != "" {
		s.anchors[n] = total
	}
	return total, nil
}

func (s sizes) checkKeys(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	if count := len(n.Content) / 2; count > maxKeys {
		return api.BadInput("%s:%d: this mapping has %d keys, and the limit is %d", s.file, n.Line, count, maxKeys)
	}
	lines := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if line, ok := lines[key.Value]; ok {
			return api.BadInput("%s:%d: mapping key %q already defined at line %d", s.file, key.Line, key.Value, line)
		}
		lines[key.Value] = key.Line
	}
	return nil
}
