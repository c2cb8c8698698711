package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// Trial is the result of creating the new pod in a dry run.
type Trial struct {
	// Pod includes the defaults from LimitRanges and webhooks. It is nil if the API server did not return the pod.
	Pod      *corev1.Pod
	Warnings []string
}

// Try refuses the change if the API server would reject the new pods. It creates one in a dry run, which goes through
// LimitRanges, quotas, Pod Security, admission policies and webhooks. Remedy tells the user how to make the new pod
// acceptable.
func (c *Change) Try(ctx context.Context, remedy string) (trial Trial, err error) {
	if c.before.blind {
		trial.Warnings = append(trial.Warnings,
			fmt.Sprintf("the new pod was not checked in a dry run, and a stuck pod cannot be replaced, "+
				"because you may not list the pods of namespace %s", c.Namespace))
		return trial, nil
	}
	if !c.may(ctx, "create") {
		trial.Warnings = append(trial.Warnings,
			fmt.Sprintf("the new pod was not checked in a dry run, because you may not create pods in namespace %s", c.Namespace))
		return trial, nil
	}
	if c.Kind == StatefulSet && !c.may(ctx, "delete") {
		trial.Warnings = append(trial.Warnings, "if a new pod does not start, someone else must delete it, because you may not delete pods")
	}
	var rejection, oldRejection error
	if trial.Pod, rejection, err = c.tryPod(ctx, c.after); err != nil {
		return trial, err
	}
	if _, oldRejection, err = c.tryPod(ctx, c.before.Template); err != nil {
		return trial, err
	}
	if _, surge := errors.AsType[*surgeError](rejection); surge {
		return trial, api.Refused("%s was not changed, because %v; raise the quota, or set spec.strategy.type to Recreate", c, rejection)
	}
	if _, surge := errors.AsType[*surgeError](oldRejection); surge {
		// A rollback needs no extra pod, because the old pods are still running.
		oldRejection = nil
	}
	switch {
	case rejection == nil && oldRejection != nil:
		trial.Warnings = append(trial.Warnings,
			fmt.Sprintf("a rollback would fail, because the API server would reject a pod from the old template: %v", oldRejection))
	case rejection == nil:
	case oldRejection == nil:
		return trial, api.Refused("%s was not changed, because the API server would reject its new pod: %v; %s", c, rejection, remedy)
	case len(c.before.pods) == 0:
		trial.Warnings = append(trial.Warnings, fmt.Sprintf("the API server rejects its pods, with or without this change: %v", rejection))
	default:
		return trial,
			api.Refused("%s was not changed, because the API server would reject a restarted pod, with or without this change: %v; "+
				"fix that first, or add --skip-trial if the rule applies to you but not to the workload's controller", c, rejection)
	}
	return trial, nil
}

// may reports whether the user may apply a verb to pods. It also returns true if the API server cannot tell, because
// the real request will then show the answer.
func (c *Change) may(ctx context.Context, verb string) bool {
	denied, _ := c.Cluster.Denied(ctx, c.Namespace, []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{verb}},
	})
	return len(denied) == 0
}

// tryPod creates a pod from the template in a dry run. It returns either the pod as the API server would admit it, or
// the reason for its rejection.
func (c *Change) tryPod(ctx context.Context, template *corev1.PodTemplateSpec) (admitted *corev1.Pod, rejection, err error) {
	admitted, err = c.Cluster.CoreV1().Pods(c.Namespace).Create(ctx,
		c.before.pod(template), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return admitted, nil, nil
	case apierrors.IsAlreadyExists(err):
		// The API server checks for a name conflict only after admission, so the pod would have been admitted.
		return nil, nil, nil
	case !answered:
		return nil, nil, fmt.Errorf("creating a pod of %s in a dry run: %w", c, err)
	}
	return nil, c.before.afterRelease(err), nil
}

// pod builds a pod from a template as the workload's controller would, because admission policies may look at its owner
// and labels.
func (s *State) pod(template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Annotations: template.Annotations}, Spec: template.Spec}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: s.meta.Name, UID: s.meta.UID, Controller: new(true)}
	if len(s.pods) > 0 {
		maps.Copy(pod.Labels, s.pods[0].Labels)
		present := metav1.GetControllerOf(&s.pods[0])
		owner.Name, owner.UID = present.Name, present.UID
	}
	maps.Copy(pod.Labels, template.Labels)
	if s.Set == nil {
		pod.GenerateName = owner.Name + "-"
	} else {
		owner.Kind = string(StatefulSet)
		s.identify(pod)
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	return pod
}

// identify gives a pod the name and the PVCs that the StatefulSet's next pod would have.
func (s *State) identify(pod *corev1.Pod) {
	pod.Name = fmt.Sprintf("%s-%d", s.Set.Name, firstOrdinal(s.Set)+s.want)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, s.Set.Spec.ServiceName
	s.addClaims(&pod.Spec, pod.Name)
}
