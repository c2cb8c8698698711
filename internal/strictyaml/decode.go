package strictyaml

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Decode reads the value into a type, and calls the Validate method of the result if it has one.
func Decode[T any](n Node, into *T) error {
	encoded, err := n.JSON(reflect.TypeFor[T]())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(encoded, into); err != nil {
		return n.Errorf("%v", err)
	}
	if v, ok := any(into).(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			return n.Errorf("%v", err)
		}
	}
	return nil
}

// JSON checks the value against a type, and turns it into JSON. A blank value becomes null.
func (n Node) JSON(t reflect.Type) (json.RawMessage, error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case n.null():
		return json.RawMessage("null"), nil
	case opaque(t):
	case t.Kind() == reflect.Struct:
		types := FieldTypes(t)
		return n.encodeFields(func(name string) reflect.Type { return types[name] }, slices.Sorted(maps.Keys(types))...)
	case t.Kind() == reflect.Map:
		return n.encodeFields(func(string) reflect.Type { return t.Elem() })
	case t.Kind() == reflect.Slice:
		return n.encodeList(t.Elem())
	case t.Kind() == reflect.String && n.resolved().Kind == yaml.ScalarNode:
		if err := n.checkText(); err != nil {
			return nil, err
		}
		// Take the text as it is written, so that an image tag such as 1.10 does not become the number 1.1.
		return json.Marshal(n.resolved().Value)
	}
	return n.encodeLeaf(t)
}

// opaque reports whether a type decodes its own JSON, so that its fields cannot be checked here.
func opaque(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) || t == reflect.TypeFor[[]byte]()
}

func (n Node) encodeFields(typeOf func(string) reflect.Type, known ...string) (json.RawMessage, error) {
	fields, err := n.Fields(known...)
	if err != nil {
		return nil, err
	}
	object := map[string]json.RawMessage{}
	for _, field := range fields {
		if typeOf(field.Name) == nil {
			return nil, field.Value.Errorf("this section takes no fields; write it as {}")
		}
		if object[field.Name], err = field.Value.JSON(typeOf(field.Name)); err != nil {
			return nil, err
		}
	}
	return json.Marshal(object)
}

func (n Node) encodeList(element reflect.Type) (_ json.RawMessage, err error) {
	if n.resolved().Kind != yaml.SequenceNode {
		return nil, n.Errorf("expected a list, such as [a, b]")
	}
	list := make([]json.RawMessage, len(n.resolved().Content))
	for i, item := range n.resolved().Content {
		if list[i], err = (Node{n.file, fmt.Sprintf("%s[%d]", n.path, i), item.Line, item}).JSON(element); err != nil {
			return nil, err
		}
	}
	return json.Marshal(list)
}

func (n Node) encodeLeaf(t reflect.Type) (json.RawMessage, error) {
	var value any
	if err := n.resolved().Decode(&value); err != nil {
		return nil, n.Errorf("%v", err)
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, reflect.New(t).Interface())
	}
	switch {
	case err == nil:
		return encoded, nil
	case opaque(t):
		return nil, n.Errorf("%v", err)
	case t.Kind() == reflect.Bool:
		return nil, n.Errorf("expected true or false")
	case t.Kind() == reflect.String:
		return nil, n.Errorf("expected a string, not a list or a mapping")
	}
	return nil, n.Errorf("expected a whole number")
}

// GoField is a field of a struct.
type GoField struct {
	reflect.StructField
	// Struct declares the field. It may be embedded in the struct that is being decoded.
	Struct reflect.Type
}

// fieldsOf returns a struct's fields by their JSON names, with those of embedded structs.
func fieldsOf(t reflect.Type) map[string]GoField {
	fields := map[string]GoField{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			for name, embedded := range fieldsOf(field.Type) {
				embedded.Index = slices.Concat(field.Index, embedded.Index)
				fields[name] = embedded
			}
		case name != "" && name != "-":
			fields[name] = GoField{field, t}
		}
	}
	return fields
}

// FieldTypes returns the types of a struct's fields by their JSON names, with those of embedded structs.
func FieldTypes(t reflect.Type) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for name, field := range fieldsOf(t) {
		types[name] = field.Type
	}
	return types
}

// DecodePart reads a mapping into a struct. The mapping may also have the keys in others, whose entries it returns.
func DecodePart[T any](n Node, into *T, others []string) (rest []Field, err error) {
	types := FieldTypes(reflect.TypeFor[T]())
	fields, err := n.Fields(append(slices.Sorted(maps.Keys(types)), others...)...)
	if err != nil {
		return nil, err
	}
	object := map[string]json.RawMessage{}
	for _, field := range fields {
		if types[field.Name] == nil {
			rest = append(rest, field)
		} else if object[field.Name], err = field.Value.JSON(types[field.Name]); err != nil {
			return nil, err
		}
	}
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return rest, json.Unmarshal(encoded, into)
}
