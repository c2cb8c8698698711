package worker

import (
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
	fields, err := root.ReadByHelm().Fields()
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
// If they do not, it holds values if its name says so, or if a worker would lack an image.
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
	if strings.Contains(filepath.Base(path), "values") {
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
	return !hasImage, err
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
