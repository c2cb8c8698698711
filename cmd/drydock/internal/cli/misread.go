package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
)

// refuseMisreadFlags makes a command and those below it reject the flags whose misreading would remove more.
func refuseMisreadFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		if api.IsPeriod(strings.ReplaceAll(flag.Name, "-", "")) {
			flag.Value = periodFlag{flag.Value}
		}
	})
	if flags.Lookup("keep-tag") != nil {
		command.PreRunE = func(*cobra.Command, []string) error {
			rule := api.Retention{Repos: repeated(flags, "repo"), Tags: repeated(flags, "tag"), KeepTags: repeated(flags, "keep-tag")}
			return misread.Patterns("", rule)
		}
	}
	for _, child := range command.Commands() {
		refuseMisreadFlags(child)
	}
}

func repeated(flags *pflag.FlagSet, name string) []string {
	if values, ok := flags.Lookup(name).Value.(pflag.SliceValue); ok {
		return values.GetSlice()
	}
	return nil
}

// periodFlag checks a period while its unit is still known.
type periodFlag struct{ pflag.Value }

func (f periodFlag) Set(text string) error {
	if err := misread.Period(text); err != nil {
		return err
	}
	return f.Value.Set(text)
}
