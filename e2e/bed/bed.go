//go:build e2e

// Package bed gives an end-to-end test a namespace on the test bed's cluster, a Temporal server, a
// ledger and workers, all its own. Run such tests through hack/e2e.
package bed

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/starter"
)

// patience bounds every wait for a condition. It is long, because no test is about speed.
const patience = 4 * time.Minute

// Node is the cluster's one node, and NodeIP is where pods reach servers that a test starts.
const (
	Node   = "node-1"
	NodeIP = "10.244.0.1"
)

// Bed is one test's world. Its methods fail the test on an error.
type Bed struct {
	T testing.TB
	// Ctx outlives the test's function, so that cleanups can use it.
	Ctx context.Context
	// Kube is the cluster's administrator. Workers have only the chart's permissions.
	Kube      *kube.Cluster
	Namespace string
	// Dir is a scratch directory that pods can mount as a host path.
	Dir string

	Temporal        client.Client
	TemporalAddress string
	Client          *starter.Client
	// API carries the workers' connections to the API server.
	API *Proxy

	options  Options
	temporal *Process
	workers  []*Process
	logs     []*Process
	hooks    *hooks
	env      []string
}

// Options are for tests that need more than the usual.
type Options struct {
	// Alone keeps all other tests off the cluster, for one that cordons the node or breaks discovery.
	// Such a test must not be parallel.
	Alone bool
	// Durable keeps Temporal's database in a file, so that it survives a restart.
	Durable bool
	// UIPort, if set, is where Temporal serves its web UI.
	UIPort int
}

// Main is the TestMain of a package that uses beds. The test binary is also their worker.
func Main(m *testing.M) {
	if config := os.Getenv(envWorkerConfig); config != "" {
		os.Exit(runWorker(config))
	}
	os.Exit(m.Run())
}

// New makes a bed. It starts no worker: see StartWorker.
func New(t testing.TB, options ...Options) *Bed {
	t.Helper()
	b := &Bed{T: t, Ctx: context.WithoutCancel(t.Context()), Namespace: "e2e-" + strings.ToLower(rand.Text()[:8])}
	if len(options) > 0 {
		b.options = options[0]
	}
	require.NotEmpty(t, os.Getenv("STATE"), "run end-to-end tests with hack/e2e, or make e2e")
	Program(t)
	b.takeTurn()

	var err error
	b.Kube, err = kube.Connect("", "")
	require.NoError(t, err)
	b.Dir = filepath.Join(os.Getenv("STATE"), "tests", b.Namespace)
	require.NoError(t, os.MkdirAll(b.Dir, 0o755))
	t.Cleanup(func() { _ = os.RemoveAll(b.Dir) })
	b.startTemporal()
	b.CreateNamespace(b.Namespace)
	b.hooks = newHooks(b)
	b.API = NewProxy(t, strings.TrimPrefix(b.Kube.Config.Host, "https://"))
	t.Cleanup(b.report)
	return b
}

// takeTurn shares the cluster, also with other test processes. The turnstile keeps a test that wants
// it alone from waiting for ever.
func (b *Bed) takeTurn() {
	lock := func(name string, how int) *os.File {
		file, err := os.OpenFile(filepath.Join(os.Getenv("STATE"), name), os.O_CREATE|os.O_RDWR, 0o600)
		require.NoError(b.T, err)
		require.NoError(b.T, unix.Flock(int(file.Fd()), how))
		return file
	}
	defer lock("turnstile.lock", unix.LOCK_EX).Close()
	how := unix.LOCK_SH
	if b.options.Alone {
		how = unix.LOCK_EX
	}
	held := lock("tests.lock", how)
	b.T.Cleanup(func() { _ = held.Close() })
}

// Eventually waits until check returns nil.
func (b *Bed) Eventually(check func() error) {
	b.T.Helper()
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			require.NoError(b.T, err, "the condition never came to hold")
		}
		time.Sleep(pause)
	}
}

// WriteFile writes a file in Dir, and returns its path.
func (b *Bed) WriteFile(name, content string) string {
	b.T.Helper()
	path := filepath.Join(b.Dir, name)
	require.NoError(b.T, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(b.T, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Setenv adds a variable to the workers and commands that start from now on.
func (b *Bed) Setenv(name, value string) { b.env = append(b.env, name+"="+value) }

func (b *Bed) report() {
	if !b.T.Failed() {
		return
	}
	for _, worker := range b.logs {
		b.T.Logf("worker's log:\n%s", tail(worker.Stderr(), 25))
	}
	pods := b.Start("kubectl", "get", "pods,jobs,events", "--namespace", b.Namespace).Wait()
	b.T.Logf("namespace %s:\n%s", b.Namespace, tail(pods.Stdout, 60))
}

func tail(text string, lines int) string {
	all := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// once caches what a whole test process shares.
type once struct {
	sync.Once
	value string
	err   error
}

func (o *once) get(t testing.TB, compute func() (string, error)) string {
	t.Helper()
	o.Do(func() { o.value, o.err = compute() })
	require.NoError(t, o.err)
	return o.value
}
