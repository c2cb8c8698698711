package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("job", "Run your own Job while its workloads are stopped", jobRunCommand(s))
	})
	registerReport(api.WorkflowJobRun, showJobRun)
}

func jobRunCommand(s *session) *cobra.Command {
	var flags startFlags
	var request api.JobRunRequest
	var parameters []string
	command := &cobra.Command{
		Use: "run TARGET", Short: activities.Help(api.WorkflowJobRun),
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 && command.Flags().Changed("after") {
				return nil
			}
			return arguments("TARGET")(command, args)
		},
		Long: "Stop the target's workloads, run its Job once, and start them again. The command first shows what it will stop, and asks.\n\n" +
			"If the Job fails, the workloads stay stopped until you run \"drydock resolve\", unless the target sets failureIsSafe.\n" +
			"With --after, the next Job runs while they stay stopped. TARGET may then be left out, or be another with the same workloads.",
		Example: "  drydock job run compact-events --dry-run\n  drydock job run compact-events --param KEEP_DAYS=7\n" +
			"  drydock job run compact-events --after compact-42 --param KEEP_DAYS=7",
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx := command.Context()
			if command.Flags().Changed("after") && request.After == "" {
				return api.BadInput("--after is blank; give the ID of the operation whose Job has failed, or leave it out")
			}
			if request.Parameters, err = jobParameters(parameters); err != nil {
				return err
			}
			if request.Target, err = s.jobTarget(ctx, args, request.After); err != nil {
				return err
			}
			if !request.DryRun && !flags.yes {
				dry := request
				dry.DryRun = true
				if _, err := preview[api.JobRunReport](ctx, s, flags, dry); err != nil {
					return err
				}
				question := "Stop them and run the Job?"
				if request.After != "" {
					question = "Run the Job on that data?"
				}
				if err := s.confirm(ctx, false, question); err != nil {
					return err
				}
			}
			return s.operate(ctx, flags, request)
		},
	}
	flags.add(command)
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only check, and report what would be stopped and run")
	command.Flags().StringArrayVar(&parameters, "param", nil, "set a parameter that the target declares, as `NAME=VALUE`; may be repeated")
	command.Flags().StringVar(&request.After, "after", "", "take the stopped workloads over from the operation `ID`, whose Job has failed")
	return command
}

// jobTarget returns the target that the command names, or else that of the operation which it follows up.
func (s *session) jobTarget(ctx context.Context, args []string, after string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	c, err := s.client(ctx)
	if err != nil {
		return "", err
	}
	earlier, err := c.Status(ctx, after)
	if err == nil && earlier.Target == "" {
		return "", api.BadInput("TARGET is missing, and that of operation %s cannot be read now (%s)", after, earlier.Status)
	}
	return earlier.Target, err
}

func jobParameters(pairs []string) (map[string]string, error) {
	parameters := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, api.BadInput("--param takes NAME=VALUE, not %.80q", pair)
		}
		if _, twice := parameters[name]; twice {
			return nil, api.BadInput("--param %.80s is given twice", name)
		}
		parameters[name] = value
	}
	return parameters, nil
}

func showJobRun(w io.Writer, result api.Result[api.JobRunReport]) {
	report := result.Report
	switch {
	case result.Outcome != api.OutcomeSucceeded:
	case report.DryRun:
		showJobPlan(w, report)
	default:
		if report.Output != "" {
			fmt.Fprintln(w, report.Output)
		}
		fmt.Fprintln(w, "The Job succeeded.")
		for _, workload := range report.Workloads {
			fmt.Fprintf(w, "Put back %s %s: %s\n", workload.Kind, workload.Name, jobWorkloadState(workload))
		}
	}
}

func showJobPlan(w io.Writer, report api.JobRunReport) {
	fmt.Fprintf(w, "In namespace %s, this would:\n", report.Namespace)
	line := "  stop %s %s (%s)\n"
	if report.After != "" {
		fmt.Fprintf(w, "  take over from operation %s, whose work may be half done\n", report.After)
		line = "  keep %s %s stopped (before: %s)\n"
	}
	for _, workload := range report.Workloads {
		fmt.Fprintf(w, line, workload.Kind, workload.Name, jobWorkloadState(workload))
	}
	for _, claim := range report.Claims {
		fmt.Fprintf(w, "  keep other pods from mounting PVC %s\n", claim)
	}
	fmt.Fprintf(w, "  run %s once\n", strings.Join(report.Images, ", "))
	for _, name := range slices.Sorted(maps.Keys(report.Parameters)) {
		fmt.Fprintf(w, "    with %s=%q\n", name, report.Parameters[name])
	}
	if report.FailureIsSafe {
		fmt.Fprintln(w, "  start the workloads again, even if the Job fails")
	} else {
		fmt.Fprintln(w, `  start the workloads again; if the Job fails, they stay stopped until you run "drydock resolve"`)
	}
}

func jobWorkloadState(workload api.JobWorkload) string {
	switch {
	case workload.Replicas != nil:
		return counted(int64(*workload.Replicas), "replica")
	case workload.Suspended != nil && *workload.Suspended:
		return "suspended"
	}
	return "not suspended"
}
