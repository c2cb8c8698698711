package cli

import (
	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/internal/executor"
)

var executors []func() *cobra.Command

// registerExecutor adds the hidden command "drydock executor NAME VOLUME", which runs inside the pod of an operation's
// Job (see kube.ExecutorContainer). VOLUME is the mount path whose free space is reported in the operation's result.
func registerExecutor[Input any](name string, work func(volume string) executor.Work[Input]) {
	executors = append(executors, func() *cobra.Command {
		return &cobra.Command{Use: name + " VOLUME", Args: arguments("VOLUME"), RunE: func(command *cobra.Command, args []string) error {
			return executor.Run(command.Context(), executor.InPod(args[0]), work(args[0]))
		}}
	})
}

func executorCommand() *cobra.Command {
	command := group("executor", "Do an operation's work inside its Job's pod; only Drydock's own Jobs run this")
	command.Hidden = true
	for _, newCommand := range executors {
		command.AddCommand(newCommand())
	}
	return command
}
