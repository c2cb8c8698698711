package main

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

func writeMetrics(p *page, code *source) error {
	p.heading(1, "Metrics")
	p.paragraph("[The guide](../monitoring.md) says where to scrape these, and which alerts to set.")
	for _, exporter := range []struct{ title, dir string }{{"The worker", "worker"}, {"The gate", "internal/registry/gate"}} {
		declared, err := code.load(exporter.dir)
		if err != nil {
			return err
		}
		rows := metricsOf(declared)
		if len(rows) == 0 {
			return fmt.Errorf("package %s declares no metrics", exporter.dir)
		}
		p.heading(2, exporter.title)
		p.table([]string{"Metric", "Type", "Labels", "Meaning"}, rows)
	}
	return nil
}

// metricsOf reads the declarations, because a scrape leaves out the metrics that have no value yet.
func metricsOf(p *goPackage) (rows [][]string) {
	for _, file := range p.files {
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok || len(call.Args) == 0 {
				continue
			}
			if m := metricOf(call); m.name != "" {
				rows = append(rows, []string{literal(m.name), m.kind, labelsOf(call), escape(m.help)})
			}
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

type metric struct{ name, kind, help string }

// metricOf returns the metric that a call declares, or the zero value.
func metricOf(call *ast.CallExpr) (m metric) {
	if types.ExprString(call.Fun) == "prometheus.NewDesc" {
		m.kind = "gauge"
		m.name, _ = stringOf(call.Args[0])
		m.help, _ = stringOf(call.Args[1])
		return m
	}
	options, ok := call.Args[0].(*ast.CompositeLit)
	if !ok {
		return m
	}
	kind, ok := strings.CutPrefix(types.ExprString(options.Type), "prometheus.")
	if !ok {
		return m
	}
	m.kind = strings.ToLower(strings.TrimSuffix(kind, "Opts"))
	for _, element := range options.Elts {
		if option, ok := element.(*ast.KeyValueExpr); ok {
			switch types.ExprString(option.Key) {
			case "Name":
				m.name, _ = stringOf(option.Value)
			case "Help":
				m.help, _ = stringOf(option.Value)
			}
		}
	}
	return m
}

func labelsOf(call *ast.CallExpr) string {
	var labels []string
	for _, argument := range call.Args[1:] {
		if list, ok := argument.(*ast.CompositeLit); ok {
			for _, element := range list.Elts {
				label, _ := stringOf(element)
				labels = append(labels, literal(label))
			}
		}
	}
	return strings.Join(labels, ", ")
}
