package worker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/internal/strictyaml"
)

// ParseValues checks a file with the Helm chart's values: the names of all its fields, and its targets and apps as a worker
// would. Errors give the line in that file. The result holds only the targets and apps, so no worker can run with it.
func ParseValues(path string, text []byte) (*Config, error) {
	fields, err := valuesIn(path, text)
	if err != nil {
		return nil, err
	}
	c := newConfig(path)
	for _, field := range fields {
		if err := c.readValue(field); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// CheckPartialValues checks values that will be laid over others. They may leave out a setting, or remove one with null, so
// only their names and types are checked.
func CheckPartialValues(path string, text []byte) error {
	fields, err := valuesIn(path, text)
	for _, field := range fields {
		switch {
		case field.Name == "targets":
			err = cmp.Or(err, checkPartialTargets(field.Value))
		case kinds[field.Name].section:
			err = cmp.Or(err, checkTypes(field))
		}
	}
	return err
}

func checkPartialTargets(node strictyaml.Node) error {
	targets, err := node.Fields()
	for _, field := range targets {
		given, wrong := strictyaml.DecodePart(field.Value, new(target), kindNames(false))
		err = cmp.Or(err, wrong, checkTypes(given...))
	}
	return err
}

// checkTypes checks the settings of each field against the kind that the field names.
func checkTypes(fields ...strictyaml.Field) error {
	for _, field := range fields {
		if _, err := field.Value.JSON(kinds[field.Name].settings); err != nil {
			return err
		}
	}
	return nil
}

// valuesIn returns the top-level fields of a values file, once it has found that the chart knows every name.
func valuesIn(path string, text []byte) ([]strictyaml.Field, error) {
	root, err := strictyaml.Parse(path, text)
	if err != nil {
		return nil, err
	}
	chart, err := chartSchema()
	if err != nil {
		return nil, err
	}
	if err := checkNames(root, chart); err != nil {
		return nil, err
	}
	return root.ReadByHelm().Fields()
}

// readValue reads one of the chart's values, if the chart passes it to the worker as it is.
func (c *Config) readValue(field strictyaml.Field) error {
	switch {
	case field.Name == "targets":
		return c.readTargets(field.Value)
	case kinds[field.Name].section:
		// The chart leaves an empty section out.
		if settings, err := field.Value.Fields(); len(settings) == 0 {
			return err
		}
		return c.readSection(field)
	}
	return nil
}

// IsValues reports whether a file holds the Helm chart's values rather than a worker's configuration. Its fields decide.
// If they do not, its name does. Failing that, it holds values if a worker would lack an image.
func IsValues(path string, text []byte) (bool, error) {
	root, err := strictyaml.Parse(path, text)
	if err != nil {
		return false, err
	}
	chart, err := chartSchema()
	if err != nil {
		return false, err
	}
	own := Schema()
	suitsChart, suitsWorker := checkNames(root, chart) == nil, checkNames(root, own) == nil
	if suitsChart != suitsWorker {
		return suitsChart, nil
	}
	name := filepath.Base(path)
	if strings.Contains(name, "values") {
		return true, nil
	}
	fields, err := root.Fields()
	hasImage := os.Getenv("DRYDOCK_IMAGE") != ""
	for _, field := range fields {
		inChart, inWorker := chart.Properties[field.Name] != nil, own.Properties[field.Name] != nil
		if inChart != inWorker {
			return inChart, nil
		}
		hasImage = hasImage || field.Name == "image"
	}
	return !hasImage && !strings.Contains(name, "worker"), err
}

func chartSchema() (schema *strictyaml.Schema, err error) {
	text, err := fs.ReadFile(deploy.Chart(), "values.schema.json")
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the schema of the chart's values: %w", err)
	}
	return schema, nil
}

// checkNames finds a field that the schema does not name. Where the schema names no fields, it allows any.
func checkNames(node strictyaml.Node, schema *strictyaml.Schema) error {
	if len(schema.Properties) == 0 {
		return nil
	}
	fields, err := node.Fields(slices.Sorted(maps.Keys(schema.Properties))...)
	if err != nil {
		return err
	}
	for _, field := range fields {
		if err := checkNames(field.Value, schema.Properties[field.Name]); err != nil {
			return err
		}
	}
	return nil
}
