// Command reference writes the pages of docs/reference into a directory. It takes them from the program's commands, the
// configuration's schema, package api and the metrics, so that they cannot go stale. Run it from the module's root, as
// "make reference" does.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const index = `# Reference

These pages are generated from the code. To find out how to do something, start with [the guide](../README.md).

- [Commands](commands.md): every command of ` + "`drydock`" + `, with its flags.
- [Configuration](configuration.md): every setting of the worker's configuration file.
- [API](api.md): the workflows, signals and queries, and the JSON of requests and results.
- [Metrics](metrics.md): what the worker and the gate export to Prometheus.
- The Helm chart's values are described in [values.yaml](../../deploy/chart/values.yaml).
`

var pages = map[string]func(*page, *source) error{
	"README.md":        func(p *page, _ *source) error { p.WriteString(index); return nil },
	"commands.md":      writeCommands,
	"configuration.md": writeConfiguration,
	"api.md":           writeAPI,
	"metrics.md":       writeMetrics,
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: reference DIRECTORY")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	code := newSource()
	var failures []error
	for name, fill := range pages {
		var p page
		p.paragraph(`<!-- "make reference" writes this page from the code. Do not edit it. -->`)
		if err := fill(&p, code); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.TrimSpace(p.String())+"\n"), 0o644); err != nil {
			return err
		}
	}
	return errors.Join(failures...)
}
