//go:build e2e

package bed

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

// Process is a program that a test started. It is killed when the test ends.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Launch starts a command.
func Launch(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, command: command, done: make(chan struct{})}
	command.Stdout, command.Stderr, command.WaitDelay = &p.stdout, &p.stderr, time.Second
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	require.NoError(t, command.Start())
	go func() {
		defer close(p.done)
		_ = command.Wait() // Process.Wait reports the exit status
	}()
	t.Cleanup(p.Kill)
	return p
}

// Command prepares a command whose environment points at this Bed's Temporal server and Drydock image. The name
// "drydock" stands for the binary that Program builds.
func (b *Bed) Command(name string, args ...string) *exec.Cmd {
	if name == "drydock" {
		name = Program(b.T)
	}
	command := exec.Command(name, args...)
	command.Env = append(append(os.Environ(), "TEMPORAL_ADDRESS="+b.TemporalAddress, "DRYDOCK_IMAGE="+DrydockImage(b.T)), b.env...)
	return command
}

// Start launches a Command.
func (b *Bed) Start(name string, args ...string) *Process {
	b.T.Helper()
	return Launch(b.T, b.Command(name, args...))
}

// Drydock runs the CLI, and waits for it to exit.
func (b *Bed) Drydock(args ...string) Output {
	b.T.Helper()
	return b.Start("drydock", args...).Wait()
}

// Signal signals the process.
func (p *Process) Signal(signal os.Signal) { require.NoError(p.t, p.command.Process.Signal(signal)) }

// Pid is the process's ID.
func (p *Process) Pid() int { return p.command.Process.Pid }

// Kill ends the process at once.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // fails only if the process has already ended
	<-p.done
}

// Stdout returns what the process has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns once the process has ended.
func (p *Process) Wait() Output {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(2 * patience):
		p.t.Fatalf("%s never ended:\n%s", p.command, p.Stderr())
	}
	return Output{t: p.t, Command: strings.Join(p.command.Args, " "), Status: p.command.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr()}
}

// Output is the exit status and the output of a process that has ended.
type Output struct {
	t                       testing.TB
	Command, Stdout, Stderr string
	Status                  int
}

// Expect checks the exit status, and that the output has each of the texts.
func (o Output) Expect(status int, texts ...string) Output {
	o.t.Helper()
	require.Equal(o.t, status, o.Status, "%s\n%s\n%s", o.Command, o.Stdout, o.Stderr)
	for _, text := range texts {
		require.Contains(o.t, o.Stdout+o.Stderr, text, o.Command)
	}
	return o
}

// JSON decodes standard output, which must be one value.
func JSON[Value any](o Output) (value Value) {
	o.t.Helper()
	require.NoError(o.t, json.Unmarshal([]byte(o.Stdout), &value), "%s\n%s\n%s", o.Command, o.Stdout, o.Stderr)
	return value
}

// Result decodes the output of an operation that was run with -o json.
func Result[Report any](o Output) api.Result[Report] {
	o.t.Helper()
	return JSON[api.Result[Report]](o)
}
