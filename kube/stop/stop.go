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
)

// Stop is one operation's hold on a Set. Embedded in a target, it gives every method of
// activities.Target but Executor, Input and Reopen, for which there is PutBack.
type Stop struct {
	Cluster *kube.Cluster
	Set     Set
	Scope   kube.Scope
	// Epoch fences Close and Certify, and RestoreEpoch fences PutBack.
	Epoch, RestoreEpoch int64
	// JobUID is the executor's Job, whose pods are not other writers.
	JobUID string
}

// Storage identifies the claims and their volumes.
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

// States returns the workloads' replica counts and suspend flags.
func (s Stop) States(ctx context.Context) ([]State, error) {
	states := []State{}
	for _, m := range s.Set.Members {
		l, err := s.member(ctx, m)
		if err != nil {
			return nil, err
		}
		states = append(states, l.State)
	}
	return states, nil
}

// member reads a workload that is to be stopped.
func (s Stop) member(ctx context.Context, m Member) (*live, error) {
	l, err := read(ctx, s.Cluster, s.Set.Namespace, m.Workload)
	if err != nil {
		return nil, kube.Found(err, string(m.Kind), s.Set.Namespace+"/"+m.Name)
	}
	if l.meta.UID != m.UID {
		return nil, api.Refused("%s in namespace %s was replaced during the operation", m.Workload, s.Set.Namespace)
	}
	return l, l.stoppable()
}

// Admission returns the States as JSON, unless Check refuses.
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

// Check refuses what is bound to fail, before anything is stopped for it. It changes nothing, and needs no epoch.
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
			return api.Refused("pod %s/%s mounts claim %s read-write and belongs to none of the target's workloads; stop it, or add its workload to the target",
				pod.Namespace, pod.Name, claim)
		}
	}
	for _, claim := range s.Set.Claims {
		crons, err := s.Cluster.CronWriters(ctx, s.Set.Namespace, claim)
		if err != nil {
			return err
		}
		for _, cron := range crons {
			if !slices.ContainsFunc(s.Set.Members, func(m Member) bool { return m.UID == cron.UID }) {
				return api.Refused("CronJob %s/%s would mount claim %s read-write; suspend it, or add it to the target's workloads", cron.Namespace, cron.Name, claim)
			}
		}
	}
	return s.checkPolicy(ctx)
}

// Close holds the writers, makes the policy, and stops the workloads. Certify sees the rest through.
func (s Stop) Close(ctx context.Context) error {
	if err := s.checkEpoch(ctx); err != nil {
		return err
	}
	err := s.close(ctx)
	// Nothing fences a creation. PutBack clears up after it has stamped the workloads, so if it has
	// overtaken this attempt, one of the two sees what the other did.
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
	// A pod can no longer be held once its deletion has begun.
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

// checkEpoch refuses if a later epoch has written any of the workloads.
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

// Watches adds nothing to the namespace's pods: all else is looked at again every few seconds.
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

// refuseRejected makes a refusal of what the API server will not do, since all before it is put back.
func refuseRejected(err error) error {
	if kube.Rejected(err) {
		return api.Refused("%v", err)
	}
	return err
}
