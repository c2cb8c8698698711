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
		Use: "cancel ID", Short: "Stop an operation, and wait until admission is back", Args: arguments("ID"),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if err := c.Cancel(ctx, args[0]); err != nil {
				return err
			}
			return s.showEnd(ctx, c, args[0], detach)
		}),
	}
	command.Flags().BoolVar(&detach, "detach", false, "do not wait")
	return command
}

func resolveCommand(s *session) *cobra.Command {
	var resolution api.Resolution
	command := &cobra.Command{
		Use: "resolve ID --reason TEXT", Short: "Vouch that an operation that needs attention may reopen admission", Args: arguments("ID"),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			before, err := c.Status(ctx, args[0])
			if err == nil {
				err = c.Resolve(ctx, args[0], resolution)
			}
			// Until the workflow has taken the signal, it still shows the old question.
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
	command.Flags().StringVar(&resolution.Reason, "reason", "", "how you made sure that it is safe; this is recorded")
	command.Flags().StringVar(&resolution.By, "by", "", "who decided (default: your user and host)")
	command.Flags().StringVar(&resolution.Objections, "objections", "", "refuse unless the operation still shows exactly these `NAMES`, which its remedy lists")
	_ = command.MarkFlagRequired("reason")
	return command
}

// showEnd waits for an operation that was told to end. Any outcome is this command's success.
func (s *session) showEnd(ctx context.Context, c *starter.Client, id string, detach bool) (err error) {
	var result api.RawResult
	if detach {
		result, err = c.Status(ctx, id)
	} else {
		result, err = (&progress{s: s}).follow(ctx, c, id)
	}
	if err == nil {
		err = emit(s, result, func(w io.Writer) { showStatus(w, result) })
	}
	if err == nil && result.Attention != nil {
		return result.Err()
	}
	return err
}
