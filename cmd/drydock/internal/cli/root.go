// Package cli holds the commands. Each file registers its own in its init.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
)

var commands []func(*session) *cobra.Command

// register adds a top-level command.
func register(command func(*session) *cobra.Command) { commands = append(commands, command) }

// exitStatus ends the program with this status and no message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs one command line and returns its exit status.
func Main(args []string, in io.Reader, out, errOut io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks the command to wind down. A second has its usual effect.
	context.AfterFunc(ctx, stop)

	s := newSession(in, out, errOut)
	defer s.close()
	root := s.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	switch {
	case !s.running:
		err = api.BadInput("%v\nRun \"%s --help\" for usage.", err, command.CommandPath())
	case ctx.Err() != nil && api.CauseOf(err) == "":
		err = api.Errorf(api.CauseCanceled, "interrupted")
	}
	return s.fail(api.AsError(err))
}

func (s *session) root() *cobra.Command {
	root := group("drydock", "Destructive maintenance on Kubernetes, made safe")
	root.Long = root.Short + ".\n\nExit status: 0 done, 1 failed, 2 bad input, 3 refused with nothing changed, 4 needs attention, 5 canceled."
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, version()
	root.SetIn(s.in)
	root.SetOut(s.rawOut)
	root.SetErr(s.rawErr)

	flags := root.PersistentFlags()
	flags.VarP(&s.format, "output", "o", "text, or json for one object on standard output")
	flags.StringVar(&s.address, "address", "", "Temporal's host:port (default $TEMPORAL_ADDRESS, or localhost:7233)")
	flags.StringVar(&s.namespace, "temporal-namespace", "", "Temporal's namespace (default $TEMPORAL_NAMESPACE, or default)")
	flags.StringVar(&s.taskQueue, "task-queue", cmp.Or(os.Getenv("DRYDOCK_TASK_QUEUE"), api.DefaultTaskQueue), "where the workers listen; also $DRYDOCK_TASK_QUEUE")
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "for commands that reach Kubernetes themselves (default $KUBECONFIG)")
	flags.StringVar(&s.context, "context", "", "the kubeconfig's context")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))

	for _, command := range commands {
		root.AddCommand(command(s))
	}
	root.AddCommand(executorCommand())
	s.markRunning(root)
	return root
}

// markRunning tells the errors of a command's work from those of its arguments, which cobra reports alike.
func (s *session) markRunning(command *cobra.Command) {
	if run := command.RunE; run != nil && !command.HasSubCommands() {
		command.RunE = func(command *cobra.Command, args []string) error {
			s.running = true
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		s.markRunning(child)
	}
}

// group is a command that only holds others. Unlike cobra's own, it fails on a misspelt one.
func group(name, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return command.Help()
			}
			if near := command.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
			}
			return fmt.Errorf("unknown command %q", args[0])
		},
	}
	command.AddCommand(children...)
	return command
}

// arguments checks that a command got exactly the arguments of these names.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s is missing", names[len(args)])
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
