package postgres

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/postgres/patroni"
)

func patroniOf(cluster *kube.Cluster, c Config) patroni.Cluster {
	return patroni.Cluster{Kube: cluster, Namespace: c.Namespace, Config: *c.Patroni}
}

// patroniState returns what Patroni has stored in Kubernetes, or the zero value for a target without Patroni.
func (s site) patroniState(ctx context.Context) (patroni.State, error) {
	if s.config.Patroni == nil {
		return patroni.State{}, nil
	}
	return patroniOf(s.cluster, s.config).Read(ctx)
}

// These match the environment variables that tell Patroni, or Zalando's Spilo image, where to keep Patroni's state.
var (
	otherStoreVariable      = regexp.MustCompile(`^PATRONI_(ETCD3?|CONSUL|ZOOKEEPER|EXHIBITOR|RAFT)_(HOSTS?|URL|PROXY|SRV|SELF_ADDR)$`)
	spiloOtherStoreVariable = regexp.MustCompile(`^(ETCD3?|CONSUL|ZOOKEEPER|EXHIBITOR)_(HOSTS?|URL|DISCOVERY_DOMAIN)$`)
	kubernetesVariable      = regexp.MustCompile(`^(PATRONI_KUBERNETES_.*|DCS_ENABLE_KUBERNETES_API)$`)
)

// variable returns the name of the first environment variable of the database's container that matches and has a value,
// or "".
func (l layout) variable(pattern *regexp.Regexp) string {
	for _, v := range l.container.Env {
		if pattern.MatchString(v.Name) && (v.Value != "" || v.ValueFrom != nil) {
			return v.Name
		}
	}
	return ""
}

// otherStore returns the name of a variable that makes Patroni keep its state outside Kubernetes, such as in etcd, or
// "".
func (l layout) otherStore() string {
	spilo := slices.ContainsFunc(l.container.Env, func(v corev1.EnvVar) bool { return v.Name == "SCOPE" })
	name := l.variable(spiloOtherStoreVariable)
	if spilo && name != "" && l.variable(kubernetesVariable) == "" {
		return name
	}
	return l.variable(otherStoreVariable)
}

// startsPatroni reports whether the container's command or environment shows that it runs Patroni.
func (l layout) startsPatroni() bool {
	words := strings.Fields(strings.Join(slices.Concat(l.container.Command, l.container.Args), " "))
	for i, word := range words {
		if path.Base(word) == "patroni" && (i == 0 || words[i-1] == "exec" || words[i-1] == "-c" || words[i-1] == "--") {
			return true
		}
	}
	return l.variable(kubernetesVariable) != ""
}

// checkPatroni refuses a Patroni cluster that a restore could not completely stop and reset. It reports whether Patroni
// is known to keep its state in Kubernetes. If not, the executor looks for signs of Patroni in the data directory.
func (s site) checkPatroni(ctx context.Context) (inKubernetes bool, err error) {
	container := fmt.Sprintf("container %s of StatefulSet %s/%s", s.container.Name, s.set.Namespace, s.set.Name)
	if name := s.otherStore(); name != "" {
		return false, postgres.PatroniElsewhere(container+" sets "+name+" for Patroni", "")
	}
	if s.config.Patroni == nil {
		if s.startsPatroni() {
			return false, postgres.PatroniElsewhere(container+" runs Patroni", "")
		}
		return false, nil
	}
	state, err := s.patroniState(ctx)
	if err != nil {
		return false, err
	}
	if err := s.checkOtherMembers(ctx, state); err != nil {
		return false, err
	}
	var silent bool
	for _, pod := range s.members(s.pods) {
		member, _ := patroni.Member(&pod)
		if member {
			return true, nil
		}
		silent = silent || s.runningFor(&pod) > patroniSilence
	}
	// If a member has run for a while without annotating its pod, the state in Kubernetes is stale: Patroni has moved
	// to another store.
	return s.variable(kubernetesVariable) != "" || (state.Configured && !silent), nil
}

// patroniSilence is far longer than a Patroni that uses Kubernetes takes to annotate its pod.
const patroniSilence = 2 * time.Minute

func (l layout) runningFor(pod *corev1.Pod) time.Duration {
	for _, status := range pod.Status.ContainerStatuses {
		running := status.State.Running
		if running != nil && status.Name == l.container.Name {
			return time.Since(running.StartedAt.Time)
		}
	}
	return 0
}

// members returns the pods that belong to the StatefulSet.
func (l layout) members(pods []corev1.Pod) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !kube.OwnedBy(&pod, string(l.set.UID)) })
}

// checkOtherMembers refuses a Patroni cluster that has members outside the StatefulSet, even ones that are scaled to
// zero.
func (s site) checkOtherMembers(ctx context.Context, state patroni.State) error {
	scope := s.config.Patroni.Scope
	refuse := func(kind, name string) error {
		return api.Refused("%s %s/%s is a member of Patroni's scope %s outside StatefulSet %s; "+
			"it would keep the old data, and could become the leader. "+
			"Delete it and its PVCs first, or restore into another target with --into", kind, s.config.Namespace, name, scope, s.set.Name)
	}
	own := s.set.Spec.Template.Labels
	for _, pod := range s.pods {
		_, isMember := patroni.StatusOf(&pod)
		if isMember && !kube.OwnedBy(&pod, string(s.set.UID)) && state.SameScope(own, pod.Labels) {
			return refuse("pod", pod.Name)
		}
	}
	sets, err := s.cluster.AppsV1().StatefulSets(s.config.Namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil // An earlier release's Role cannot list StatefulSets, and restores must keep working with it.
	}
	if err != nil {
		return fmt.Errorf("listing the StatefulSets of namespace %s: %w", s.config.Namespace, err)
	}
	for _, other := range sets.Items {
		if other.UID != s.set.UID && state.SameScope(own, other.Spec.Template.Labels) && s.isLike(&other) {
			return refuse("StatefulSet", other.Name)
		}
	}
	return nil
}

// isLike reports whether another StatefulSet runs the database too, unlike a connection pooler that only shares its
// labels.
func (l layout) isLike(other *appsv1.StatefulSet) bool {
	return slices.ContainsFunc(other.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return c.Name == l.container.Name && len(c.VolumeMounts) > 0
	})
}
