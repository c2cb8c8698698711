package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/kube"
)

func init() {
	register(func(s *session) *cobra.Command {
		kubeconfig := setupCommand(s, "kubeconfig CONTEXT...",
			`Print a kubeconfig with the token of the account from "drydock setup reader" in each context`, s.readerKubeconfig)
		kubeconfig.Args = cobra.MinimumNArgs(1)
		return group("setup", "Print what a cluster needs for approvals and held volumes, or to be asked which images it uses", kubeconfig,
			setupCommand(s, "approvals", "Print the admission policies and Roles for approvals and overrides, which the chart installs by itself",
				manifests(deploy.Approvals)),
			setupCommand(s, "reader", "Print a service account that may only list workloads, to see which images they use",
				manifests(deploy.Reader)),
			setupHoldsCommand(s))
	})
}

type printer func(ctx context.Context, namespace string, args []string) (string, error)

func manifests(of func(namespace string) string) printer {
	return func(_ context.Context, namespace string, _ []string) (string, error) { return of(namespace), nil }
}

func setupCommand(s *session, use, short string, text printer) *cobra.Command {
	var namespace string
	command := &cobra.Command{
		Use: use, Short: short, Args: arguments(),
		RunE: func(command *cobra.Command, args []string) error {
			if len(validation.IsDNS1123Label(namespace)) > 0 {
				return api.BadInput("--namespace: %q is not a valid namespace name", namespace)
			}
			printed, err := text(command.Context(), namespace, args)
			fmt.Fprint(s.rawOut, printed)
			return err
		},
	}
	command.Flags().StringVarP(&namespace, "namespace", "n", "drydock", "the `NAMESPACE` of the objects, which must exist")
	return command
}

func (s *session) readerKubeconfig(ctx context.Context, namespace string, contexts []string) (string, error) {
	config := clientcmdapi.NewConfig()
	for _, name := range contexts {
		cluster, err := kube.Connect(s.kubeconfig, name)
		if err != nil {
			return "", err
		}
		if config.Clusters[name], config.AuthInfos[name], err = cluster.ReaderAccess(ctx, namespace); err != nil {
			return "", fmt.Errorf("context %s: %w", name, err)
		}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	text, err := clientcmd.Write(*config)
	return string(text), err
}
