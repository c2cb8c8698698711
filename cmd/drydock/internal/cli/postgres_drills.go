package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

type drillList struct {
	Drills []api.PostgresDrill `json:"drills"`
}

func postgresDrillsCommand(s *session) *cobra.Command {
	var request api.ListRequest
	var limit int
	command := &cobra.Command{
		Use: "drills [TARGET]", Short: "List past drills, with the age of the data and the time to restore it", Args: cobra.MaximumNArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if limit < 1 {
				return errors.New("--limit must be at least 1")
			}
			return request.Validate()
		},
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if len(args) > 0 {
				request.Target = args[0]
			}
			drills := []api.PostgresDrill{}
			for more := true; more; more = request.After != "" && len(drills) < limit {
				request.Limit = limit - len(drills)
				page, err := starter.Call[api.Page[api.PostgresDrill]](ctx, c, api.WorkflowPostgresDrills, request)
				if err != nil {
					return err
				}
				drills, request.After = append(drills, page.Items...), page.Next
			}
			return emit(s, drillList{drills}, func(w io.Writer) { showPostgresDrills(w, drills, cmp.Or(request.Target, "TARGET")) })
		}),
	}
	addListFilters(command.Flags(), &request)
	command.Flags().IntVar(&limit, "limit", 20, "the maximum number of drills to list")
	return command
}

func showPostgresDrills(w io.Writer, drills []api.PostgresDrill, target string) {
	if len(drills) == 0 {
		fmt.Fprintf(w, "No drill was found; \"drydock postgres restore %s --drill\" runs one.\n", target)
		return
	}
	known := func(d *api.Duration) string {
		if d == nil {
			return "-"
		}
		return api.Duration(d.Std().Round(time.Second)).String()
	}
	var rows [][]string
	for _, d := range drills {
		rows = append(rows, []string{
			d.ID, d.Target, moment(d.StartedAt), cmp.Or(string(d.Outcome), "running"), known(d.DataAge), known(d.TimeToRestore), d.Message,
		})
	}
	table(w, []string{"ID", "TARGET", "STARTED", "RESULT", "DATA AGE", "TIME TO RESTORE", "MESSAGE"}, rows)
}
