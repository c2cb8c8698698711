package cli

import (
	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/worker"
)

func init() { register(workerCommand) }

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
