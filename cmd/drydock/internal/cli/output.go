package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/drydock-ops/drydock/api"
)

type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = format(value)
	return nil
}

// emit prints a command's result: value as JSON with "-o json", and otherwise whatever the text function writes.
func emit[Value any](s *session, value Value, text func(io.Writer)) error {
	s.printed = true
	if s.format != "json" {
		text(s.out)
		return nil
	}
	encoder := json.NewEncoder(s.rawOut)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// fail prints an error and returns its exit status. With "-o json" it also prints the error as a JSON object, unless
// the command has already printed one.
func (s *session) fail(err *api.Error) int {
	if !s.printed {
		_ = emit(s, api.Status{Outcome: err.Cause.Outcome(), Cause: err.Cause, Message: err.Message}, func(io.Writer) {})
	}
	fmt.Fprintf(s.errOut, "drydock: %s\n", err.Message)
	return err.Cause.ExitStatus()
}

// confirm asks the user whether to carry out the plan that the caller has just printed. It returns nil for yes. The
// question names the cluster, unless the command acts only on this machine.
func (s *session) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	if !isTerminal(s.in) {
		return api.Refused("nothing was changed: this command needs confirmation, and standard input is not a terminal; " +
			"pass --yes to confirm")
	}
	question = s.withForecast(question)
	if cluster := s.nameCluster(ctx); cluster != "" {
		question = "Cluster " + cluster + ": " + question
	}
	fmt.Fprintf(s.errOut, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.in).ReadString('\n') // a read error counts as "no"
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(s.errOut)
	}
	return api.Refused("nothing was changed, because the plan was not confirmed")
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printable replaces control characters, so that a name read from a registry or a cluster cannot send escape sequences
// to the user's terminal.
type printable struct{ io.Writer }

func (p printable) Write(text []byte) (int, error) {
	_, err := p.Writer.Write(bytes.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text))
	return len(text), err
}

// table writes aligned columns under a header.
func table(w io.Writer, header []string, rows [][]string) {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	oneLine := strings.NewReplacer("\t", " ", "\n", " ")
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = oneLine.Replace(cell)
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush() // if the output is closed, there is nowhere to report the error
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func moment(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

func showWarnings(w io.Writer, warnings []api.Warning) {
	for _, warning := range warnings {
		fmt.Fprintf(w, "warning: %s: %s\n", warning.Path, warning.Message)
	}
}
