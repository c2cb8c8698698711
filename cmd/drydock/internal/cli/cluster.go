package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/starter"
)

// checkClusterFlags rejects a cluster for a command that acts on a store directly. Its user would believe that the images
// of that cluster's workloads are kept.
func checkClusterFlags(command *cobra.Command) error {
	flags := command.Flags()
	if flags.Changed("root") && command.Name() != "gate" && (flags.Changed("context") || flags.Changed("kubeconfig")) {
		return errors.New("--root asks no cluster which images are in use, so --context and --kubeconfig do not apply; " +
			"name a TARGET instead of --root, or leave them out")
	}
	for _, name := range []string{"context", "kubeconfig", "release"} {
		flag := flags.Lookup(name)
		if flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty, which would mean any cluster; give it a value, or leave it out", name)
		}
	}
	return nil
}

// checkCluster refuses a Temporal whose workers serve another cluster than the one that the user means. Temporal's address
// alone does not say which that is, because a port-forward to any cluster has the same one. If the cluster is named, by a
// flag or by its release, it also refuses workers whose cluster is unknown.
func (s *session) checkCluster(ctx context.Context, named bool) error {
	own, id, err := s.ownCluster(ctx)
	var workers api.Cluster
	if err == nil {
		workers, err = s.workersCluster(ctx)
	}
	switch {
	case err == nil && workers.ID == id:
		s.clusterName = own
		return nil
	case err == nil:
		return api.Refused("nothing was changed: the worker behind Temporal at %s serves cluster %s, and not that of context %s. "+
			"Pass that context's Temporal with --address, or the worker's cluster with --context; "+
			"to reach that context's release, give no address and no task queue",
			s.temporalAt, describeCluster(workers), own)
	case !named:
		// The current context is only a hint, and a user of Temporal needs no kubeconfig.
		return nil
	case apierrors.IsForbidden(err) && s.decides():
		return nil
	case api.CauseOf(err) == api.CauseBadInput, errors.Is(err, starter.ErrNoWorker):
		return err
	}
	return api.Refused("nothing was changed: "+
		"it is unknown whether the worker behind Temporal at %s serves the cluster that you named: %v. "+
		"To act on that worker's cluster, whichever it is, give --address without --context, --kubeconfig and --release", s.temporalAt, err)
}

// decides reports whether the command approves, rejects or grants an override. It writes to the user's cluster, where no other
// cluster's worker would see it, so its user needs no permission to identify that cluster.
func (s *session) decides() bool {
	return s.command != nil && slices.Contains([]string{"approve", "reject", "override"}, s.command.Name())
}

// ownCluster returns the name of the user's context, and the ID of its cluster.
func (s *session) ownCluster(ctx context.Context) (name, id string, err error) {
	cluster, err := kube.Connect(s.kubeconfig, s.context)
	if err != nil {
		return "", "", err
	}
	id, err = cluster.ID(ctx)
	return cluster.Context, id, err
}

// workersCluster asks a worker. The result may have a name even if there is an error.
func (s *session) workersCluster(ctx context.Context) (api.Cluster, error) {
	cluster, err := starter.Call[api.Cluster](ctx, s.starter(), api.WorkflowGetCluster)
	switch {
	case api.CauseOf(err) == api.CauseBadInput:
		return cluster, errors.New("the worker is too old to say, so upgrade it")
	case err == nil && cluster.ID == "":
		return cluster, errors.New("the worker failed at " + cluster.Problem)
	}
	return cluster, err
}

// nameCluster returns what a question calls the cluster that the command acts on, or "" if it acts on none. The user's own
// name for it comes first.
func (s *session) nameCluster(ctx context.Context) string {
	if s.clusterName != "" || s.temporal == nil {
		return s.clusterName
	}
	workers, err := s.workersCluster(ctx)
	if err != nil {
		return cmp.Or(workers.Name, "behind Temporal at "+s.temporalAt)
	}
	if name, id, err := s.ownCluster(ctx); err == nil && id == workers.ID && name != kube.InCluster {
		return name
	}
	return describeCluster(workers)
}

func describeCluster(cluster api.Cluster) string {
	return cmp.Or(cluster.Name, fmt.Sprintf("%.8s (the UID of kube-system)", cluster.ID))
}
