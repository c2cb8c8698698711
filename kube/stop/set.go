// Package stop keeps writers off a set of PersistentVolumeClaims (PVCs) by stopping workloads. It scales them to zero,
// rejects new pods with an admission policy, proves that the old pods have terminated, and later restores everything.
// It is part of Drydock's implementation and is not meant for other programs.
package stop

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/volume"
)

// Set is the workloads and PVCs of one operation, as Survey found them. The operation stores it in its snapshot.
type Set struct {
	Namespace string   `json:"namespace"`
	Members   []Member `json:"workloads"`
	Claims    []string `json:"claims"`
	// Unbound lists the PVCs that had no volume yet. They may be bound when the Job's pod is scheduled.
	Unbound []string `json:"unbound,omitempty"`
}

// Member is a workload with its UID, which tells it from a later workload of the same name.
type Member struct {
	Workload
	UID types.UID `json:"uid"`
	// Ready is how many of its pods were ready.
	Ready int32 `json:"ready,omitempty"`
}

// Survey finds the workloads and the PVCs, and refuses any that cannot be stopped safely. It changes nothing.
func Survey(ctx context.Context, cluster *kube.Cluster, namespace string, workloads []Workload, claims []string) (Set, error) {
	set := Set{Namespace: namespace, Claims: claims}
	for _, workload := range workloads {
		live, err := readStoppable(ctx, cluster, namespace, workload)
		if err != nil {
			return set, err
		}
		set.Members = append(set.Members, Member{Workload: workload, UID: live.meta.UID, Ready: live.ready})
	}
	for _, name := range claims {
		claim, err := readClaim(ctx, cluster, namespace, name)
		if err != nil {
			return set, err
		}
		if claim.Spec.VolumeName == "" {
			set.Unbound = append(set.Unbound, name)
		}
	}
	return set, nil
}

func readClaim(ctx context.Context, cluster *kube.Cluster, namespace, name string) (*corev1.PersistentVolumeClaim, error) {
	claim, err := cluster.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Found(err, "PVC", namespace+"/"+name)
	}
	if claim.DeletionTimestamp != nil {
		return nil, api.Refused("PVC %s/%s is being deleted", namespace, name)
	}
	return claim, nil
}

// Locks returns the names that the operation must lock. The workloads are included because a second operation on a
// stopped workload would record zero as the replica count to restore.
func (s Set) Locks() (locks []string) {
	for _, claim := range s.Claims {
		locks = append(locks, kube.ClaimLock(s.Namespace, claim))
	}
	for _, m := range s.Members {
		locks = append(locks, fmt.Sprintf("%s %s/%s", m.Kind, s.Namespace, m.Name))
	}
	return locks
}

// Subject returns the object that the operation's Events are about, which is the first workload if there is one.
func (s Set) Subject() corev1.ObjectReference {
	if len(s.Members) == 0 {
		return corev1.ObjectReference{}
	}
	m, version := s.Members[0], "apps/v1"
	if m.Kind == CronJob {
		version = "batch/v1"
	}
	return corev1.ObjectReference{APIVersion: version, Kind: string(m.Kind), Namespace: s.Namespace, Name: m.Name, UID: m.UID}
}

// Owns reports whether one of the set's workloads created the pod, which may be in any namespace.
func (s Set) Owns(pod *corev1.Pod) bool {
	_, ours := s.owner(pod)
	return ours && pod.Namespace == s.Namespace
}

// owner returns the workload that created the pod, if that workload is in the set.
func (s Set) owner(pod *corev1.Pod) (Member, bool) {
	i := slices.IndexFunc(s.Members, func(m Member) bool { return m.made(pod) })
	if i < 0 {
		return Member{}, false
	}
	return s.Members[i], true
}

// written returns one of the set's PVCs that the pod mounts read-write, or "" if it mounts none that way.
func (s Set) written(pod *corev1.PodSpec) string {
	for _, claim := range s.Claims {
		if len(volume.PVC(s.Namespace, claim).WritingContainers(pod)) > 0 {
			return claim
		}
	}
	return ""
}
