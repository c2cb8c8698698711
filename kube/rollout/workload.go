// Package rollout is the toolkit with which Drydock attaches a container to a Deployment or a StatefulSet, and
// detaches it again, without leaving the workload down.
//
// The caller describes the pod template that it wants in a Plan. The Plan can be printed as a patch, or applied.
// Applying it submits the new pod to the API server as a dry run, changes the template, watches the rollout, and
// rolls back if the new pods do not serve.
package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drydock-ops/drydock/kube"
)

// Kind is the Kubernetes kind of a workload.
type Kind string

// These are the kinds of workload that the package can change.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
)

// ReplicaSet is a kind of workload that the package can only read, because a change of its template replaces no pod.
const ReplicaSet Kind = "ReplicaSet"

// Workload names a workload of one of those kinds.
type Workload struct {
	Cluster         *kube.Cluster
	Kind            Kind
	Namespace, Name string
}

func (w Workload) String() string { return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name) }

// kubectl returns a quoted kubectl command for this workload, for use in messages.
func (w Workload) kubectl(verb string) string {
	return fmt.Sprintf(`"kubectl %s -n %s %s/%s"`, verb, w.Namespace, strings.ToLower(string(w.Kind)), w.Name)
}

// State is a snapshot of a workload, in terms that apply to both kinds.
type State struct {
	Template *corev1.PodTemplateSpec
	// Overlaps is true if a rollout can start a new pod while the pod that it replaces is still running.
	Overlaps bool
	// Set is the workload itself if it is a StatefulSet, and nil otherwise.
	Set *appsv1.StatefulSet

	meta     metav1.ObjectMeta
	selector *metav1.LabelSelector
	paused   bool
	// pods are the workload's own pods. Workload.look fills them in, and Workload.Get does not.
	pods []corev1.Pod
	// blind is true if the user is not allowed to list pods, so that only the controller's counts are known.
	blind bool
	// observed is false until the controller has seen the current spec. Until then its counts are stale.
	observed bool
	// These are counts of pods. Those in kept are the ones that the update strategy does not replace.
	want, kept, total, updated, ready int32
	// surges is true if a new pod must be ready before an old one may stop.
	surges bool
	// failure is the controller's explanation of why it cannot create a pod, if it gives one.
	failure string

	// update writes the whole workload back, including any edit to Template, and returns the result.
	update func(context.Context, metav1.UpdateOptions) (*State, error)
	// patch sends a strategic merge patch for the workload, and returns the result.
	patch func(context.Context, Patch, metav1.PatchOptions) (*State, error)
}

// Get reads the workload, but not its pods.
func (w Workload) Get(ctx context.Context) (*State, error) {
	s, err := w.read(ctx)
	return s, kube.Found(err, string(w.Kind), w.Namespace+"/"+w.Name)
}

// Exists reports whether there is a workload of this kind and name.
func (w Workload) Exists(ctx context.Context) (bool, error) {
	_, err := w.read(ctx)
	return err == nil, kube.Found(kube.IgnoreNotFound(err), string(w.Kind), w.Namespace+"/"+w.Name)
}

func (w Workload) read(ctx context.Context) (*State, error) {
	switch w.Kind {
	case StatefulSet:
		return get(ctx, w.Cluster.AppsV1().StatefulSets(w.Namespace), w.Name, statefulSetState)
	case ReplicaSet:
		return get(ctx, w.Cluster.AppsV1().ReplicaSets(w.Namespace), w.Name, replicaSetState)
	}
	return get(ctx, w.Cluster.AppsV1().Deployments(w.Namespace), w.Name, deploymentState)
}

// Reference identifies the workload that s was read from.
func (w Workload) Reference(s *State) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "apps/v1", Kind: string(w.Kind), Namespace: w.Namespace, Name: w.Name, UID: s.meta.UID}
}

// client is the part of client-go's typed clients that this package uses.
type client[T metav1.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, sub ...string) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

func get[T metav1.Object](ctx context.Context, client client[T], name string, stateOf func(T) *State) (*State, error) {
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	result := func(written T, err error) (*State, error) {
		if err != nil {
			return nil, err
		}
		return stateOf(written), nil
	}
	s := stateOf(object)
	s.update = func(ctx context.Context, options metav1.UpdateOptions) (*State, error) {
		return result(client.Update(ctx, object, options))
	}
	s.patch = func(ctx context.Context, patch Patch, options metav1.PatchOptions) (*State, error) {
		return result(Send(ctx, client, name, patch, options))
	}
	return s, nil
}

