package stop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/volume"
)

// Stop stops and restores a Set for one operation. A target that embeds it gets every method of activities.Target
// except Executor, Input and Reopen. Its Reopen should call PutBack.
type Stop struct {
	Cluster *kube.Cluster
	Set     Set
	Scope   kube.Scope
	// Epoch is the fencing number that Close and Certify write to objects, and RestoreEpoch is the higher one that
	// PutBack writes. An object that carries a higher number is never changed, which makes a late attempt harmless.
	Epoch, RestoreEpoch int64
	// JobUID identifies the operation's own Job, whose pods are allowed to write.
	JobUID string
	// After is the operation from which this one takes the workloads over, if there is one.
	After Predecessor
}

// Storage identifies the PVCs and their volumes by UID.
func (s Stop) Storage(ctx context.Context) (all []kube.Fact, err error) {
	for _, name := range s.Set.Claims {
		if slices.Contains(s.Set.Unbound, name) {
			claim, err := readClaim(ctx, s.Cluster, s.Set.Namespace, name)
			if err != nil {
				return nil, err
			}
			all = append(all, kube.Identity("claim", claim))
			continue
		}
		_, facts, err := s.Cluster.ClaimFacts(ctx, s.Set.Namespace, name)
		if err != nil {
			return nil, err
		}
		all = append(all, facts...)
	}
	return all, nil
}

// States returns the workloads' replica counts and suspend flags. For those that a predecessor has stopped, it returns
// what they were before.
func (s Stop) States(ctx context.Context) ([]State, error) {
	states := []State{}
	for _, m := range s.Set.Members {
		l, err := s.member(ctx, m)
		if err != nil {
			return nil, err
		}
		state, inherited := stateOf(s.After.States, m.Workload)
		if !inherited {
			state = l.State
		}
		states = append(states, state)
	}
	return states, nil
}

// member reads one of the set's workloads, and refuses if it was replaced or can no longer be stopped safely.
func (s Stop) member(ctx context.Context, m Member) (*live, error) {
	l, err := readStoppable(ctx, s.Cluster, s.Set.Namespace, m.Workload)
	if err == nil && l.meta.UID != m.UID {
		return nil, api.Refused("%s in namespace %s was replaced during the operation", m.Workload, s.Set.Namespace)
	}
	return l, err
}

// Admission runs Check, and then returns the workloads' States as JSON, for PutBack to restore.
func (s Stop) Admission(ctx context.Context) (json.RawMessage, error) {
	if err := s.Check(ctx); err != nil {
		return nil, err
	}
	states, err := s.States(ctx)
	if err != nil {
		return nil, err
	}
	return json.Marshal(states)
}

// Check refuses an operation that is bound to fail, before any workload is stopped. It changes nothing, and needs no
// epoch.
func (s Stop) Check(ctx context.Context) error {
	if err := s.checkFree(ctx); err != nil {
		return err
	}
	pods, err := s.pods(ctx)
	if err != nil {
		return err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		_, ours := s.Set.owner(pod)
		endless := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && pod.DeletionTimestamp == nil && kube.Terminated(pod) == nil
		if claim := s.Set.written(&pod.Spec); claim != "" && endless && !ours {
			return api.Refused("pod %s/%s mounts PVC %s read-write and belongs to none of the target's workloads; "+
				"stop it, or add its workload to the target",
				pod.Namespace, pod.Name, claim)
		}
		if s.mustEnd(pod) && kube.Terminated(pod) == nil {
			if err := s.Cluster.CheckReporting(ctx, *pod); err != nil {
				return err
			}
		}
	}
	for _, claim := range s.Set.Claims {
		crons, err := volume.PVC(s.Set.Namespace, claim).CronWriters(ctx, s.Cluster)
		if err != nil {
			return err
		}
		for _, cron := range crons {
			if !slices.ContainsFunc(s.Set.Members, func(m Member) bool { return m.UID == cron.UID }) {
				return api.Refused("CronJob %s/%s would mount PVC %s read-write; suspend it, or add it to the target's workloads",
					cron.Namespace, cron.Name, claim)
			}
		}
	}
	return s.checkPolicy(ctx)
}

// Close puts a finalizer on each pod that could write, creates the admission policy, and scales the workloads to zero.
// Certify then waits for the pods to terminate.
func (s Stop) Close(ctx context.Context) error {
	if err := s.checkEpoch(ctx); err != nil {
		return err
	}
	err := s.close(ctx)
	// An epoch cannot prevent a creation, so a late attempt may have created objects after PutBack. PutBack cleans up
	// after it has written its epoch to the workloads. Therefore either it finds these objects, or this check finds its
	// epoch and removes them.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settle)
	defer cancel()
	if late := s.checkEpoch(ctx); api.CauseOf(late) == api.CauseRefused {
		return errors.Join(late, s.clear(ctx))
	}
	return err
}

func (s Stop) close(ctx context.Context) error {
	if err := s.createRecord(ctx); err != nil {
		return refuseRejected(err)
	}
	// The finalizers are added before scaling down, because none can be added to a pod that is being deleted.
	if err := retryConflicts(func() error { _, err := s.account(ctx); return err }); err != nil && !kube.IsWaiting(err) {
		return refuseRejected(err)
	}
	if err := s.createPolicy(ctx, metav1.CreateOptions{}); err != nil {
		return refuseRejected(err)
	}
	if err := kube.Until(ctx, settle, s.inForce, ticks); kube.IsWaiting(err) {
		return api.Refused("%v after %s", err, settle)
	} else if err != nil {
		return err
	}
	for _, m := range s.Set.Members {
		err := retryConflicts(func() error {
			l, err := s.member(ctx, m)
			if err != nil || kube.Epoch(&l.meta) == s.Epoch {
				return err
			}
			return l.write(ctx, s.Cluster, s.Epoch, State{Suspended: true})
		})
		if err != nil {
			return refuseRejected(err)
		}
	}
	return nil
}

// checkEpoch refuses if any of the workloads carries a higher epoch than this operation's.
func (s Stop) checkEpoch(ctx context.Context) error {
	for _, m := range s.Set.Members {
		l, err := read(ctx, s.Cluster, s.Set.Namespace, m.Workload)
		if err == nil {
			err = kube.Fence(&l.meta, s.Epoch)
		}
		if kube.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// Watches returns nothing. The namespace's pods are always watched, and everything else is polled every few seconds.
func (Stop) Watches() []kube.Watch { return nil }

func (s Stop) pods(ctx context.Context) (*corev1.PodList, error) {
	pods, err := s.Cluster.CoreV1().Pods(s.Set.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of namespace %s: %w", s.Set.Namespace, err)
	}
	return pods, nil
}

func retryConflicts(attempt func() error) error {
	return retry.OnError(retry.DefaultRetry, apierrors.IsConflict, attempt)
}

// refuseRejected turns a permanent rejection by the API server into a refusal. A refusal promises that nothing changed,
// which holds here because PutBack undoes the earlier steps.
func refuseRejected(err error) error {
	if kube.Rejected(err) {
		return api.Refused("%v", err)
	}
	return err
}
