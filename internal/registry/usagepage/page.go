// Package usagepage shows a usage report as one HTML page, which has no script and loads nothing.
package usagepage

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/growth"
)

//go:embed page.html
var source string

// page is what the template shows. It has no paths or warnings, because it is meant to be passed on.
type page struct {
	api.RegistryUsageReport
	Target   string
	Measured time.Time
	Outlook  []string
	Treemap  []group
	Tables   []table
}

type table struct {
	Title, Column string
	Rows          []api.RepositorySpace
	Omitted       int64
}

// Write writes the page of an operation that succeeded.
func Write(w io.Writer, result api.Result[api.RegistryUsageReport]) error {
	r := result.Report
	p := page{RegistryUsageReport: r, Target: result.Target, Measured: result.FinishedAt.UTC(), Treemap: treemap(r)}
	if r.Growth != nil {
		p.Outlook, r.Prefixes, r.Repositories = growth.Sentences(r), growth.ByChange(r.Prefixes), growth.ByChange(r.Repositories)
	}
	p.Tables = []table{
		{"Prefixes", "Prefix", r.Prefixes, r.PrefixesOmitted}, {"Repositories", "Repository", r.Repositories, r.RepositoriesOmitted},
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"size": growth.Size, "change": growth.Change, "rate": growth.Rate, "count": humanize.Comma, "trend": trend, "date": date,
	}).Parse(source)
	if err == nil {
		err = t.Execute(w, p)
	}
	if err != nil {
		return fmt.Errorf("writing the page: %w", err)
	}
	return nil
}

// trend returns the class that colors a row by its growth.
func trend(row api.RepositorySpace) string {
	switch grown := row.GrowthBytes; {
	case grown == nil || *grown == 0:
		return "steady"
	case *grown < 0:
		return "shrank"
	case *grown*4 >= row.Bytes()-*grown:
		return "surged"
	}
	return "grew"
}

func date(t time.Time) string {
	if t.IsZero() {
		return "–"
	}
	return t.UTC().Format(time.DateOnly)
}
