package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/release"
)

// connect connects to the Temporal at the address that the user gave, or else to that of the cluster's release. It tries
// this machine only if there is certainly no release, and the user named no place to look for one.
func (s *session) connect(ctx context.Context) error {
	options, err := s.givenOptions(zerolog.Nop())
	if err != nil {
		return err
	}
	if options.HostPort != "" && s.release == "" {
		return s.connectAsGiven(ctx, options)
	}
	cluster, found, err := s.locate(ctx)
	switch {
	case err == nil:
		return s.connectToRelease(ctx, options, cluster, found)
	case !errors.Is(err, errNoRelease):
		return err
	case s.namesRelease():
		return fmt.Errorf(`%w; install one with "drydock install", or pass the address of your worker's Temporal with --address`, err)
	}
	options.HostPort = s.localTemporal
	if local := s.connectAt(ctx, options); local != nil {
		return fmt.Errorf(`%w; install one with "drydock install". Drydock also %w`, err, local)
	}
	return s.checkCluster(ctx, s.kubeconfig != "")
}

// connectAsGiven trusts the user's address, unless the user also named a cluster.
func (s *session) connectAsGiven(ctx context.Context, options client.Options) error {
	if s.dial != nil {
		options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, grpc.WithContextDialer(s.dial))
	}
	if s.context != "" || s.kubeconfig != "" {
		return s.connectAndCheck(ctx, options)
	}
	return s.connectAt(ctx, options)
}

// connectAt connects without a tunnel.
func (s *session) connectAt(ctx context.Context, options client.Options) error {
	if err := s.dialTemporal(ctx, options); err != nil {
		return fmt.Errorf("cannot reach Temporal at %s; check that it is running, or set TEMPORAL_ADDRESS or --address: %w",
			options.HostPort, err)
	}
	s.temporalAt = options.HostPort
	return nil
}

func (s *session) dialTemporal(ctx context.Context, options client.Options) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	s.temporal, err = client.DialContext(ctx, options)
	return err
}

// connectToRelease connects as the release's workers do. The user's own namespace and task queue come first.
func (s *session) connectToRelease(ctx context.Context, given client.Options, cluster *kube.Cluster, r release.Release) error {
	given.Namespace = cmp.Or(given.Namespace, r.Temporal.Namespace)
	if os.Getenv("DRYDOCK_TASK_QUEUE") == "" && (s.command == nil || !s.command.Flags().Changed("task-queue")) {
		s.taskQueue = cmp.Or(r.Temporal.TaskQueue, api.DefaultTaskQueue)
	}
	if s.address != "" || r.Temporal.Private && given.HostPort != "" {
		return s.connectAndCheck(ctx, given)
	}
	if r.Temporal.Private || r.Temporal.Address == "" {
		return api.BadInput("the workers of release %s reach Temporal with secrets, which this command does not read; "+
			"set your own, such as TEMPORAL_API_KEY or TEMPORAL_TLS_CLIENT_CERT_PATH, and add: --release %s --address %s",
			r, r, api.ShellWord(cmp.Or(r.Temporal.Address, "HOST:PORT")))
	}
	// The user's credentials stay behind, because they must not go to an address that was merely read from a cluster.
	options := client.Options{HostPort: r.Temporal.Address, Namespace: given.Namespace, Logger: given.Logger}
	if r.Temporal.TLS || r.Temporal.ServerName != "" {
		options.ConnectionOptions.TLS = &tls.Config{ServerName: r.Temporal.ServerName}
	}
	tunnel, err := r.Tunnel(ctx, cluster)
	if err != nil {
		return fmt.Errorf("cannot reach Temporal of release %s; pass its address with --address: %w", r, err)
	}
	if tunnel == nil {
		return s.connectAndCheck(ctx, options)
	}
	if err := s.connectThrough(ctx, options, tunnel); err != nil {
		return fmt.Errorf("cannot reach Temporal of release %s in the cluster of context %s: %w", r, cluster.Context, err)
	}
	s.temporalAt = r.Temporal.Address
	if s.taskQueue != r.Temporal.TaskQueue || options.Namespace != r.Temporal.Namespace {
		return s.checkCluster(ctx, true) // Another cluster's workers may share this Temporal.
	}
	s.clusterName = cluster.Context
	return nil
}

// connectAndCheck connects to an address that only might lead to the workers of the user's cluster.
func (s *session) connectAndCheck(ctx context.Context, options client.Options) error {
	if err := s.connectAt(ctx, options); err != nil {
		return err
	}
	return s.checkCluster(ctx, true)
}

// restartPatience is how long a command waits for Temporal's pod before it has started anything.
const restartPatience = 30 * time.Second

// connectThrough connects through a tunnel. gRPC dials it again whenever the connection breaks.
func (s *session) connectThrough(ctx context.Context, options client.Options, tunnel *release.Tunnel) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := tunnel.Dial(ctx)
		if kube.Rejected(err) {
			giveUp(err)
		}
		return conn, err
	}
	// This scheme keeps gRPC from looking up a name that only the cluster knows.
	options.HostPort = "passthrough:///" + options.HostPort
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithContextDialer(dial)}
	for deadline := time.Now().Add(restartPatience); ; kube.Sleep(ctx, time.Second) {
		err := s.dialTemporal(ctx, options)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
}
