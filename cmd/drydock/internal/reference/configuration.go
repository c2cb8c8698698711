package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/strictyaml"
	"github.com/drydock-ops/drydock/worker"
)

const configurationIntroduction = `These are the settings of the worker's configuration file, which [the guide](../configuration.md) introduces.
An editor can check a file against [the schema](../../deploy/worker.schema.json), and so can ` + "`drydock config check`" + `.
A duration is written like ` + "`90s`, `12h` or `7d`" + `. In a setting's name, ` + "`[]`" + ` stands for each item of a list, and
` + "`NAME`" + ` for a key that you choose.`

func writeConfiguration(p *page, code *source) error {
	p.heading(1, "Configuration")
	p.paragraph(configurationIntroduction)
	c := configuration{page: p, code: code}
	c.section("Top level", "", worker.Schema())
	return c.err
}

type configuration struct {
	page *page
	code *source
	err  error
}

// section writes one table. The settings of each kind of target, which no struct's field declares, get their own.
func (c *configuration) section(title, prefix string, schema *strictyaml.Schema) {
	var rows [][]string
	var below []string
	for _, name := range namesOf(schema) {
		if property := schema.Properties[name]; property.Field.Name == "" {
			below = append(below, name)
		} else {
			rows = append(rows, c.rows(name, property)...)
		}
	}
	c.page.heading(2, title)
	if prefix != "" {
		c.page.paragraph("These settings stand below " + literal(strings.TrimSuffix(prefix, ".")) + ".")
	}
	c.page.table([]string{"Setting", "Type", "Meaning"}, rows)
	for _, name := range below {
		path, inner := inside(prefix+name, schema.Properties[name])
		c.section(name, path+".", inner)
	}
}

// rows describes a setting and everything below it.
func (c *configuration) rows(path string, schema *strictyaml.Schema) [][]string {
	rows := [][]string{{literal(path), typeOf(schema), escape(c.comment(path, schema.Field))}}
	path, inner := inside(path, schema)
	for _, name := range namesOf(inner) {
		rows = append(rows, c.rows(path+"."+name, inner.Properties[name])...)
	}
	return rows
}

func (c *configuration) comment(path string, declared strictyaml.GoField) string {
	p, err := c.code.load(strings.TrimPrefix(declared.Struct.PkgPath(), module))
	if err != nil {
		c.err = errors.Join(c.err, err)
		return ""
	}
	for _, f := range p.fields(declared.Struct.Name()) {
		if f.goName == declared.Name && f.comment != "" {
			return f.comment
		}
	}
	c.err = errors.Join(c.err, fmt.Errorf("%s is not described; give %s.%s a comment", path, declared.Struct, declared.Name))
	return ""
}

// inside descends into the items of a list, or the values of a map.
func inside(path string, schema *strictyaml.Schema) (string, *strictyaml.Schema) {
	switch {
	case schema.Items != nil:
		return inside(path+"[]", schema.Items)
	case schema.Values != nil:
		return inside(path+".NAME", schema.Values)
	}
	return path, schema
}

// namesOf returns an object's properties in the order in which their struct declares them.
func namesOf(schema *strictyaml.Schema) []string {
	return slices.SortedFunc(maps.Keys(schema.Properties), func(a, b string) int {
		return cmp.Or(slices.Compare(schema.Properties[a].Field.Index, schema.Properties[b].Field.Index), cmp.Compare(a, b))
	})
}

func typeOf(schema *strictyaml.Schema) string {
	switch {
	case schema.Items != nil:
		return "list of " + typeOf(schema.Items)
	case schema.Values != nil:
		return "map of " + typeOf(schema.Values)
	case schema.Pattern != "":
		return "duration"
	}
	return cmp.Or(schema.Type, "value")
}