func deploymentState(d *appsv1.Deployment) *State {
	s := &State{
		Template: &d.Spec.Template, Overlaps: d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType,
		meta: d.ObjectMeta, selector: d.Spec.Selector, paused: d.Spec.Paused, observed: d.Status.ObservedGeneration >= d.Generation,
		want: replicas(d.Spec.Replicas), total: d.Status.Replicas,
		updated: d.Status.UpdatedReplicas, ready: d.Status.AvailableReplicas, surges: surges(d),
	}
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			s.failure = condition.Message
		}
	}
	return s
}

// replicas applies Kubernetes' default of one replica.
func replicas(count *int32) int32 { return *cmp.Or(count, new(int32(1))) }

// surges reports whether a rolling update needs an extra pod. It follows the Deployment controller, which stops an
// old pod first if maxSurge and maxUnavailable both round to zero.
func surges(d *appsv1.Deployment) bool {
	rolling, count := d.Spec.Strategy.RollingUpdate, int(replicas(d.Spec.Replicas))
	if rolling == nil {
		return false
	}
	// The API server has validated both values, so neither conversion can fail.
	surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, count, true)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, count, false)
	return surge > 0 && unavailable == 0
}

func statefulSetState(set *appsv1.StatefulSet) *State {
	return &State{
		Template: &set.Spec.Template, Set: set,
		meta: set.ObjectMeta, selector: set.Spec.Selector, observed: set.Status.ObservedGeneration >= set.Generation,
		want: replicas(set.Spec.Replicas), kept: Kept(set), total: set.Status.Replicas,
		updated: set.Status.UpdatedReplicas, ready: set.Status.ReadyReplicas,
	}
}

func replicaSetState(set *appsv1.ReplicaSet) *State {
	return &State{Template: &set.Spec.Template, meta: set.ObjectMeta, selector: set.Spec.Selector, want: replicas(set.Spec.Replicas)}
}

// Kept counts the pods of a StatefulSet that a change of its template does not replace, because of the OnDelete
// strategy or a partition.
func Kept(set *appsv1.StatefulSet) int32 {
	switch strategy := set.Spec.UpdateStrategy; {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return replicas(set.Spec.Replicas)
	case strategy.RollingUpdate != nil && strategy.RollingUpdate.Partition != nil:
		return *strategy.RollingUpdate.Partition
	}
	return 0
}

// Selected lists the pods that match the workload's selector, whether or not the workload owns them.
func (w Workload) Selected(ctx context.Context, s *State) ([]corev1.Pod, error) {
	pods, err := w.Cluster.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(s.selector)})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", w, err)
	}
	return pods.Items, nil
}

// look reads the workload together with the pods that it owns.
func (w Workload) look(ctx context.Context) (*State, error) {
	s, err := w.Get(ctx)
	if err != nil {
		return nil, err
	}
	pods, err := w.Selected(ctx, s)
	s.blind = apierrors.IsForbidden(err)
	if err != nil && !s.blind {
		return nil, err
	}
	s.pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !w.Owns(&pod) })
	return s, nil
}

// Owns reports whether the workload controls a pod. Other pods can have the same labels, such as those of a CronJob
// from the same Helm chart.
func (w Workload) Owns(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	switch {
	case owner == nil:
		return false
	case w.Kind != Deployment:
		return owner.Kind == string(w.Kind) && owner.Name == w.Name
	}
	// A ReplicaSet's name is its Deployment's name, truncated if it is long, followed by the hash of the template.
	name := strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	return owner.Kind == "ReplicaSet" && strings.HasPrefix(w.Name, name)
}

func (w Workload) watches() []kube.Watch {
	own := kube.Watching(w.Cluster.AppsV1().Deployments(w.Namespace), kube.Named(w.Name))
	if w.Kind == StatefulSet {
		own = kube.Watching(w.Cluster.AppsV1().StatefulSets(w.Namespace), kube.Named(w.Name))
	}
	return []kube.Watch{own, kube.Watching(w.Cluster.CoreV1().Pods(w.Namespace), metav1.ListOptions{})}
}

// Ready reports whether a pod is ready and is not being deleted.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
