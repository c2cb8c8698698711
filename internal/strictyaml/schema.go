package strictyaml

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// Schema is the subset of JSON Schema that is needed to describe what Decode accepts.
type Schema struct {
	Dialect    string             `json:"$schema,omitempty"`
	Title      string             `json:"title,omitempty"`
	Type       string             `json:"type,omitempty"`
	Pattern    string             `json:"pattern,omitempty"`
	Items      *Schema            `json:"items,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	// Additional is false, or the schema of a map's values.
	Additional json.RawMessage `json:"additionalProperties,omitempty"`

	// Values is the schema of a map's values, and Field is what declares a property. They are for the generated reference.
	Values *Schema `json:"-"`
	Field  GoField `json:"-"`
}

// SchemaOf describes a type. Kubernetes' own types, which would take thousands of lines, are left open.
func SchemaOf(t reflect.Type) *Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return SchemaOf(t.Elem())
	case t == reflect.TypeFor[api.Duration]():
		return &Schema{Type: "string", Pattern: `^(0|([0-9.]+(d|h|m|s|ms|us|ns))+)$`}
	case opaque(t):
		return &Schema{}
	case t.Kind() == reflect.Struct && strings.HasPrefix(t.PkgPath(), "k8s.io/"):
		return &Schema{Type: "object"}
	case t.Kind() == reflect.Struct:
		schema := &Schema{Type: "object", Properties: map[string]*Schema{}, Additional: json.RawMessage("false")}
		for name, field := range fieldsOf(t) {
			schema.Properties[name] = SchemaOf(field.Type)
			schema.Properties[name].Field = field
		}
		return schema
	case t.Kind() == reflect.Map:
		return MapOf(SchemaOf(t.Elem()))
	case t.Kind() == reflect.Slice:
		return &Schema{Type: "array", Items: SchemaOf(t.Elem())}
	case t.Kind() == reflect.String:
		return &Schema{Type: "string"}
	case t.Kind() == reflect.Bool:
		return &Schema{Type: "boolean"}
	}
	return &Schema{Type: "integer"}
}

// MapOf describes an object that may have any keys, and whose values all have the given schema.
func MapOf(value *Schema) *Schema {
	encoded, _ := json.Marshal(value) // Encoding a Schema cannot fail.
	return &Schema{Type: "object", Additional: encoded, Values: value}
}
