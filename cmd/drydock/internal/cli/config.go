package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/worker"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("config", "Check a worker's configuration", configCheckCommand(s), configSchemaCommand(s))
	})
}

func configCheckCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "check FILE", Short: "Validate a worker's configuration file, without connecting to anything", Args: arguments("FILE"),
		RunE: func(_ *cobra.Command, args []string) error {
			config, err := worker.LoadConfig(args[0])
			if err != nil {
				return err
			}
			if err := config.CheckCrons(); err != nil {
				return err
			}
			checked := struct {
				targetList
				Warnings []api.Warning `json:"warnings,omitempty"`
			}{targetList{config.Targets()}, config.Warnings()}
			return emit(s, checked, func(w io.Writer) {
				showWarnings(w, checked.Warnings)
				fmt.Fprintln(w, "The configuration is valid.")
				for _, target := range config.Targets() {
					fmt.Fprintf(w, "  %s (%s)\n", target.Name, target.Kind)
				}
			})
		},
	}
}

func configSchemaCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of the configuration, for editors", Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			s.format = "json"
			return emit(s, worker.Schema(), nil)
		},
	}
}
