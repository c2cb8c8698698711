package cli

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	postgreskind "github.com/drydock-ops/drydock/activities/postgres"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/postgres"
)

func init() {
	registerExecutor(postgreskind.ExecutorCheck, postgresWork(postgres.Check))
	registerExecutor(postgreskind.ExecutorRestore, postgresWork(postgres.Restore))
	registerExecutor(postgreskind.ExecutorUndoCheck, postgresWork(postgres.CheckUndo))
	registerExecutor(postgreskind.ExecutorUndo, postgresWork(postgres.Undo))
	registerExecutor(postgreskind.ExecutorArchived, postgresWork(postgres.AwaitArchived))
	registerExecutor(postgreskind.ExecutorBackups, postgresBackupsWork)
	registerExecutor(postgreskind.ExecutorStandby, postgresWork(
		func(_ context.Context, root string, o postgres.StandbyOptions, _ func(api.Progress)) (api.PostgresRestoreReport, error) {
			return postgres.EmptyStandby(root, o)
		}))
	registerExecutor(postgreskind.ExecutorDiscard, postgresDiscardWork)
	registerExecutor(postgreskind.ExecutorServing, postgresServingWork)
	registerExecutor(postgreskind.ExecutorLocate, postgresLocateWork)
	executors = append(executors, postgresInstallCommand, postgresHostCommand)
}

// postgresWork adapts a function that returns a restore's report to an executor. The summary leaves out the fields of
// unbounded length, because it must fit in the pod's termination message.
func postgresWork[Options any](
	work func(context.Context, string, Options, func(api.Progress)) (api.PostgresRestoreReport, error),
) func(string) executor.Work[Options] {
	return func(root string) executor.Work[Options] {
		return func(ctx context.Context, options Options, progress func(api.Progress)) (executor.Output, error) {
			report, err := work(ctx, root, options, progress)
			summary := report
			summary.To, summary.Passed, summary.Warnings = "", nil, []api.Warning{}
			return executor.Output{Report: report, Summary: summary}, err
		}
	}
}

func postgresBackupsWork(root string) executor.Work[postgres.Options] {
	return func(ctx context.Context, options postgres.Options, progress func(api.Progress)) (executor.Output, error) {
		report, err := postgres.Backups(ctx, root, options, progress)
		summary := postgres.NewBackupsReport()
		summary.BackupsOmitted = len(report.Backups) + report.BackupsOmitted
		return executor.Output{Report: report, Summary: summary}, err
	}
}

func postgresDiscardWork(root string) executor.Work[postgres.DiscardOptions] {
	return func(ctx context.Context, options postgres.DiscardOptions, _ func(api.Progress)) (executor.Output, error) {
		report, err := postgres.Discard(ctx, root, options)
		return executor.Output{Report: report, Summary: api.PostgresDiscardReport{DryRun: report.DryRun, Removed: report.Removed}}, err
	}
}

func postgresServingWork(root string) executor.Work[postgres.ServingOptions] {
	return func(ctx context.Context, options postgres.ServingOptions, _ func(api.Progress)) (executor.Output, error) {
		return executor.Output{}, postgres.AwaitServing(ctx, root, options)
	}
}

func postgresLocateWork(root string) executor.Work[postgres.Place] {
	return func(_ context.Context, place postgres.Place, _ func(api.Progress)) (executor.Output, error) {
		position := postgres.Locate(root, place)
		return executor.Output{Report: position, Summary: position}, nil
	}
}

// postgresInstallCommand copies this program to PATH, for use in the database's image. Drydock's own image has no cp.
func postgresInstallCommand() *cobra.Command {
	return &cobra.Command{
		Use: postgreskind.CommandInstall + " PATH", Args: arguments("PATH"),
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := os.Executable()
			if err != nil {
				return err
			}
			self, err := os.Open(path)
			if err != nil {
				return err
			}
			defer self.Close()
			installed, err := os.Create(args[0])
			if err != nil {
				return err
			}
			_, err = io.Copy(installed, self)
			return errors.Join(err, installed.Chmod(0o755), installed.Close())
		},
	}
}

func postgresHostCommand() *cobra.Command {
	return &cobra.Command{
		Use: postgreskind.CommandHost + " NAME STANZA DIR", Args: arguments("NAME", "STANZA", "DIR"),
		RunE: func(command *cobra.Command, args []string) error {
			return postgres.Serve(command.Context(), "0.0.0.0", postgres.Repository{
				Host: postgreskind.Host(args[0]), Stanza: args[1], Path: args[2],
			})
		},
	}
}
