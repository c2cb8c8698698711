package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	register(doctorCommand)
	register(targetsCommand)
}

func doctorCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check Temporal, the worker, the ledger, permissions and each target", Args: arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			report := struct {
				Findings []api.Finding `json:"findings"`
			}{s.diagnose(command.Context())}
			err := emit(s, report, func(w io.Writer) { showFindings(w, report.Findings) })
			if err == nil && slices.ContainsFunc(report.Findings, func(f api.Finding) bool { return f.Problem != "" }) {
				return exitStatus(1)
			}
			return err
		},
	}
}

func showFindings(w io.Writer, findings []api.Finding) {
	for _, f := range findings {
		if f.Problem == "" {
			fmt.Fprintln(w, strings.TrimSuffix("ok       "+f.Check+": "+f.Detail, ": "))
		} else {
			fmt.Fprintf(w, "PROBLEM  %s: %s\n         remedy: %s\n", f.Check, f.Problem, f.Remedy)
		}
	}
}

func (s *session) diagnose(ctx context.Context) []api.Finding {
	c, err := s.client(ctx)
	if api.CauseOf(err) == api.CauseRefused {
		return []api.Finding{{Check: "cluster", Problem: err.Error(), Remedy: "until then, every command is refused"}}
	}
	if err != nil {
		const remedy = `name the cluster with --context, or Temporal with --address; if Drydock is not installed, run "drydock install"`
		return []api.Finding{{Check: "temporal", Problem: err.Error(), Remedy: remedy}}
	}
	findings := []api.Finding{{Check: "temporal"}}
	var more []api.Finding
	workers, err := c.Workers(ctx)
	if err == nil {
		more, err = starter.Call[[]api.Finding](ctx, c, api.WorkflowDiagnose)
	}
	if err != nil {
		return append(findings, api.Finding{
			Check: "worker", Problem: err.Error(),
			Remedy: "read the worker's log, and check that --task-queue and --temporal-namespace match the worker's settings",
		})
	}
	// Temporal's list includes workers that have died, so it serves only if the workers are too old to name themselves.
	worker := api.Finding{Check: "worker", Detail: strings.Join(workers, ", ")}
	i := slices.IndexFunc(more, func(f api.Finding) bool { return f.Check == worker.Check })
	if i >= 0 {
		worker = more[i]
		more = slices.Delete(more, i, i+1)
	}
	return append(append(findings, worker), more...)
}

type targetList struct {
	Targets []api.Target `json:"targets"`
}

func targetsCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "targets", Short: "List the targets that the worker is configured with, and the last result of each", Args: arguments(),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, _ []string) error {
			targets, err := starter.Call[[]api.Target](ctx, c, api.WorkflowListTargets)
			if err != nil {
				return err
			}
			var rows [][]string
			for _, t := range targets {
				last := "-"
				if t.Last != nil {
					last = fmt.Sprintf("%s %s, %s", operationName(*t.Last), t.Last.Outcome, moment(t.Last.FinishedAt))
				}
				rows = append(rows, []string{
					t.Name, t.Kind, t.Namespace, cmp.Or(t.Owner, "-"), cmp.Or(strings.Join(t.HeldBy, ","), "-"), last,
				})
			}
			return emit(s, targetList{targets}, func(w io.Writer) {
				table(w, []string{"TARGET", "KIND", "NAMESPACE", "OWNER", "HELD BY", "LAST RESULT"}, rows)
			})
		}),
	}
}
