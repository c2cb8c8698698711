package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/kubemessage"
	"github.com/drydock-ops/drydock/kube"
)

// CheckReturn refuses to scale a workload to zero if Kubernetes already shows that it would not get its pods back. The
// caller must be allowed to create pods, which this does as a dry run.
func (w Workload) CheckReturn(ctx context.Context) error {
	s, err := w.look(ctx)
	if err != nil {
		return err
	}
	reason := s.trouble(s.pods)
	if reason != "" && s.updated < s.total {
		return api.Refused("%s serves only from pods of an earlier template, which a stop would end for good, "+
			"and its rollout is stuck: %s; "+
			"fix that, or run %s", w, reason, w.kubectl("rollout undo"))
	}
	_, rejection, err := (&Change{Workload: w, before: s}).tryPod(ctx, s.Template)
	_, surge := errors.AsType[*surgeError](rejection)
	// A policy or a webhook may reject this caller, and still admit the same pod from its controller.
	if rejection == nil || surge || kubemessage.FromWebhook(rejection) || kubemessage.FromPolicy(rejection) {
		return err
	}
	_, answered := errors.AsType[*apierrors.StatusError](rejection)
	if answered && !kube.Rejected(rejection) {
		return rejection // The API server is in trouble, which says nothing about the pod.
	}
	return api.Refused("%s could not start again, because the API server would reject its pod: %v; fix that first", w, rejection)
}

// AwaitServing waits until a workload that was scaled up has enough pods that stay ready, or as many as it wants if
// that is fewer. If it gives up, it returns a kube.Waiting error with the reason. It gives up after a tenth of the
// timeout if a container keeps failing, and not for a pod that only waits for a node.
func (w Workload) AwaitServing(ctx context.Context, enough int32, timeout time.Duration, waiting func(reason string)) error {
	steady, healthy := Steady(), time.Now()
	var gaveUp error
	err := w.until(ctx, timeout, waiting, func(ctx context.Context, s *State) error {
		missing := min(enough, s.want)
		reason := kube.Waiting("%d of its %d pods are ready", s.readyPods(), s.want)
		for _, pod := range s.pods {
			if Ready(&pod) && steady(ctx, &pod) == nil {
				missing--
			}
		}
		if missing <= 0 {
			return nil
		}
		if trouble := s.trouble(s.pods); trouble != "" {
			reason = waitFor(trouble)
		}
		if !slices.ContainsFunc(s.pods, failing) {
			healthy = time.Now()
		} else if time.Since(healthy) > max(timeout/10, leastPatience) {
			gaveUp = reason
			return nil
		}
		return reason
	})
	return errors.Join(err, gaveUp)
}

// failing reports whether a pod has a node, and a container that does not start there.
func failing(pod corev1.Pod) bool { return pod.Spec.NodeName != "" && stuck(&pod) != "" }
