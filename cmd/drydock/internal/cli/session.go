package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/user"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	sdklog "go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"k8s.io/klog/v2"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/starter"
)

// session is one run of the program: its streams, its global flags and its connections.
type session struct {
	in io.Reader
	// out and errOut replace control characters, and are for text. rawOut and rawErr pass everything through.
	out, errOut    io.Writer
	rawOut, rawErr io.Writer

	format                        format
	address, namespace, taskQueue string
	kubeconfig, context           string

	// command is nil until the command line has been accepted and the work begins.
	command *cobra.Command
	printed bool

	// dial, if set, replaces the network connection to Temporal.
	dial     func(context.Context, string) (net.Conn, error)
	temporal client.Client
	// temporalAt is the address of temporal, and clusterName names the cluster that the command acts on, once that is known.
	temporalAt, clusterName string
}

func newSession(in io.Reader, out, errOut io.Writer) *session {
	return &session{in: in, out: printable{out}, errOut: printable{errOut}, rawOut: out, rawErr: errOut, format: "text"}
}

func (s *session) close() {
	if s.temporal != nil {
		s.temporal.Close()
	}
}

// logger returns the logger of long-running commands, such as the worker. It also redirects client-go's log to it.
func (s *session) logger() zerolog.Logger {
	level, err := zerolog.ParseLevel(os.Getenv("DRYDOCK_LOG_LEVEL"))
	if err != nil || level == zerolog.NoLevel {
		level = zerolog.InfoLevel
	}
	out := s.rawErr
	if isTerminal(out) {
		out = zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly}
	}
	log := zerolog.New(zerolog.SyncWriter(out)).Level(level).With().Timestamp().Logger()
	klog.SetSlogLogger(slog.New(zerolog.NewSlogHandler(log)))
	return log
}

// temporalOptions reads the connection settings as the temporal CLI does, from its profiles and the TEMPORAL_*
// variables. Drydock's own flags override them.
func (s *session) temporalOptions(log zerolog.Logger) (client.Options, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return options, api.BadInput("reading Temporal's connection settings: %v", err)
	}
	options.HostPort = cmp.Or(s.address, options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(s.namespace, options.Namespace, client.DefaultNamespace)
	options.Logger = sdklog.NewStructuredLogger(slog.New(zerolog.NewSlogHandler(log)))
	return options, nil
}

// client connects to Temporal on its first use, and refuses one whose workers serve another cluster than the user means.
func (s *session) client(ctx context.Context) (*starter.Client, error) {
	if s.temporal != nil {
		return s.starter(), nil
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	if err := s.checkCluster(ctx); err != nil {
		s.close()
		s.temporal = nil
		return nil, err
	}
	return s.starter(), nil
}

func (s *session) starter() *starter.Client {
	return starter.New(s.temporal, starter.Options{TaskQueue: s.taskQueue, Requester: requester()})
}

func (s *session) connect(ctx context.Context) error {
	options, err := s.temporalOptions(zerolog.Nop())
	if err != nil {
		return err
	}
	if s.dial != nil {
		options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, grpc.WithContextDialer(s.dial))
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	s.temporalAt = options.HostPort
	if s.temporal, err = client.DialContext(ctx, options); err != nil {
		return fmt.Errorf("cannot reach Temporal at %s; check that it is running, or set TEMPORAL_ADDRESS or --address: %w",
			s.temporalAt, err)
	}
	return nil
}

// cluster connects to Kubernetes, for the few commands that call it directly instead of through a worker.
func (s *session) cluster() (*kube.Cluster, error) {
	cluster, err := kube.Connect(s.kubeconfig, s.context)
	if err == nil && s.temporal == nil {
		s.clusterName = cluster.Context
	}
	return cluster, err
}

func requester() string {
	if name := os.Getenv("DRYDOCK_REQUESTER"); name != "" {
		return name
	}
	name := "unknown"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	if host, err := os.Hostname(); err == nil {
		name += "@" + host
	}
	return name
}

// withClient turns a function that needs a Temporal connection into a cobra RunE function.
func (s *session) withClient(run func(ctx context.Context, c *starter.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := s.client(command.Context())
		if err != nil {
			return err
		}
		return run(command.Context(), c, args)
	}
}
