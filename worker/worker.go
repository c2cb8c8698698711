// Package worker wires the workflows and activities to Temporal, Kubernetes and the ledger. Other programs may use it
// to run a Drydock worker inside their own process, or to replay histories.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/webhook"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/workflows"
)

// Options are what a worker takes besides its configuration file.
type Options struct {
	Temporal     client.Options
	Log          zerolog.Logger
	Interceptors []interceptor.WorkerInterceptor
}

type running struct {
	config           *Config
	namespace        string
	shared           *activities.Activities
	metrics          *metrics
	indexed, polling atomic.Bool
}

// Run serves operations until ctx ends. Operations that are then in flight continue on another worker, or when this one
// restarts.
func Run(ctx context.Context, config *Config, options Options) error {
	if err := checkCatalog(activities.Catalog()); err != nil {
		return err
	}
	for _, warning := range config.warnings {
		options.Log.Warn().Str("setting", warning.Path).Msg(warning.Message)
	}
	w := &running{config: config, namespace: cmp.Or(options.Temporal.Namespace, client.DefaultNamespace)}
	if err := w.open(ctx); err != nil {
		return err
	}
	defer w.shared.Ledger.Close()

	group, ctx := errgroup.WithContext(options.Log.WithContext(ctx))
	if config.Listen != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
		if err != nil {
			return api.BadInput("listen: %v", err)
		}
		group.Go(func() error { return w.serve(ctx, listener) })
	}
	group.Go(func() error { return w.work(ctx, group, options) })
	return group.Wait()
}

func (w *running) open(ctx context.Context) (err error) {
	c := w.config
	w.shared = &activities.Activities{SearchAttributes: &w.indexed, Env: activities.Env{
		Kubeconfig: c.path(c.Kubeconfig), TaskQueue: c.TaskQueue, Image: c.Image, Namespace: os.Getenv("DRYDOCK_NAMESPACE"),
		Rules: &c.rules, OtherClusters: c.path(c.OtherClusters), ClusterName: os.Getenv("DRYDOCK_CLUSTER_NAME"),
	}}
	w.shared.Pruning.KeepFor = c.Ledger.KeepFor.Std()
	for _, schedule := range c.schedules() {
		w.shared.Pruning.Schedules = append(w.shared.Pruning.Schedules, schedule.Requester())
	}
	if w.shared.Cluster, err = c.connect(); err != nil {
		return err
	}
	if c.Webhook != nil {
		sender, err := c.sender()
		if err != nil {
			return err
		}
		w.shared.Webhook = sender.Send
	}
	if w.shared.Ledger, err = c.openLedger(ctx); err != nil {
		return err
	}
	w.metrics = newMetrics(w.shared.Ledger, c.targets)
	w.shared.Finished = w.metrics.finished
	return nil
}

// connect does not follow a kubeconfig's current context if there is a choice, because "kubectl config use-context" would
// then move every target and schedule to another cluster at the worker's next start.
func (c *Config) connect() (*kube.Cluster, error) {
	cluster, err := kube.Connect(c.path(c.Kubeconfig), c.Context)
	if err == nil && c.Context == "" && len(cluster.Contexts) > 1 {
		return nil, api.BadInput(`the kubeconfig has the contexts %s, and a worker must name its own; `+
			`set "context: NAME" in its configuration, or pass --context NAME`, strings.Join(cluster.Contexts, ", "))
	}
	return cluster, err
}

func (c *Config) sender() (*webhook.Sender, error) {
	url, err := c.reveal("webhook.url", c.Webhook.URL)
	if err != nil {
		return nil, err
	}
	key, err := c.reveal("webhook.secret", c.Webhook.Secret)
	if err != nil {
		return nil, err
	}
	return webhook.New(url, key, "/drydock/"+c.TaskQueue)
}

func (c *Config) openLedger(ctx context.Context) (*ledger.Ledger, error) {
	url := os.Getenv("DRYDOCK_LEDGER_URL")
	if url != "" && c.Ledger.SQLite == "" && !c.Ledger.Postgres.set() {
		return ledger.OpenPostgres(ctx, url)
	}
	if !c.Ledger.Postgres.set() {
		return ledger.OpenSQLite(ctx, c.path(cmp.Or(c.Ledger.SQLite, "drydock.db")))
	}
	dsn, err := c.reveal("ledger.postgres", c.Ledger.Postgres)
	if err != nil {
		return nil, err
	}
	return ledger.OpenPostgres(ctx, dsn)
}

func (w *running) work(ctx context.Context, group *errgroup.Group, options Options) error {
	temporal, err := dial(ctx, options.Temporal)
	if err != nil {
		// dial fails only when the worker has been told to stop, which is no error.
		return nil
	}
	defer temporal.Close()
	w.shared.Temporal = temporal
	w.index(ctx)

	var all []parts
	all, w.shared.Kinds = w.config.wire(w.shared.Env)
	w.shared.Targets = w.config.Targets()
	w.metrics.registry.MustRegister(scheduleMetrics{w.shared.Env})
	p := &poller{
		temporal: temporal, taskQueue: w.config.TaskQueue, options: options, shared: w.shared, parts: all, failed: make(chan error, 1),
	}
	if err := p.start(); err != nil {
		return fmt.Errorf("starting the worker in Temporal's namespace %s: %w", w.namespace, err)
	}
	group.Go(func() error { return w.upkeep(ctx) })
	for _, kind := range all {
		if kind.Run != nil {
			group.Go(func() error { return kind.Run(ctx) })
		}
	}
	group.Go(func() error {
		select {
		case err := <-p.failed:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	w.polling.Store(true)
	options.Log.Info().Str("taskQueue", w.config.TaskQueue).Int("targets", len(w.config.targets)).Msg("worker started")
	defer p.stop()
	host, _ := os.Hostname() // The process ID alone is still a usable name.
	activities.Announce(ctx, w.shared.Env, cmp.Or(options.Temporal.Identity, fmt.Sprintf("%d@%s", os.Getpid(), host)), p.standBy)
	return nil
}

// RegisterWorkflows registers every workflow with a worker, or with a replayer of histories.
func RegisterWorkflows(registry interface{ RegisterWorkflow(workflow any) }) {
	for _, workflow := range workflows.All() {
		registry.RegisterWorkflow(workflow)
	}
}
