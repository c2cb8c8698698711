// Package cli implements the commands of the drydock program. Each file registers its commands in an init function.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

var commands []func(*session) *cobra.Command

// register adds a top-level command.
func register(command func(*session) *cobra.Command) { commands = append(commands, command) }

// exitStatus is an error that makes the program exit with this status, without printing a message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs one command line and returns its exit status.
func Main(args []string, in io.Reader, out, errOut io.Writer) int {
	ctx, stop := interruptible()
	defer stop()

	s := newSession(in, out, errOut)
	defer s.close()
	if err := checkCatalog(activities.Catalog()); err != nil {
		return s.fail(api.AsError(err))
	}
	root := s.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	switch {
	case s.command == nil:
		err = api.BadInput("%v\nRun \"%s --help\" for usage.", err, command.CommandPath())
	case ctx.Err() != nil && api.CauseOf(err) == "":
		err = api.Errorf(api.CauseCanceled, "interrupted")
	}
	return s.fail(api.AsError(err))
}

// Commands returns the tree of commands, from which the reference is generated.
func Commands() *cobra.Command { return newSession(nil, io.Discard, io.Discard).root() }

func (s *session) root() *cobra.Command {
	root := group("drydock", "Destructive maintenance on Kubernetes, made safe")
	root.Long = root.Short + ".\n\nExit status: 0 done, 1 failed, 2 bad input, 3 refused with nothing changed, 4 needs attention, 5 canceled."
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, version()
	root.SetIn(s.in)
	root.SetOut(s.rawOut)
	root.SetErr(s.rawErr)

	flags := root.PersistentFlags()
	flags.VarP(&s.format, "output", "o", "output format: text, or json to print one JSON object on standard output")
	flags.StringVar(&s.address, "address", "",
		"Temporal's host:port (default $TEMPORAL_ADDRESS, or a tunnel to the cluster's release, or else localhost:7233)")
	flags.StringVar(&s.release, "release", os.Getenv("DRYDOCK_RELEASE"),
		"Drydock's Helm release as `NAMESPACE/NAME`, if the cluster has several; also set by $DRYDOCK_RELEASE")
	flags.StringVar(&s.namespace, "temporal-namespace", "", "Temporal's namespace (default $TEMPORAL_NAMESPACE, or the release's, or default)")
	flags.StringVar(&s.taskQueue, "task-queue", cmp.Or(os.Getenv("DRYDOCK_TASK_QUEUE"), api.DefaultTaskQueue),
		"the Temporal task queue that the workers poll, if not the release's; also set by $DRYDOCK_TASK_QUEUE")
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG)")
	flags.StringVar(&s.context, "context", "", "the kubeconfig context of the cluster to act on; a worker of another cluster is refused")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))

	for _, command := range commands {
		root.AddCommand(command(s))
	}
	root.AddCommand(executorCommand())
	s.offerOverride(root)
	hideZeroDurations(root)
	refuseMisreadFlags(root)
	s.markRunning(root)
	return root
}

// hideZeroDurations keeps "(default 0s)" out of the help. A duration of zero means that the flag was not given, and each
// flag's own text says what applies then.
func hideZeroDurations(command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.DefValue == "0s" {
			flag.DefValue = "0" // pflag prints no default of "0".
		}
	})
	for _, child := range command.Commands() {
		hideZeroDurations(child)
	}
}

// markRunning makes every command set s.command when its work begins. Cobra returns usage errors and a command's own
// errors in the same way, and Main uses that field to tell them apart.
func (s *session) markRunning(command *cobra.Command) {
	if run := command.RunE; run != nil && !command.HasSubCommands() {
		command.RunE = func(command *cobra.Command, args []string) error {
			if err := checkClusterFlags(command); err != nil {
				return err
			}
			s.command = command
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		s.markRunning(child)
	}
}

// group returns a command that only holds subcommands. Unlike cobra's default, it fails if the subcommand is misspelt.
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

// arguments checks that a command got exactly one argument for each of the names, which appear in the error.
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
