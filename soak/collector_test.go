//go:build e2e

package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/drydock-ops/drydock/api"
)

func (s *soak) collectLoop(ctx context.Context) {
	for ctx.Err() == nil {
		output, state, err := s.collect(ctx)
		var report api.RegistryGCReport
		switch {
		case s.kills && state != nil && !state.Exited():
			s.collectorKills.Add(1)
		case err != nil || json.Unmarshal(output, &report) != nil:
			s.failed.add("collection: %v: %s", err, output)
		default:
			s.collections.Add(1)
			s.removed.Add(report.Removed.Blobs)
			if slices.ContainsFunc(report.Kept, func(k api.Kept) bool { return k.Reason == api.KeptClaimed }) {
				s.reprieves.Add(1)
			}
		}
	}
}

func (s *soak) collect(ctx context.Context) ([]byte, *os.ProcessState, error) {
	args := []string{"registry", "gc", "--root", s.root, "--min-age", "0s", "--untagged-after", "0s", "--undo-window", "0s", "-o", "json"}
	// A run with a rule for tags removes only what its dry run listed, so the runs without one race harder with pushes.
	if chance(3) {
		args = append(args, "--repo", nightly, "--keep-last", "2", "--yes")
	}
	// By chance, the first few pushes may all be those that have no tag.
	args = append(args, "--allow-mostly-untagged")
	if s.unclaimed {
		args = append(args, "--offline")
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(s.t.Context(), s.drydock, args...) //nolint:gosec // the test's own program
	cmd.Stdout = &output
	// The collector empties its trash between its scan and its first removal.
	marker := s.root + "/.drydock/trash/marker"
	if err := os.MkdirAll(marker, 0o700); err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	running, ended := context.WithCancel(ctx)
	disturbed := make(chan struct{})
	go func() {
		defer close(disturbed)
		s.disturb(running, cmd.Process, marker)
	}()
	err := cmd.Wait()
	ended()
	<-disturbed
	return output.Bytes(), cmd.ProcessState, err
}

// disturb waits for the removals to begin, and then either kills the collector or pauses it repeatedly. Otherwise it
// would finish within milliseconds of its scan, and few pushes would race with it.
func (s *soak) disturb(ctx context.Context, collector *os.Process, marker string) {
	for _, err := os.Stat(marker); err == nil && ctx.Err() == nil; _, err = os.Stat(marker) {
		time.Sleep(500 * time.Microsecond)
	}
	for stops := below(4); stops > 0 && ctx.Err() == nil; stops-- {
		_ = collector.Signal(syscall.SIGSTOP) // fails only if it has ended
		time.Sleep(upTo(grace / 4))
		_ = collector.Signal(syscall.SIGCONT)
		time.Sleep(upTo(time.Millisecond))
	}
	if s.kills && chance(2) {
		_ = collector.Kill()
	}
}
