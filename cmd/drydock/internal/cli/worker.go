package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/worker"
)

func init() {
	register(workerCommand)
	register(uninstallCommand)
	register(func(s *session) *cobra.Command {
		return group("config", "Check a worker's configuration", configCheckCommand(s), configSchemaCommand(s))
	})
}

func workerCommand(s *session) *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "worker --config FILE",
		Short: "Run the Temporal worker that carries out operations on the configured targets", Args: arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := worker.LoadConfig(path)
			if err != nil {
				return err
			}
			if command.Flags().Changed("task-queue") {
				config.TaskQueue = s.taskQueue
			}
			if err := config.UseCluster(s.kubeconfig, s.context); err != nil {
				return err
			}
			options := worker.Options{Log: s.logger()}
			if options.Temporal, err = s.temporalOptions(options.Log); err != nil {
				return err
			}
			return worker.Run(command.Context(), config, options)
		},
	}
	command.Flags().StringVar(&path, "config", "", "the configuration file, YAML or JSON")
	_ = command.MarkFlagRequired("config")
	return command
}

func uninstallCommand(s *session) *cobra.Command {
	var bundled bool
	command := &cobra.Command{
		Use: "uninstall FILE DEPLOYMENT", Short: "End all operations; the Helm chart's pre-delete hook runs this",
		Hidden: true, Args: arguments("FILE", "DEPLOYMENT"),
		RunE: func(command *cobra.Command, args []string) error {
			config, err := worker.LoadConfig(args[0])
			if err != nil {
				return err
			}
			if bundled {
				s.dial = worker.BundledTemporal(config, args[1])
			}
			log := s.logger()
			c, err := s.client(command.Context())
			if err != nil {
				log.Warn().Err(err).Msg("Temporal is unreachable, so the uninstall continues without it")
			}
			return worker.Uninstall(log.WithContext(command.Context()), config, c, args[1])
		},
	}
	command.Flags().BoolVar(&bundled, "bundled-temporal", false, "reach Temporal by a port-forward to the Deployment's pod")
	return command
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
