package main

import (
	"fmt"
	"strings"
)

// page builds a Markdown document.
type page struct{ strings.Builder }

func (p *page) heading(level int, title string) {
	p.paragraph(strings.Repeat("#", level) + " " + title)
}

// paragraph writes nothing for an empty text.
func (p *page) paragraph(text string) {
	if text = strings.TrimSpace(text); text != "" {
		p.WriteString(text + "\n\n")
	}
}

func (p *page) block(text string) {
	p.paragraph("```text\n" + strings.TrimRight(text, "\n") + "\n```")
}

// table writes nothing if there are no rows.
func (p *page) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(p, "| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		for _, cell := range row {
			p.WriteString("| " + strings.ReplaceAll(oneLine(cell), "|", `\|`) + " ")
		}
		p.WriteString("|\n")
	}
	p.WriteString("\n")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func literal(text string) string { return "`" + text + "`" }

// link refers to a heading of the same page.
func link(text, heading string) string {
	return fmt.Sprintf("[%s](#%s)", text, strings.ToLower(strings.ReplaceAll(heading, " ", "-")))
}

// escape keeps Markdown from reading markup into plain text, such as the star of release-*.
var escape = strings.NewReplacer("*", `\*`, "<", `\<`).Replace
