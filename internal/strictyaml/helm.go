package strictyaml

import (
	"strings"

	helmyaml "sigs.k8s.io/yaml"
)

// ReadByHelm returns the value as one that reaches its reader through Helm. Helm does not know which values are text, so
// text that it would change, such as the tag 1.10, is then an error unless it is quoted.
func (n Node) ReadByHelm() Node {
	n.file.readByHelm = true
	return n
}

// checkText fails if Helm would pass a scalar on as other text than was written.
func (n Node) checkText() error {
	scalar := n.resolved()
	if !n.file.readByHelm || scalar.Style != 0 {
		return nil
	}
	var value any
	if err := helmyaml.Unmarshal([]byte(scalar.Value), &value); err != nil {
		return nil //nolint:nilerr // What is not a document by itself, such as "-", is no number and no boolean.
	}
	switch value.(type) {
	case bool, float64:
	default:
		return nil
	}
	written, err := helmyaml.Marshal(value)
	if err != nil {
		return n.Errorf("%v", err)
	}
	if passed := strings.TrimSpace(string(written)); passed != scalar.Value {
		return n.Errorf("Helm would change %s to %s; write it in quotes, as %q", scalar.Value, passed, scalar.Value)
	}
	return nil
}
