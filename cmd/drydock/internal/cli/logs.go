package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

func init() { register(logsCommand) }

func logsCommand(s *session) *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use: "logs ID", Args: arguments("ID"),
		Short: fmt.Sprintf("Print the last %d KiB of the log of an operation's executor, also after its pod is gone", api.MaxLogBytes>>10),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if follow {
				return s.followLog(ctx, c, args[0])
			}
			text, err := c.Log(ctx, args[0])
			if err != nil {
				return err
			}
			return s.emitLog(args[0], string(text))
		}),
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false,
		"print the log from its beginning, and go on until the operation ends or needs attention; Ctrl-C cancels nothing")
	return command
}

// followLog holds the log back until its end for "-o json", which prints one object.
func (s *session) followLog(ctx context.Context, c *starter.Client, id string) error {
	var held strings.Builder
	out := s.out
	if s.format == "json" {
		out = &held
	}
	err := c.FollowLog(ctx, id, out, func(reason string) { fmt.Fprintf(s.errOut, "Waiting: %s\n", reason) })
	if err != nil {
		return err
	}
	if result, err := c.Wait(ctx, id, nil); err == nil {
		fmt.Fprintf(s.errOut, "Operation %s: %s\n", id, result.Status)
	}
	return s.emitLog(id, held.String())
}

func (s *session) emitLog(id, text string) error {
	log := struct {
		ID  string `json:"id"`
		Log string `json:"log"`
	}{id, text}
	return emit(s, log, func(w io.Writer) { fmt.Fprint(w, text) })
}
