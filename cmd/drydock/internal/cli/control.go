package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	register(cancelCommand)
	register(resolveCommand)
}

func cancelCommand(s *session) *cobra.Command {
	var detach bool
	command := &cobra.Command{
		Use: "cancel ID", Short: "Stop an operation, and wait until it has resumed whatever it paused", Args: arguments("ID"),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if err := c.Cancel(ctx, args[0]); err != nil {
				return err
			}
			return s.showEnd(ctx, c, args[0], detach)
		}),
	}
	command.Flags().BoolVar(&detach, "detach", false, "request the cancellation, and return without waiting for the operation to end")
	return command
}

func resolveCommand(s *session) *cobra.Command {
	var resolution api.Resolution
	command := &cobra.Command{
		Use:   "resolve ID --reason TEXT",
		Short: "Confirm that an operation that needs attention may let writers resume", Args: arguments("ID"),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			before, err := c.Status(ctx, args[0])
			if err == nil {
				err = c.Resolve(ctx, args[0], resolution)
			}
			// The workflow keeps reporting the old question until it has handled the signal, so wait for it to move on.
			for now := before; err == nil && now.Attention != nil && len(now.Steps) == len(before.Steps); {
				kube.Sleep(ctx, 100*time.Millisecond)
				now, err = c.Status(ctx, args[0])
			}
			if err != nil {
				return err
			}
			return s.showEnd(ctx, c, args[0], false)
		}),
	}
	command.Flags().StringVar(&resolution.Reason, "reason", "",
		"how you made sure that writers can safely resume; stored in the operation's result")
	command.Flags().StringVar(&resolution.By, "by", "", "who made the decision (default: your user and host)")
	command.Flags().StringVar(&resolution.Objections, "objections", "",
		"refuse unless the operation's objections are still exactly these `NAMES`, as printed by \"drydock status ID\"")
	_ = command.MarkFlagRequired("reason")
	return command
}

// showEnd waits for an operation that was canceled or resolved, and prints its status. The command succeeds whatever
// the operation's outcome is, unless the operation needs attention.
func (s *session) showEnd(ctx context.Context, c *starter.Client, id string, detach bool) (err error) {
	var result api.RawResult
	if detach {
		result, err = c.Status(ctx, id)
	} else {
		result, err = (&progressLine{s: s}).follow(ctx, c, id)
	}
	if err == nil {
		err = emit(s, result, func(w io.Writer) { showStatus(w, result) })
	}
	if err == nil && result.Attention != nil {
		return result.Err()
	}
	return err
}
