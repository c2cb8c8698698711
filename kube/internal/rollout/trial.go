package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// Trial is what the API server made of the new pod.
type Trial struct {
	// Pod is the pod with the defaults of LimitRanges and webhooks, or nil if the API server did not show it.
	Pod      *corev1.Pod
	Warnings []string
}

// Try refuses the change if the API server would not let the new pods be created. It asks with a dry run,
// which passes LimitRanges, quotas, Pod Security, policies and webhooks. Remedy says how to change the new pod.
func (c *Change) Try(ctx context.Context, remedy string) (trial Trial, err error) {
	if c.before.blind {
		trial.Warnings = append(trial.Warnings, fmt.Sprintf("the new pod is not tried first, and one that is stuck cannot be replaced, "+
			"because you may not list the pods of namespace %s", c.Namespace))
		return trial, nil
	}
	if !c.may(ctx, "create") {
		trial.Warnings = append(trial.Warnings, fmt.Sprintf("the new pod was not tried first, because you may not create pods in namespace %s", c.Namespace))
		return trial, nil
	}
	if c.Kind == StatefulSet && !c.may(ctx, "delete") {
		trial.Warnings = append(trial.Warnings, "if a new pod does not start, someone else must delete it, because you may not delete pods")
	}
	var rejection, oldRejection error
	if trial.Pod, rejection, err = c.tryPod(ctx, c.after); err != nil {
		return trial, err
	}
	if _, oldRejection, err = c.tryPod(ctx, c.before.template); err != nil {
		return trial, err
	}
	if _, surge := errors.AsType[*surgeError](rejection); surge {
		return trial, api.Refused("%s was not changed, because %v; raise the quota, or set its strategy to Recreate", c, rejection)
	}
	if _, surge := errors.AsType[*surgeError](oldRejection); surge {
		// The way back needs no extra pod while the old ones still run.
		oldRejection = nil
	}
	switch {
	case rejection == nil && oldRejection != nil:
		trial.Warnings = append(trial.Warnings, fmt.Sprintf("the change could not be taken back, because the present pod would not be admitted again: %v", oldRejection))
	case rejection == nil:
	case oldRejection == nil:
		return trial, api.Refused("%s was not changed, because its new pod would not be admitted: %v; %s", c, rejection, remedy)
	case len(c.before.pods) == 0:
		trial.Warnings = append(trial.Warnings, fmt.Sprintf("its pods are not admitted, with or without this change: %v", rejection))
	default:
		return trial, api.Refused("%s was not changed, because neither its new pod nor its present one would be admitted after a restart: %v; "+
			"mend that first, or add --skip-trial if the rule applies to you but not to the workload's controller", c, rejection)
	}
	return trial, nil
}

// may is true also if the API server cannot tell, since the request itself will then show.
func (c *Change) may(ctx context.Context, verb string) bool {
	denied, _ := c.Cluster.Denied(ctx, c.Namespace, []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{verb}}})
	return len(denied) == 0
}

// tryPod returns the pod as it would be admitted, or why it would not be.
func (c *Change) tryPod(ctx context.Context, template *corev1.PodTemplateSpec) (admitted *corev1.Pod, rejection, err error) {
	admitted, err = c.Cluster.CoreV1().Pods(c.Namespace).Create(ctx, c.before.pod(template), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return admitted, nil, nil
	case apierrors.IsAlreadyExists(err):
		// The name is looked up only after admission.
		return nil, nil, nil
	case !answered:
		return nil, nil, fmt.Errorf("trying a pod of %s: %w", c, err)
	}
	return nil, c.before.afterRelease(err), nil
}

// pod makes a pod of a template as the workload's controller would, since policies may look at its owner and labels.
func (s *state) pod(template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Annotations: template.Annotations}, Spec: template.Spec}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: s.meta.Name, UID: s.meta.UID, Controller: new(true)}
	if len(s.pods) > 0 {
		maps.Copy(pod.Labels, s.pods[0].Labels)
		present := metav1.GetControllerOf(&s.pods[0])
		owner.Name, owner.UID = present.Name, present.UID
	}
	maps.Copy(pod.Labels, template.Labels)
	if s.set == nil {
		pod.GenerateName = owner.Name + "-"
	} else {
		owner.Kind = string(StatefulSet)
		s.identify(pod)
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	return pod
}

// identify gives a pod the name and the claims of the StatefulSet's next member.
func (s *state) identify(pod *corev1.Pod) {
	pod.Name = fmt.Sprintf("%s-%d", s.set.Name, firstOrdinal(s.set)+s.want)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, s.set.Spec.ServiceName
	for _, claim := range s.set.Spec.VolumeClaimTemplates {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
	}
}
