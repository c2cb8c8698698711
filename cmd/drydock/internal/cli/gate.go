package cli

import (
	"context"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/gate"
	"github.com/drydock-ops/drydock/internal/registry/gate/server"
	"github.com/drydock-ops/drydock/internal/registry/store"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

func init() { register(gateCommand) }

func gateCommand(s *session) *cobra.Command {
	var config server.Config
	var upstream, admission string
	command := &cobra.Command{
		Use:   "gate --root DIR --upstream URL --listen ADDR",
		Short: "Run a proxy in front of a registry, so that it can be collected while it runs",
		Long: "Run a proxy in front of a registry, so that it can be collected while it runs.\n\n" +
			"For a directory, run the gate as the registry's user, on the same machine. For a bucket, run one in front of each\n" +
			"replica, with the usual AWS variables. Every client must go through a gate.\n" +
			"On Kubernetes, \"drydock registry attach\" sets this up.",
		Example: "  drydock gate --root /var/lib/registry --upstream http://127.0.0.1:5080 --listen :5000\n" +
			"  drydock gate --root s3://images/registry --upstream http://127.0.0.1:5080 --listen :5000",
		Args: arguments(),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if config.Root == "" || upstream == "" || config.Listen == "" {
				return api.BadInput("the gate needs --root, --upstream and --listen")
			}
			config.Upstream, err = url.Parse(upstream)
			if err != nil {
				return api.BadInput("--upstream must be the registry's URL, such as http://127.0.0.1:5080")
			}
			config.Log, config.MemoryLimit = s.logger(), server.LimitMemory()
			if admission != "" {
				if err := s.followAdmission(&config, admission); err != nil {
					return err
				}
			}
			return server.Run(command.Context(), config)
		},
	}
	flags := command.Flags()
	flags.StringVar(&config.Root, "root", "", "the registry's rootdirectory, or s3://BUCKET/PREFIX")
	flags.StringVar(&upstream, "upstream", "", "the registry's own URL, such as http://127.0.0.1:5080")
	flags.StringVar(&config.Listen, "listen", "", "the address on which to serve the registry's clients, such as :5000")
	flags.StringVar(&config.MetricsListen, "metrics-listen", "", "the address for /metrics and /readyz")
	flags.StringVar(&config.TLS.Certificate, "tls-cert", "", "serve TLS with this certificate, which is read again when it changes")
	flags.StringVar(&config.TLS.Key, "tls-key", "", "the certificate's key")
	flags.StringArrayVar(&config.TLS.ClientCAs, "tls-client-ca", nil, "require a client certificate from this authority; repeatable")
	flags.StringVar(&config.TLS.ClientAuth, "tls-client-auth", "",
		"how to check client certificates, with the values of the registry's http.tls.clientauth")
	flags.StringVar(&config.TLS.MinVersion, "tls-min-version", "", "the oldest TLS version to accept: tls1.2 (the default) or tls1.3")
	flags.StringVar(&admission, "admission", "",
		"in a pod, the name of the ConfigMap that pauses writes, and of the Lease in which the gate confirms that")
	return command
}

// followAdmission makes a gate that runs in a pod pause and resume writes as the named ConfigMap says.
func (s *session) followAdmission(config *server.Config, name string) error {
	follower := sidecar.Follower{
		Name: name, Log: config.Log, SELinuxLevel: sidecar.OwnSELinuxLevel(),
		Namespace: os.Getenv(sidecar.EnvNamespace), PodUID: os.Getenv(sidecar.EnvPodUID), Node: os.Getenv(sidecar.EnvNode),
	}
	if follower.Namespace == "" || follower.PodUID == "" || follower.Node == "" {
		return api.BadInput("--admission needs the variables %s, %s and %s, which \"drydock registry attach\" sets",
			sidecar.EnvNamespace, sidecar.EnvPodUID, sidecar.EnvNode)
	}
	cluster, err := s.cluster()
	if err != nil {
		return err
	}
	config.CacheIsOff = true // Attaching turns the cache off, and the worker checks that before every collection.
	config.Follow = func(ctx context.Context, g *gate.Gate) {
		follower.Client, follower.Gate = cluster, g
		follower.Run(ctx)
	}
	root, err := store.ParseRoot(config.Root)
	if err != nil {
		return err
	}
	if root.InBucket() {
		return kuberegistry.AdoptAccess()
	}
	// In a pod the root comes from the registry's own configuration, so it cannot be a typo. It may not exist before
	// the first push.
	return claim.MkdirAll(config.Root)
}
