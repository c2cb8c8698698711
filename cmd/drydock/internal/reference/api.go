package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

const apiIntroduction = `These are the names and the JSON that Temporal's clients use; [the guide](../temporal.md) has examples. The Go package ` +
	"`api`" + ` declares them.

An operation is a workflow that takes one request. Its result is one JSON object, with the fields of [Status](#status) and those of the
operation's own report. The commands print the same object with ` + "`-o json`" + `. A duration is a string such as ` + "`90s`, `12h` or `7d`" + `,
and a time is a string in the form of RFC 3339.`

func writeAPI(p *page, code *source) error {
	declared, err := code.load("api")
	if err != nil {
		return err
	}
	a := &apiPage{page: p, goPackage: declared, constants: constantsOf(declared)}
	p.heading(1, "API")
	p.paragraph(apiIntroduction)
	a.workflows()
	a.names("Signals", "Signal")
	a.names("Queries", "Query")
	a.names("Memo fields", "Memo")
	a.names("Search attributes", "Attribute")

	p.heading(2, "Types")
	a.refer("Status")
	a.refer("Error")
	// Describing a type may refer to further ones, which join the end of the list.
	for i := 0; i < len(a.referred); i++ {
		a.describe(a.referred[i])
	}
	return nil
}

type apiPage struct {
	*page
	*goPackage
	constants []constant
	// referred are the types that the page links to, and so must describe.
	referred []string
}

type constant struct{ goName, typeName, value, comment string }

// constantsOf returns a package's exported string constants. One without a comment gets that of its group, unless the
// group is the values of a type, which the type's own comment introduces.
func constantsOf(p *goPackage) (constants []constant) {
	for _, group := range p.groups(token.CONST) {
		for _, spec := range group.Specs {
			declared, ok := spec.(*ast.ValueSpec)
			if !ok || len(declared.Values) != 1 || !declared.Names[0].IsExported() {
				continue
			}
			c := constant{goName: declared.Names[0].Name, comment: declared.Doc.Text() + declared.Comment.Text()}
			if declared.Type != nil {
				c.typeName = types.ExprString(declared.Type)
			} else if c.comment == "" {
				c.comment = group.Doc.Text()
			}
			if c.value, ok = stringOf(declared.Values[0]); ok {
				constants = append(constants, c)
			}
		}
	}
	return constants
}

// workflows lists the operations, whose requests name them in a Workflow method, and then the other workflows.
func (a *apiPage) workflows() {
	requests := a.requests()
	var operations, others [][]string
	for _, c := range a.constants {
		if request := requests[c.goName]; request != "" {
			comment := strings.Replace(a.types[request].Doc.Text(), request, "The request", 1)
			operations = append(operations, []string{literal(c.value), a.refer(request), a.prose(withJSONNames(comment, a.fields(request)))})
		} else if strings.HasPrefix(c.goName, "Workflow") {
			others = append(others, []string{literal(c.value), a.prose(c.comment)})
		}
	}
	a.heading(2, "Operations")
	a.table([]string{"Workflow", "Request", "Meaning"}, operations)
	a.heading(2, "Other workflows")
	a.table([]string{"Workflow", "Meaning"}, others)
}

// requests returns the type of each operation's request, by the Go name of the workflow's constant.
func (a *apiPage) requests() map[string]string {
	requests := map[string]string{}
	for _, file := range a.files {
		for _, declaration := range file.Decls {
			method, ok := declaration.(*ast.FuncDecl)
			if !ok || method.Recv == nil || method.Name.Name != "Workflow" {
				continue
			}
			if result, ok := method.Body.List[0].(*ast.ReturnStmt); ok {
				requests[types.ExprString(result.Results[0])] = types.ExprString(method.Recv.List[0].Type)
			}
		}
	}
	return requests
}

func (a *apiPage) names(title, prefix string) {
	a.heading(2, title)
	a.values("Name", func(c constant) bool { return strings.HasPrefix(c.goName, prefix) })
}

func (a *apiPage) values(header string, wanted func(constant) bool) {
	var rows [][]string
	for _, c := range a.constants {
		if wanted(c) {
			rows = append(rows, []string{literal(c.value), a.prose(c.comment)})
		}
	}
	a.table([]string{header, "Meaning"}, rows)
}

func (a *apiPage) describe(name string) {
	fields := a.fields(name)
	a.heading(3, name)
	comment := strings.TrimPrefix(a.types[name].Doc.Text(), name)
	a.paragraph(name + a.prose(withJSONNames(comment, fields)))
	var rows [][]string
	for _, f := range fields {
		rows = append(rows, []string{literal(f.name), a.typeOf(f.kind), a.prose(f.comment)})
	}
	a.table([]string{"Field", "Type", "Meaning"}, rows)
	a.values("Value", func(c constant) bool { return c.typeName == name })
}

func (a *apiPage) refer(name string) string {
	if !slices.Contains(a.referred, name) {
		a.referred = append(a.referred, name)
	}
	return link(name, name)
}

// prose turns a Go comment into Markdown, with values in place of constants' names, and with links to types.
func (a *apiPage) prose(comment string) string {
	return word.ReplaceAllStringFunc(escape(comment), func(w string) string {
		if i := slices.IndexFunc(a.constants, func(c constant) bool { return c.goName == w }); i >= 0 {
			return literal(a.constants[i].value)
		}
		if ast.IsExported(w) && len(a.fields(w)) > 0 {
			return a.refer(w)
		}
		return w
	})
}

var jsonTypes = map[string]string{
	"string": "string", "bool": "boolean", "float64": "number", "int": "integer", "int32": "integer", "int64": "integer",
	"uint32": "integer", "uint64": "integer", "Duration": "duration", "time.Time": "time", "json.RawMessage": "JSON", "[]byte": "base64",
}

func (a *apiPage) typeOf(expression ast.Expr) string {
	name := types.ExprString(expression)
	if plain, ok := jsonTypes[name]; ok {
		return plain
	}
	switch e := expression.(type) {
	case *ast.StarExpr:
		return a.typeOf(e.X)
	case *ast.ArrayType:
		return "list of " + a.typeOf(e.Elt)
	case *ast.MapType:
		return "map of " + a.typeOf(e.Value)
	case *ast.IndexExpr:
		return a.typeOf(e.X) + " of " + a.typeOf(e.Index)
	}
	if a.types[name] == nil {
		return name
	}
	return a.refer(name)
}
