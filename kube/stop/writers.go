package stop

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

func (s Stop) finalizer() string { return FinalizerPrefix + s.Scope.Name() }

func (s Stop) holds(pod *corev1.Pod) bool { return slices.Contains(pod.Finalizers, s.finalizer()) }

// mustEnd reports whether the pod is a writer, which must terminate before the operation's Job may start.
func (s Stop) mustEnd(pod *corev1.Pod) bool {
	_, ours := s.Set.owner(pod)
	return !kube.OwnedBy(pod, s.JobUID) && (ours || s.Set.written(&pod.Spec) != "")
}

// account records every writer, adds the finalizer to those that are running, and removes it from those whose
// termination is recorded. It returns the running writers as they were before the finalizer was added.
func (s Stop) account(ctx context.Context) (running []*corev1.Pod, err error) {
	// The record is read after the pods. If PutBack has not closed it yet, the list cannot contain a pod that PutBack
	// brought back.
	pods, err := s.pods(ctx)
	if err != nil {
		return nil, err
	}
	r, err := s.record(ctx)
	if err != nil {
		return nil, err
	}
	var ended []*corev1.Pod
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !s.mustEnd(pod) {
			continue
		}
		over, err := s.terminated(ctx, pod)
		if err != nil {
			return nil, err
		}
		if over {
			ended = append(ended, pod)
		} else {
			running = append(running, pod)
		}
		r.note(pod, over, s.holds(pod), pods.ResourceVersion)
	}
	if err := s.accountForGone(ctx, r, pods.Items); err != nil {
		return nil, err
	}
	if err := s.save(ctx, r); err != nil {
		return nil, err
	}
	for _, pod := range running {
		if err := s.hold(ctx, pod); err != nil {
			return nil, err
		}
	}
	return running, s.release(ctx, ended...)
}

// note updates a writer's entry. A pod that had already terminated when it was first seen needs no entry.
func (r *record) note(pod *corev1.Pod, over, held bool, version string) {
	w, known := r.Writers[pod.UID]
	if !known && over {
		return
	}
	if !over && !held {
		w.Seen = version
	}
	w.Name, w.Node, w.Terminated = pod.Name, pod.Spec.NodeName, over
	r.Writers[pod.UID] = w
}

func (s Stop) hold(ctx context.Context, pod *corev1.Pod) error {
	if s.holds(pod) || pod.DeletionTimestamp != nil {
		return nil
	}
	meta, err := fenced(pod.ObjectMeta, s.Epoch)
	if err != nil {
		return err
	}
	meta.Finalizers = append(slices.Clone(pod.Finalizers), s.finalizer())
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: meta})
	if err != nil {
		return err
	}
	_, err = s.Cluster.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("adding a finalizer to pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

func (s Stop) release(ctx context.Context, pods ...*corev1.Pod) error {
	for _, pod := range pods {
		if err := s.Cluster.Release(ctx, pod, s.finalizer()); err != nil {
			return err
		}
	}
	return nil
}

// terminated extends kube.Terminated to a pod that was deleted before any container started, whose container statuses
// stay "waiting" for ever. Its phase Failed counts as proof only if its node is reporting, because the control plane
// also fails the pods of a lost node.
func (s Stop) terminated(ctx context.Context, pod *corev1.Pod) (bool, error) {
	proved := kube.Terminated(pod) != nil
	if proved || !abandoned(pod) {
		return proved, nil
	}
	since, err := s.Cluster.SilentSince(ctx, pod.Spec.NodeName)
	return err == nil && since.IsZero(), err
}

func abandoned(pod *corev1.Pod) bool {
	status := pod.Status
	noSandbox := slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionFalse
	})
	runs := slices.ContainsFunc(slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses),
		func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
	return pod.DeletionTimestamp != nil && status.Phase == corev1.PodFailed && noSandbox && !runs
}

// accountForGone handles the writers that disappeared before the finalizer could keep them. It looks up the last state
// of each, and refuses the operation unless that state proves that the pod terminated.
func (s Stop) accountForGone(ctx context.Context, r *record, present []corev1.Pod) error {
	for uid, w := range r.Writers {
		if w.Terminated || kube.ByUID(present, string(uid)) != nil {
			continue
		}
		last, err := s.lastState(ctx, uid, w)
		if err == nil && last != nil {
			w.Terminated, err = s.terminated(ctx, last)
		}
		if err != nil {
			return err
		}
		if !w.Terminated {
			return api.Refused("pod %s/%s vanished with no report that it terminated, so it may still write; "+
				"make sure that it has stopped on node %q, and then run the command again",
				s.Set.Namespace, w.Name, w.Node)
		}
		r.Writers[uid] = w
	}
	return nil
}

// lastState replays the API server's history of a pod up to its deletion. It returns nil if that
// history has expired.
func (s Stop) lastState(ctx context.Context, uid types.UID, w writer) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	options := kube.Named(w.Name)
	options.ResourceVersion = w.Seen
	stream, err := s.Cluster.CoreV1().Pods(s.Set.Namespace).Watch(ctx, options)
	if err == nil {
		defer stream.Stop()
		err = context.DeadlineExceeded
		for event := range stream.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if ok && event.Type == watch.Deleted && pod.UID == uid {
				return pod, nil
			} else if event.Type == watch.Error {
				err = apierrors.FromObject(event.Object)
				break
			}
		}
	}
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return nil, nil
	}
	return nil, kube.Waiting("reading how pod %s/%s ended: %v", s.Set.Namespace, w.Name, err)
}
