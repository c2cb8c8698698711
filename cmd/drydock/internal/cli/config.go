package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/worker"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("config", "Check a worker's configuration or the chart's values", configCheckCommand(s), configSchemaCommand(s))
	})
}

func configCheckCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "check FILE", Short: "Validate a worker's configuration or the chart's values, without connecting to anything",
		Long: "Validate a worker's configuration or the chart's values, without connecting to anything.\n\n" +
			"The file's fields say which of the two it is. If they suit both, \"values\" or \"worker\" in its name decides.\n" +
			"Failing that, it is read as values if neither it nor $DRYDOCK_IMAGE names an image.",
		Example: "  drydock config check worker.yaml\n  drydock config check values.yaml",
		Args:    arguments("FILE"),
		RunE: func(command *cobra.Command, args []string) error {
			config, isValues, err := readConfigOrValues(command.Context(), args[0])
			if err != nil {
				return err
			}
			if err := config.CheckCrons(); err != nil {
				return err
			}
			checked := struct {
				targetList
				Values   bool          `json:"values,omitempty"`
				Warnings []api.Warning `json:"warnings,omitempty"`
			}{targetList{config.Targets()}, isValues, config.Warnings()}
			return emit(s, checked, func(w io.Writer) {
				showWarnings(w, checked.Warnings)
				if isValues {
					fmt.Fprintln(w, "The file is valid as values of the Helm chart.")
				} else {
					fmt.Fprintln(w, "The configuration is valid.")
				}
				for _, target := range config.Targets() {
					fmt.Fprintf(w, "  %s (%s)\n", target.Name, target.Kind)
				}
			})
		},
	}
}

func readConfigOrValues(ctx context.Context, path string) (config *worker.Config, isValues bool, err error) {
	text, err := worker.ReadConfig(path)
	if err != nil {
		return nil, false, err
	}
	isValues, err = worker.IsValues(path, text)
	switch {
	case err != nil:
	case isValues:
		config, err = configFromValues(ctx, path, text)
	default:
		config, err = worker.ParseConfig(path, text)
	}
	return config, isValues, err
}

// configFromValues returns the configuration that the chart makes of a values file.
func configFromValues(ctx context.Context, path string, text []byte) (*worker.Config, error) {
	// This comes first, because only its errors can give a line of the user's file.
	if _, err := worker.ParseValues(path, text); err != nil {
		return nil, err
	}
	values, err := helm.ParseValues(text)
	if err != nil {
		return nil, api.BadInput("%s: %v", path, err)
	}
	// The image is usually given on the command line of "drydock install" or of Helm.
	if values["image"] == nil || values["image"] == "" {
		values["image"] = "drydock"
	}
	rendered, err := helm.Render(ctx, values)
	if err != nil {
		return nil, api.BadInput("%s: %v", path, err)
	}
	return worker.ParseConfig(path+", as the chart writes it to worker.yaml", []byte(rendered))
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
