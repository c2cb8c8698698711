package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/cache"
)

func init() { register(cacheClaimCommand) }

func cacheClaimCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "claim DIR -- CMD...", Short: "Run a command while a cache entry is safe from cleaning",
		Long: "Run a command while DIR, a direct child of a cache's root, is safe from cleaning. DIR is created if it is not\n" +
			"there, and counts as used now. Signals are passed on to the command, and drydock exits with its status.",
		Example: "  GOCACHE=/cache/go-build drydock claim /cache/go-build -- go build ./...",
		Args: func(command *cobra.Command, args []string) error {
			if command.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give one directory, then --, then the command, as in: drydock claim /cache/go-build -- go build")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			return s.runClaimed(command.Context(), args[0], args[1:])
		},
	}
}

func (s *session) runClaimed(ctx context.Context, dir string, args []string) error {
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM} {
		// A signal that is ignored, for example under nohup, must stay ignored so that the command inherits that.
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)

	use, err := cache.Claim(ctx, dir)
	if err != nil {
		return err
	}
	defer func() {
		if err := use.Release(); err != nil {
			fmt.Fprintf(s.errOut, "drydock: warning: recording the use of %s: %v\n", dir, err)
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.runPassingSignals(args, signals)
}

// runPassingSignals runs a command and forwards signals to it. It returns the exit status that a shell would give.
func (s *session) runPassingSignals(args []string, signals <-chan os.Signal) error {
	// Linux sends Pdeathsig when the thread that started the command ends, so that thread must be kept alive.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr, command.SysProcAttr = s.in, s.rawOut, s.rawErr, cacheClaimAttributes()
	if err := command.Start(); err != nil {
		fmt.Fprintf(s.errOut, "drydock: %v\n", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return exitStatus(127)
		}
		return exitStatus(126)
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case sig := <-signals:
			// A terminal sends Ctrl-C and Ctrl-\ to the command itself. They are not forwarded then, because many
			// programs exit without cleaning up on a second interrupt.
			if (sig != unix.SIGINT && sig != unix.SIGQUIT) || !s.inForeground() {
				_ = command.Process.Signal(sig) // This fails only if the command has just ended.
			}
		case err := <-ended:
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitStatus(128 + int(status.Signal()))
			}
			return exitStatus(exit.ExitCode())
		}
	}
}

func (s *session) inForeground() bool {
	file, ok := s.in.(*os.File)
	if !ok {
		return false
	}
	group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
