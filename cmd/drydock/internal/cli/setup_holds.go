package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
)

func setupHoldsCommand(s *session) *cobra.Command {
	var account string
	command := setupCommand(s, "holds APP_NAMESPACE...",
		"Print the admission policy that limits how the worker may change volumes, which the chart installs by itself",
		func(_ context.Context, namespace string, apps []string) (string, error) {
			if len(validation.IsDNS1123Subdomain(account)) > 0 {
				return "", api.BadInput("--service-account: %q is not a valid name", account)
			}
			for _, name := range apps {
				if len(validation.IsDNS1123Label(name)) > 0 {
					return "", api.BadInput("%q is not a valid namespace name; give each of apps.namespaces as an argument", name)
				}
			}
			return deploy.Holds(namespace, account, apps), nil
		})
	command.Args = cobra.MinimumNArgs(1)
	command.Flags().Lookup("namespace").Usage = "the `NAMESPACE` of the worker's service account"
	command.Flags().StringVar(&account, "service-account", "drydock", "the `NAME` of the worker's service account")
	return command
}
