package cli

import (
	"cmp"
	"context"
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
	kubeconfig, context, release  string
	// localTemporal and localUI are tried if there is no release.
	localTemporal, localUI string

	// command is nil until the command line has been accepted and the work begins.
	command *cobra.Command
	printed bool

	emergency emergency

	// dial, if set, replaces the network connection to the address that was given.
	dial     func(context.Context, string) (net.Conn, error)
	temporal client.Client
	// temporalAt is the address of temporal, and clusterName names the cluster that the command acts on, once that is known.
	temporalAt, clusterName string
}

func newSession(in io.Reader, out, errOut io.Writer) *session {
	return &session{
		in: in, out: printable{out}, errOut: printable{errOut}, rawOut: out, rawErr: errOut, format: "text",
		localTemporal: client.DefaultHostPort, localUI: "localhost:8233",
	}
}

func (s *session) close() {
	s.showForecast()
	if s.temporal != nil {
		s.temporal.Close()
		s.temporal = nil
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

// givenOptions reads the connection settings as the temporal CLI does, from its profiles and the TEMPORAL_* variables.
// Drydock's own flags override them. The address and the namespace are empty if the user gave none.
func (s *session) givenOptions(log zerolog.Logger) (client.Options, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return options, api.BadInput("reading Temporal's connection settings: %v", err)
	}
	options.HostPort = cmp.Or(s.address, options.HostPort)
	options.Namespace = cmp.Or(s.namespace, options.Namespace)
	options.Logger = sdklog.NewStructuredLogger(slog.New(zerolog.NewSlogHandler(log)))
	return options, nil
}

// temporalOptions returns a worker's connection settings. A worker never looks for a release.
func (s *session) temporalOptions(log zerolog.Logger) (client.Options, error) {
	options, err := s.givenOptions(log)
	options.HostPort = cmp.Or(options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	return options, err
}

// client connects to Temporal on its first use, and refuses one whose workers serve another cluster than the user means.
func (s *session) client(ctx context.Context) (*starter.Client, error) {
	if s.temporal == nil {
		if err := s.connect(ctx); err != nil {
			s.close()
			return nil, err
		}
	}
	return s.starter(), nil
}

func (s *session) starter() *starter.Client {
	return starter.New(s.temporal, starter.Options{TaskQueue: s.taskQueue, Requester: requester()})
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
