package stop

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Kind is a kind of workload.
type Kind string

// These are the kinds of workload that can be stopped.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	CronJob     Kind = "CronJob"
)

// Workload names a Deployment, StatefulSet or CronJob.
type Workload struct {
	// Kind is Deployment, StatefulSet or CronJob.
	Kind Kind `json:"kind"`
	// Name is the workload's name.
	Name string `json:"name"`
}

func (w Workload) String() string { return string(w.Kind) + " " + w.Name }

// Validate returns api.BadInput if the kind is not supported or the name is not valid.
func (w Workload) Validate() error {
	if w.Kind != Deployment && w.Kind != StatefulSet && w.Kind != CronJob {
		return api.BadInput("kind must be Deployment, StatefulSet or CronJob, not %q", w.Kind)
	}
	if len(validation.IsDNS1123Subdomain(w.Name)) > 0 {
		return api.BadInput("%q is not a valid name for a %s", w.Name, w.Kind)
	}
	return nil
}

// made reports whether the pod belongs to this workload. It must agree with the admission policy, which can see only
// the pod, so both rely on the names that Kubernetes' controllers give to a pod's owner.
func (w Workload) made(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case owner == nil:
		return false
	case w.Kind == Deployment:
		return owner.Kind == "ReplicaSet" && owner.Name == w.Name+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	case w.Kind == StatefulSet:
		return owner.Kind == "StatefulSet" && owner.Name == w.Name
	}
	return owner.Kind == "Job" && regexp.MustCompile(w.jobNames()).MatchString(owner.Name)
}

// adopt makes a pod look as if the workload had made it.
func (m Member) adopt(pod *corev1.Pod) {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: string(m.Kind), Name: m.Name, UID: m.UID, Controller: new(true)}
	switch m.Kind {
	case Deployment:
		owner.Kind, owner.Name = "ReplicaSet", m.Name+"-probe"
		pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: "probe"})
	case CronJob:
		owner.APIVersion, owner.Kind, owner.Name = "batch/v1", "Job", m.Name+"-00000000"
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
}

// madeInCEL returns the test that made performs as a CEL expression, in which o is one of the pod's owner references.
func (w Workload) madeInCEL() string {
	switch w.Kind {
	case Deployment:
		return fmt.Sprintf(`o.kind == "ReplicaSet" && %[1]q in variables.labels && o.name == %[2]q + variables.labels[%[1]q]`,
			appsv1.DefaultDeploymentUniqueLabelKey, w.Name+"-")
	case StatefulSet:
		return fmt.Sprintf(`o.kind == "StatefulSet" && o.name == %q`, w.Name)
	default:
		return fmt.Sprintf(`o.kind == "Job" && o.name.matches(%q)`, w.jobNames())
	}
}

// jobNames returns a pattern for the names of a CronJob's Jobs, which end with their scheduled time in minutes since
// 1970.
func (w Workload) jobNames() string { return "^" + regexp.QuoteMeta(w.Name) + "-[0-9]{8}$" }

// State is the part of a workload that stopping changes: Replicas, or Suspended for a CronJob.
type State struct {
	Workload
	Replicas  int32 `json:"replicas"`
	Suspended bool  `json:"suspended,omitempty"`
}

// live is a workload of any kind, as it was just read from the API server.
type live struct {
	State
	meta  metav1.ObjectMeta
	pod   corev1.PodTemplateSpec
	ready int32
	// ordered is set if the pods must stop one by one, starting with the highest ordinal.
	ordered      bool
	deletesClaim bool
}

func read(ctx context.Context, cluster *kube.Cluster, namespace string, w Workload) (*live, error) {
	l := &live{State: State{Workload: w}}
	switch w.Kind {
	case Deployment:
		d, err := cluster.AppsV1().Deployments(namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		l.meta, l.pod, l.Replicas, l.ready = d.ObjectMeta, d.Spec.Template, *d.Spec.Replicas, d.Status.ReadyReplicas
	case StatefulSet:
		s, err := cluster.AppsV1().StatefulSets(namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		l.meta, l.pod, l.Replicas, l.ready = s.ObjectMeta, s.Spec.Template, *s.Spec.Replicas, s.Status.ReadyReplicas
		l.ordered = s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
		retention := s.Spec.PersistentVolumeClaimRetentionPolicy
		for _, claim := range s.Spec.VolumeClaimTemplates {
			l.deletesClaim = retention != nil && retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
			// The StatefulSet controller adds these volumes to each pod. A test pod made from the template is invalid
			// without them.
			l.pod.Spec.Volumes = withVolume(l.pod.Spec.Volumes, corev1.Volume{Name: claim.Name})
		}
	case CronJob:
		c, err := cluster.BatchV1().CronJobs(namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		l.meta, l.pod, l.Suspended = c.ObjectMeta, c.Spec.JobTemplate.Spec.Template, c.Spec.Suspend != nil && *c.Spec.Suspend
	default:
		return nil, w.Validate()
	}
	return l, nil
}

// readStoppable reads a workload, and refuses one that is missing or that cannot be scaled to zero safely.
func readStoppable(ctx context.Context, cluster *kube.Cluster, namespace string, w Workload) (*live, error) {
	l, err := read(ctx, cluster, namespace, w)
	switch {
	case err != nil:
		return nil, kube.Found(err, string(w.Kind), namespace+"/"+w.Name)
	case l.meta.DeletionTimestamp != nil:
		return nil, api.Refused("%s in namespace %s is being deleted", w, namespace)
	case l.deletesClaim:
		return nil, api.Refused("scaling %s in namespace %s to zero would delete its PVCs; "+
			"set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain", w, namespace)
	}
	return l, nil
}

// write patches the workload, unless it has changed since it was read or carries a higher epoch (fencing number).
func (l *live) write(ctx context.Context, cluster *kube.Cluster, epoch int64, to State) error {
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Replicas *int32 `json:"replicas,omitempty"`
			Suspend  *bool  `json:"suspend,omitempty"`
		} `json:"spec"`
	}
	var err error
	if patch.Metadata, err = fenced(l.meta, epoch); err != nil {
		return err
	}
	if l.Kind == CronJob {
		patch.Spec.Suspend = &to.Suspended
	} else {
		patch.Spec.Replicas = &to.Replicas
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	switch namespace := l.meta.Namespace; l.Kind {
	case Deployment:
		_, err = cluster.AppsV1().Deployments(namespace).Patch(ctx, l.Name, types.MergePatchType, body, metav1.PatchOptions{})
	case StatefulSet:
		_, err = cluster.AppsV1().StatefulSets(namespace).Patch(ctx, l.Name, types.MergePatchType, body, metav1.PatchOptions{})
	case CronJob:
		_, err = cluster.BatchV1().CronJobs(namespace).Patch(ctx, l.Name, types.MergePatchType, body, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("changing %s in namespace %s: %w", l.Workload, l.meta.Namespace, err)
	}
	return nil
}

// fenced returns the metadata for a merge patch that writes the epoch, and that applies only to this resourceVersion.
func fenced(object metav1.ObjectMeta, epoch int64) (metav1.ObjectMeta, error) {
	stamped := object.DeepCopy()
	err := kube.Fence(stamped, epoch)
	return metav1.ObjectMeta{
		ResourceVersion: object.ResourceVersion,
		Annotations:     map[string]string{kube.AnnotationEpoch: stamped.Annotations[kube.AnnotationEpoch]},
	}, err
}
