package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// interruptible returns a context that ends at Ctrl-C, at SIGTERM, or when the terminal is closed, so that the command can
// stop cleanly. After that, a further Ctrl-C or SIGTERM kills the process.
func interruptible() (context.Context, context.CancelFunc) {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// A closed terminal often sends SIGHUP twice, and also ends the programs that read this one's output. Neither may
	// kill a command that is cleaning up. signal.Ignore would do that too, but child processes would inherit it.
	harmless := []os.Signal{syscall.SIGPIPE}
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup the command goes on.
		endings, harmless = append(endings, syscall.SIGHUP), append(harmless, syscall.SIGHUP)
	}
	unread := make(chan os.Signal, 1)
	signal.Notify(unread, harmless...)
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	context.AfterFunc(ctx, stop)
	return ctx, func() {
		stop()
		signal.Stop(unread)
	}
}
