// Package stop closes admission by stopping workloads. It scales them to zero, keeps new pods off their
// claims with an admission policy, proves that the old pods have terminated, and puts everything back.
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
)

// Set is the workloads and claims of one operation, as Survey found them. It belongs in the snapshot.
type Set struct {
	Namespace string   `json:"namespace"`
	Members   []Member `json:"workloads"`
	Claims    []string `json:"claims"`
	// Unbound are the claims that had no volume yet, which the executor's pod may give them.
	Unbound []string `json:"unbound,omitempty"`
}

// Member is one workload, and no later one of its name.
type Member struct {
	Workload
	UID types.UID `json:"uid"`
}

// Survey finds the workloads and the claims, and refuses those that cannot be stopped safely. It changes nothing.
func Survey(ctx context.Context, cluster *kube.Cluster, namespace string, workloads []Workload, claims []string) (Set, error) {
	set := Set{Namespace: namespace, Claims: claims}
	for _, workload := range workloads {
		live, err := read(ctx, cluster, namespace, workload)
		if err != nil {
			return set, kube.Found(err, string(workload.Kind), namespace+"/"+workload.Name)
		}
		if err := live.stoppable(); err != nil {
			return set, err
		}
		set.Members = append(set.Members, Member{Workload: workload, UID: live.meta.UID})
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
		return nil, kube.Found(err, "claim", namespace+"/"+name)
	}
	if claim.DeletionTimestamp != nil {
		return nil, api.Refused("claim %s/%s is being deleted", namespace, name)
	}
	return claim, nil
}

// Locks are the names that the operation must own. A second operation on a stopped workload would take
// zero for its size.
func (s Set) Locks() (locks []string) {
	for _, claim := range s.Claims {
		locks = append(locks, kube.ClaimLock(s.Namespace, claim))
	}
	for _, m := range s.Members {
		locks = append(locks, fmt.Sprintf("%s %s/%s", m.Kind, s.Namespace, m.Name))
	}
	return locks
}

// Subject is the object for the operation's Events: the first workload, if there is one.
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

// owner returns the workload that made the pod, if it is one of the set's.
func (s Set) owner(pod *corev1.Pod) (Member, bool) {
	i := slices.IndexFunc(s.Members, func(m Member) bool { return m.made(pod) })
	if i < 0 {
		return Member{}, false
	}
	return s.Members[i], true
}

// written returns a claim of the set that the pod mounts read-write, or "".
func (s Set) written(pod *corev1.PodSpec) string {
	for _, claim := range s.Claims {
		if len(kube.WritingContainers(pod, claim)) > 0 {
			return claim
		}
	}
	return ""
}
