package cli

import (
	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/internal/executor"
)

var executors []func() *cobra.Command

// registerExecutor adds "drydock executor NAME VOLUME", which kube.ExecutorContainer runs. The receipt
// has the free bytes of VOLUME.
func registerExecutor[Input any](name string, work func(volume string) executor.Work[Input]) {
	executors = append(executors, func() *cobra.Command {
		return &cobra.Command{Use: name + " VOLUME", Args: arguments("VOLUME"), RunE: func(command *cobra.Command, args []string) error {
			return executor.Run(command.Context(), executor.InPod(args[0]), work(args[0]))
		}}
	})
}

func executorCommand() *cobra.Command {
	command := group("executor", "Do the work of a granted Job")
	command.Hidden = true
	for _, e := range executors {
		command.AddCommand(e())
	}
	return command
}
