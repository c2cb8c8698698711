package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/release"
)

// errNoRelease means that there is certainly no release. It is never used for a cluster that could not be asked.
var errNoRelease = errors.New("no release of Drydock")

// useRelease makes the session's next connection go to this release.
func (s *session) useRelease(namespace, name string) {
	s.close()
	s.release = namespace + "/" + name
}

// locate returns the cluster that the user means, and the release in it.
func (s *session) locate(ctx context.Context) (*kube.Cluster, release.Release, error) {
	cluster, err := kube.Connect(s.kubeconfig, s.context)
	if errors.Is(err, kube.ErrNoCluster) && s.kubeconfig == "" && !s.namesRelease() {
		// client-go passes over a file that does not exist, but whoever names one means a cluster.
		files := filepath.SplitList(os.Getenv("KUBECONFIG"))
		if len(files) > 0 && !slices.ContainsFunc(files, fileExists) {
			return nil, release.Release{}, api.BadInput("KUBECONFIG names %s, which does not exist; correct it, or pass --address", files[0])
		}
		return nil, release.Release{}, fmt.Errorf("no Kubernetes cluster is configured, so there is %w", errNoRelease)
	}
	if err != nil {
		return nil, release.Release{}, err
	}
	found, err := s.findRelease(ctx, cluster)
	return cluster, found, err
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// namesRelease reports whether the user said where the release is, in which case no other Temporal will do.
func (s *session) namesRelease() bool { return s.context != "" || s.release != "" }

// findRelease returns the release that --release names, or else the cluster's only one.
func (s *session) findRelease(ctx context.Context, cluster *kube.Cluster) (none release.Release, err error) {
	namespace, name, _ := strings.Cut(s.release, "/")
	if s.release != "" && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return none, api.BadInput("--release %q is not NAMESPACE/NAME, such as drydock/drydock", s.release)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	found, err := release.List(ctx, cluster, namespace)
	if errors.Is(err, context.Canceled) {
		return none, err
	}
	if err != nil {
		return none, api.Refused("nothing was changed: it is unknown whether Drydock is installed in the cluster of context %s: %v. "+
			"Choose a cluster with --context, a release with --release NAMESPACE/NAME, or a Temporal with --address HOST:PORT",
			cluster.Context, err)
	}
	found = slices.DeleteFunc(found, func(r release.Release) bool { return name != "" && r.Name != name })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return none, api.BadInput("the cluster of context %s has several releases of Drydock, %v; choose one with --release %s",
			cluster.Context, found, found[0])
	case s.release != "":
		return none, fmt.Errorf("the cluster of context %s has %w named %s", cluster.Context, errNoRelease, s.release)
	}
	return none, fmt.Errorf("the cluster of context %s has %w", cluster.Context, errNoRelease)
}
