package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/usagepage"
)

// pagePeriod is how far back a page looks for growth without --since.
const pagePeriod = api.Duration(30 * 24 * time.Hour)

// pageFormat is the global -o with one more value.
type pageFormat struct {
	*format
	html bool
}

func (f *pageFormat) Set(value string) error {
	f.html = value == "html"
	if f.html {
		value = "text"
	}
	if f.format.Set(value) != nil {
		return errors.New("use text, json or html")
	}
	return nil
}

// addPageFormat hides the global -o in one command, so that the others go on refusing html before they do anything.
func addPageFormat(s *session, command *cobra.Command) *pageFormat {
	output := &pageFormat{format: &s.format}
	command.Flags().VarP(output, "output", "o", "output format: text, json, or html for one page with a treemap and the growth")
	formats := cobra.FixedCompletions([]string{"text", "json", "html"}, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("output", formats) // This fails only for an unknown flag.
	return output
}

// printUsagePage makes a page of the JSON that measure prints, which is the same however the store is reached.
func (s *session) printUsagePage(measure func() error) error {
	var printed bytes.Buffer
	out := s.rawOut
	s.format, s.rawOut = "json", &printed
	err := measure()
	s.format, s.rawOut = "text", out
	var result api.Result[api.RegistryUsageReport]
	isOne := json.Unmarshal(printed.Bytes(), &result) == nil && result.Operation == api.WorkflowRegistryUsage
	showStoreWarnings(s.errOut, result.Report.Warnings, result.Report.WarningsOmitted)
	switch {
	case err != nil:
		return err
	case !isOne:
		return api.BadInput(`-o html shows one registry; name it, as in "drydock registry usage NAMESPACE/NAME -o html"`)
	}
	return usagepage.Write(s.out, result)
}
