// Package rollout changes the pod template of a Deployment or a StatefulSet without leaving it down. It tries
// the new pod against the API server, watches the rollout, and puts the old template back if that goes wrong.
package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drydock-ops/drydock/kube"
)

// Kind is the kind of a workload.
type Kind string

// The kinds whose template can be changed.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
)

// Workload names a Deployment or a StatefulSet.
type Workload struct {
	Cluster         *kube.Cluster
	Kind            Kind
	Namespace, Name string
}

func (w Workload) String() string { return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name) }

// kubectl is the command that does something to the workload.
func (w Workload) kubectl(verb string) string {
	return fmt.Sprintf(`"kubectl %s -n %s %s/%s"`, verb, w.Namespace, strings.ToLower(string(w.Kind)), w.Name)
}

// state is a workload and its pods at one moment, in terms that suit both kinds.
type state struct {
	meta     metav1.ObjectMeta
	selector *metav1.LabelSelector
	template *corev1.PodTemplateSpec
	pods     []corev1.Pod
	// blind is set if the user may not list pods, so that only the controller's counts are known.
	blind bool
	// observed is false while the counts are those of an earlier spec.
	observed bool
	// kept counts the pods that the update strategy does not replace.
	want, kept, total, updated, ready int32
	// surges is set if a new pod must be ready before an old one stops.
	surges bool
	// failure is why the controller cannot create a pod, if it says so.
	failure string
	// set is nil for a Deployment.
	set *appsv1.StatefulSet
	// save writes the object back, with any change to its template.
	save func(context.Context) error
}

func (w Workload) look(ctx context.Context) (*state, error) {
	read := w.deployment
	if w.Kind == StatefulSet {
		read = w.statefulSet
	}
	s, err := read(ctx)
	if err != nil {
		return nil, kube.Found(err, string(w.Kind), w.Namespace+"/"+w.Name)
	}
	pods, err := w.Cluster.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(s.selector)})
	if apierrors.IsForbidden(err) {
		s.blind = true
		return s, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", w, err)
	}
	s.pods = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !w.Owns(&pod) })
	return s, nil
}

// Owns tells the workload's pods from others that have its labels, such as those of a chart's CronJob.
func (w Workload) Owns(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	switch {
	case owner == nil:
		return false
	case w.Kind == StatefulSet:
		return owner.Kind == string(StatefulSet) && owner.Name == w.Name
	}
	// A ReplicaSet is named after its Deployment, cut short if need be, and the hash of its template.
	name := strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	return owner.Kind == "ReplicaSet" && strings.HasPrefix(w.Name, name)
}

func (w Workload) deployment(ctx context.Context) (*state, error) {
	client := w.Cluster.AppsV1().Deployments(w.Namespace)
	d, err := client.Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	s := &state{
		meta: d.ObjectMeta, selector: d.Spec.Selector, template: &d.Spec.Template, observed: d.Status.ObservedGeneration >= d.Generation,
		want: *d.Spec.Replicas, total: d.Status.Replicas, updated: d.Status.UpdatedReplicas, ready: d.Status.AvailableReplicas, surges: surges(d),
		save: func(ctx context.Context) error {
			_, err := client.Update(ctx, d, metav1.UpdateOptions{})
			return err
		},
	}
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			s.failure = condition.Message
		}
	}
	return s, nil
}

// surges follows the Deployment controller, which stops an old pod first if both limits come to zero.
func surges(d *appsv1.Deployment) bool {
	rolling, replicas := d.Spec.Strategy.RollingUpdate, int(*d.Spec.Replicas)
	if rolling == nil {
		return false
	}
	// The API server has validated both values.
	surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, replicas, true)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false)
	return surge > 0 && unavailable == 0
}

func (w Workload) statefulSet(ctx context.Context) (*state, error) {
	client := w.Cluster.AppsV1().StatefulSets(w.Namespace)
	set, err := client.Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &state{
		meta: set.ObjectMeta, selector: set.Spec.Selector, template: &set.Spec.Template, observed: set.Status.ObservedGeneration >= set.Generation,
		want: *set.Spec.Replicas, kept: Kept(set), total: set.Status.Replicas, updated: set.Status.UpdatedReplicas, ready: set.Status.ReadyReplicas, set: set,
		save: func(ctx context.Context) error {
			_, err := client.Update(ctx, set, metav1.UpdateOptions{})
			return err
		},
	}, nil
}

// Kept counts the pods of a StatefulSet that a change of its template does not replace.
func Kept(set *appsv1.StatefulSet) int32 {
	switch strategy := set.Spec.UpdateStrategy; {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return *set.Spec.Replicas
	case strategy.RollingUpdate != nil && strategy.RollingUpdate.Partition != nil:
		return *strategy.RollingUpdate.Partition
	}
	return 0
}

func (w Workload) watches() []kube.Watch {
	own := kube.Watching(w.Cluster.AppsV1().Deployments(w.Namespace), kube.Named(w.Name))
	if w.Kind == StatefulSet {
		own = kube.Watching(w.Cluster.AppsV1().StatefulSets(w.Namespace), kube.Named(w.Name))
	}
	return []kube.Watch{own, kube.Watching(w.Cluster.CoreV1().Pods(w.Namespace), metav1.ListOptions{})}
}

// Ready reports whether a pod serves, and is not on its way out.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
