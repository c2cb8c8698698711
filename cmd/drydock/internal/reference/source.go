package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const module = "github.com/drydock-ops/drydock/"

// source reads the module's Go files, because a running program does not have their comments.
type source struct{ packages map[string]*goPackage }

func newSource() *source { return &source{packages: map[string]*goPackage{}} }

type goPackage struct {
	files []*ast.File
	types map[string]*ast.TypeSpec
}

// load parses the package in a directory of the module, without its tests.
func (s *source) load(dir string) (*goPackage, error) {
	if p := s.packages[dir]; p != nil {
		return p, nil
	}
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	p := &goPackage{types: map[string]*ast.TypeSpec{}}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		p.files = append(p.files, file)
	}
	for _, group := range p.groups(token.TYPE) {
		for _, spec := range group.Specs {
			if t, ok := spec.(*ast.TypeSpec); ok {
				if t.Doc == nil {
					t.Doc = group.Doc
				}
				p.types[t.Name.Name] = t
			}
		}
	}
	s.packages[dir] = p
	return p, nil
}

// groups returns the package's top-level declarations of one kind, such as token.CONST.
func (p *goPackage) groups(kind token.Token) (groups []*ast.GenDecl) {
	for _, file := range p.files {
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == kind {
				groups = append(groups, group)
			}
		}
	}
	return groups
}

// field is a field of a struct, as JSON shows it.
type field struct {
	goName, name string
	kind         ast.Expr
	// comment calls the struct's fields by their names in JSON.
	comment string
}

// fields returns the JSON fields of a struct type, with those of the structs that it embeds.
func (p *goPackage) fields(typeName string) (fields []field) {
	spec := p.types[typeName]
	if spec == nil {
		return nil
	}
	definition, ok := spec.Type.(*ast.StructType)
	if !ok {
		return nil
	}
	var shared, describedWith string
	for _, f := range definition.Fields.List {
		name := jsonName(f)
		if embedded, ok := f.Type.(*ast.Ident); ok && name == "" && len(f.Names) == 0 {
			fields = append(fields, p.fields(embedded.Name)...)
		}
		if name == "" || name == "-" || len(f.Names) == 0 {
			continue
		}
		// One comment often describes several fields that follow it.
		comment := f.Doc.Text() + f.Comment.Text()
		if comment != "" {
			shared, describedWith = comment, name
		} else if slices.Contains(word.FindAllString(shared, -1), f.Names[0].Name) {
			comment = "See " + literal(describedWith) + "."
		}
		fields = append(fields, field{goName: f.Names[0].Name, name: name, kind: f.Type, comment: comment})
	}
	for i := range fields {
		fields[i].comment = withJSONNames(fields[i].comment, fields)
	}
	return fields
}

func jsonName(f *ast.Field) string {
	if f.Tag == nil {
		return ""
	}
	tag, _ := stringOf(f.Tag)
	name, _, _ := strings.Cut(reflect.StructTag(tag).Get("json"), ",")
	return name
}

// word matches a Go name that stands by itself or is qualified, such as DryRun or api.Status.
var word = regexp.MustCompile(`[\w.]*\w`)

// withJSONNames rewrites "DryRun changes nothing" as "`dryRun` changes nothing".
func withJSONNames(comment string, fields []field) string {
	return word.ReplaceAllStringFunc(comment, func(w string) string {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.goName == w }); i >= 0 {
			return literal(fields[i].name)
		}
		return w
	})
}

// stringOf returns the value of a string literal, or of a sum of them.
func stringOf(expression ast.Expr) (string, bool) {
	switch e := expression.(type) {
	case *ast.BasicLit:
		value, err := strconv.Unquote(e.Value)
		return value, err == nil
	case *ast.BinaryExpr:
		left, leftOK := stringOf(e.X)
		right, rightOK := stringOf(e.Y)
		return left + right, leftOK && rightOK
	}
	return "", false
}
