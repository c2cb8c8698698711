//go:build e2e

// Package bed sets up end-to-end tests on the test bed, the cluster that hack/cluster runs. Each test gets its
// own namespace, Temporal server, ledger (Drydock's database) and workers. Run such tests through hack/e2e. The package
// is for Drydock's own tests, and is not meant for other programs.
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

// patience is the timeout of every wait for a condition. It is generous, because these tests do not measure speed.
const patience = 4 * time.Minute

// Node is the cluster's first node, and usually its only one. NodeIP is where pods reach servers that a test starts.
const (
	Node   = "node-1"
	NodeIP = "10.244.0.1"
)

// Bed is the environment of one test. Its methods fail the test instead of returning errors.
type Bed struct {
	T testing.TB
	// Ctx stays valid after the test function returns, so that cleanup functions can use it.
	Ctx context.Context
	// Kube is a client with cluster-admin rights. The workers have only the permissions that the chart grants.
	Kube      *kube.Cluster
	Namespace string
	// Dir is a scratch directory that pods can mount as a host path.
	Dir string

	Temporal        client.Client
	TemporalAddress string
	Client          *starter.Client
	// API is the proxy between the workers and the API server. A test cuts it to simulate an outage.
	API *Proxy

	options  Options
	temporal *Process
	workers  []*Process
	logs     []*Process
	hooks    *hooks
	env      []string
}

// Options change the default setup of a Bed.
type Options struct {
	// Alone gives the test exclusive use of the cluster, for example to cordon the node or to break API discovery. Such
	// a test must not call t.Parallel.
	Alone bool
	// Durable keeps Temporal's database in a file, so that it survives a restart.
	Durable bool
	// RealTemporal runs Temporal's production server on PostgreSQL instead of the development server. It survives a
	// restart, has no UI, and needs "hack/tools temporal".
	RealTemporal bool
	// UIPort, if set, is where Temporal serves its web UI.
	UIPort int
}

// Main is the TestMain of a package that uses a Bed. It also lets the test binary run as the tests' worker.
func Main(m *testing.M) {
	if config := os.Getenv(envWorkerConfig); config != "" {
		os.Exit(runWorker(config))
	}
	os.Exit(m.Run())
}

// New sets up a Bed for the test. It does not start a worker; call StartWorker for that.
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

// takeTurn locks the cluster for this test, across test processes: exclusively for an Alone test, and shared for any
// other. A second lock, the turnstile, holds back new tests while an Alone test waits, so that it cannot starve.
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

// Setenv sets an environment variable for the workers and commands that are started afterwards.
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

// once caches values that all tests in the process share, such as built programs and images.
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
