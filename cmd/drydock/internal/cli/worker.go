package cli

import (
	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/worker"
)

func init() {
	register(workerCommand)
	register(uninstallCommand)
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
