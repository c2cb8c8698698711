package rollout

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// lookTimeout limits each round of requests, so that a connection that died silently cannot block a wait forever.
const lookTimeout = time.Minute

// Await waits until the workload's controller has replaced the pods that it is going to replace, and they are ready.
// The timeout restarts each time another new pod becomes ready. Await calls waiting whenever the reason for the wait
// changes.
func (w Workload) Await(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	err := w.until(ctx, timeout, waiting, func(_ context.Context, s *State) error { return waitFor(s.pending(s.want)) })
	if kube.IsWaiting(err) {
		return api.Failed("%s has not rolled out after %s: %v; for details, run %s", w, api.Duration(timeout), err, w.kubectl("describe"))
	}
	return err
}

func waitFor(reason string) error {
	if reason == "" {
		return nil
	}
	return kube.Waiting("%s", reason)
}

// until reads the workload repeatedly, until judge returns anything other than a kube.Waiting error. If timeout is not
// zero and the rollout makes no progress for that long, until returns the last kube.Waiting error.
func (w Workload) until(ctx context.Context, timeout time.Duration, waiting func(string), judge func(context.Context, *State) error) error {
	var last error
	var furthest int32
	progressed := time.Now()
	err := kube.Until(ctx, 0, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		s, err := w.look(ctx)
		if err == nil {
			// Old pods that are still ready must not count as progress.
			done := s.ready - (s.total - s.updated)
			if s.observed && done > furthest {
				furthest, progressed = done, time.Now()
			}
			err = judge(ctx, s)
		} else if transient(err) && !errors.Is(err, context.Canceled) {
			err = kube.Waiting("%v", err)
		}
		if !kube.IsWaiting(err) {
			last = nil
			return err
		}
		if last == nil || last.Error() != err.Error() {
			waiting(err.Error())
		}
		last = err
		if timeout > 0 && time.Since(progressed) > timeout {
			return nil
		}
		return err
	}, w.watches()...)
	if err != nil {
		return err
	}
	return last
}

// transient reports whether an error may only mean that the API server is briefly unavailable.
func transient(err error) bool { return api.CauseOf(err) == "" && !kube.Rejected(err) }

// unblock deletes the pods of a StatefulSet that are outdated and not ready, if givenUp accepts them. The controller
// waits for such a pod to become ready before it replaces it, so the pod would block every later change of the
// template.
func (w Workload) unblock(ctx context.Context, s *State, givenUp func(*corev1.Pod) bool) error {
	if s.Set == nil || !s.observed {
		return nil
	}
	for _, pod := range s.pods {
		outdated := pod.Labels[appsv1.StatefulSetRevisionLabel] != s.Set.Status.UpdateRevision
		if !outdated || !replaces(s.Set, &pod) || Ready(&pod) || pod.DeletionTimestamp != nil || !givenUp(&pod) {
			continue
		}
		err := w.Cluster.CoreV1().Pods(w.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		if kube.IgnoreNotFound(err) != nil {
			command := fmt.Sprintf("kubectl delete -n %s pod/%s", w.Namespace, pod.Name)
			return kube.Waiting("pod %s blocks the rollout, and deleting it failed (%v); ask someone with the permission to run %q",
				pod.Name, err, command)
		}
	}
	return nil
}

// replaces reports whether a StatefulSet's controller replaces this pod when the template changes.
func replaces(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	return err == nil && ordinal >= int(firstOrdinal(set)+Kept(set))
}

func firstOrdinal(set *appsv1.StatefulSet) int32 {
	if set.Spec.Ordinals == nil {
		return 0
	}
	return set.Spec.Ordinals.Start
}
