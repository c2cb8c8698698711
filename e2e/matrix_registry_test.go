//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

// witness is a script that wraps the real executor. It records in files that it started, and whether a tag was written
// while it ran. It waits for the test's signal, and can be told to ignore a request to stop.
const witness = `#!/bin/sh
echo "$HOSTNAME" >>"$3/starts"
trap '[ -e "$3/stubborn" ] || exit 143' TERM
tags() { ls "$3/docker/registry/v2/repositories/probe/_manifests/tags" 2>/dev/null; }
before=$(tags "$@")
check() { [ "$(tags "$@")" = "$before" ] || touch "$3/admitted"; }
while [ ! -e "$3/proceed" ]; do check "$@"; sleep 0.3; done
/drydock "$@"
status=$?
check "$@"
exit $status
`

// collection is an exclusive collection whose executor is the witness, with a client that never stops pushing.
type collection struct {
	*bed.Bed
	registry *bed.Registry
}

func newCollection(b *bed.Bed) collection {
	c := witnessed(b, bed.RegistryOptions{})
	b.StartWorker(c.registry.Config("timeouts: {start: 60s, proof: 5s}"), "registry")
	return c
}

// witnessed deploys a registry, and makes the witness the executor of the workers that are started afterwards.
func witnessed(b *bed.Bed, options bed.RegistryOptions) collection {
	c := collection{Bed: b, registry: b.Registry(options)}
	script := b.WriteFile("witness", witness)
	require.NoError(b.T, os.Chmod(script, 0o755))
	b.Setenv("DRYDOCK_IMAGE", bed.Image(b.T, "witness", script+"="+kube.Program, bed.Program(b.T)+"=/drydock"))
	return c
}

func (c collection) touch(name string) {
	require.NoError(c.T, os.WriteFile(filepath.Join(c.registry.Dir, name), nil, 0o644))
}

func (c collection) starts() []string {
	text, _ := os.ReadFile(filepath.Join(c.registry.Dir, "starts")) // no file is no start
	return strings.Fields(string(text))
}

func (c collection) subject() subject {
	garbage := c.registry.Garbage("app:latest")
	pushing, stop := context.WithCancel(c.Ctx)
	var pusher sync.WaitGroup
	pusher.Go(func() {
		for n := 0; pushing.Err() == nil; n++ {
			_ = c.registry.Push(fmt.Sprintf("probe:%d", n)) // a long pause may refuse it
			kube.Sleep(pushing, time.Second)
		}
	})
	c.T.Cleanup(stop)
	return subject{
		request: api.RegistryGCRequest{Target: "demo", Exclusive: true},
		proceed: func() { c.touch("proceed") },
		judge: func(result api.RawResult) {
			stop()
			pusher.Wait()
			require.LessOrEqual(c.T, len(c.starts()), 1, "the executor ran twice")
			if result.Outcome == api.OutcomeRefused || result.Executor == "" {
				require.Empty(c.T, c.starts(), "the executor ran without a grant")
			}
			require.NoFileExists(c.T, filepath.Join(c.registry.Dir, "admitted"), "a write was admitted while the executor lived")
			require.True(c.T, c.registry.AdmissionOpen())
			require.NoError(c.T, c.registry.Push("after:all"))
			c.registry.PullAll(c.T)
			if result.Outcome == api.OutcomeSucceeded {
				require.False(c.T, c.registry.Stores(garbage))
			}
		},
	}
}

// collections lets a row of the fault matrix find the collection that runs on its test bed.
var collections sync.Map

func collectionOf(t *trial) collection {
	c, _ := collections.Load(t.Bed)
	return c.(collection)
}

func TestRegistryFaultMatrix(t *testing.T) {
	var rows []row
	for _, activity := range []string{"Drain", "Submit", "Verify", "Grant", "Await", "Restore"} {
		rows = append(rows, killRows(activity)...)
	}
	for _, f := range slices.Concat(processFaults, controlFaults, executorFaults) {
		rows = append(rows, f.rows()...)
	}
	runMatrix(t, func(b *bed.Bed) subject {
		c := newCollection(b)
		collections.Store(b, c)
		return c.subject()
	}, slices.Concat(rows, staleRows(), neverStartRows()))
}

// fault is injected in two rows: once just before the grant, and once while the executor runs.
type fault struct {
	name          string
	options       bed.Options
	prepare       func(*trial)
	strike        func(*trial)
	before, after []api.Outcome
	// attention is set if the operation needs a person when the fault comes after the grant.
	attention bool
}

func (f fault) rows() (rows []row) {
	if f.before != nil {
		rows = append(rows, row{name: f.name + " before the grant", options: f.options, prepare: f.prepare, outcomes: f.before, inject: func(t *trial) {
			t.beginAndHold(bed.Before("Grant"))
			require.True(t.T, kube.Gated(new(t.Executor(t.id))))
			f.strike(t)
		}})
	}
	if f.after != nil {
		rows = append(rows, row{name: f.name + " after the grant", options: f.options, prepare: f.prepare, outcomes: f.after, attention: f.attention, inject: func(t *trial) {
			t.begin()
			awaitWitness(t)
			f.strike(t)
		}})
	}
	return rows
}

func awaitWitness(t *trial) {
	t.Eventually(func() error { return holds(len(collectionOf(t).starts()) > 0, "the executor has started") })
	t.AwaitStatus(t.id, func(s api.Status) bool { return s.Executor == api.ExecutorRunning })
}

func holds(condition bool, what string) error {
	if !condition {
		return fmt.Errorf("not yet: %s", what)
	}
	return nil
}
