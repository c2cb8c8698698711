package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// The registry has no descriptor cache, which would go on listing the blobs that a collection removes.
const registryConfig = `version: 0.1
log: {level: warn, accesslog: {disabled: true}}
http: {addr: %q, secret: demo}
storage: {filesystem: {rootdirectory: %q}}
`

// servers are a registry that stores its images in root, and the gate in front of it.
type servers struct {
	dir, root string
	stops     []func()
}

// start returns the gate's address once both servers listen.
func (s *servers) start(ctx context.Context, drydock, distribution string) (string, error) {
	if err := os.Mkdir(s.root, 0o700); err != nil {
		return "", err
	}
	upstream, err := freeAddress()
	if err != nil {
		return "", err
	}
	config := filepath.Join(s.dir, "registry.yml")
	if err := os.WriteFile(config, fmt.Appendf(nil, registryConfig, upstream, s.root), 0o600); err != nil {
		return "", err
	}
	if err := s.serve(ctx, upstream, distribution, "serve", config); err != nil {
		return "", err
	}
	gate, err := freeAddress()
	if err != nil {
		return "", err
	}
	return gate, s.serve(ctx, gate, drydock, "gate", "--root", s.root, "--upstream", "http://"+upstream, "--listen", gate)
}

// serve starts a program, and waits until it listens at the address.
func (s *servers) serve(ctx context.Context, address, program string, args ...string) error {
	log, err := os.CreateTemp(s.dir, "*.log")
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(program, args...)
	// The user's own REGISTRY_ variables would override the configuration, and could point the demo at a real store.
	command.Env = []string{"OTEL_TRACES_EXPORTER=none"}
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = command.Wait() // The log says more than the exit status.
	}()
	s.stops = append(s.stops, func() {
		_ = command.Process.Kill() // This fails only if the process has already ended.
		<-ended
	})
	for {
		if connection, err := net.Dial("tcp", address); err == nil {
			return connection.Close()
		}
		select {
		case <-ended:
			said, _ := os.ReadFile(log.Name()) // The error stands without it.
			return fmt.Errorf("%s %s ended with %s:\n%s", program, args[0], command.ProcessState, said)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *servers) stop() {
	for _, stop := range s.stops {
		stop()
	}
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
