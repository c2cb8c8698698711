package stop

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/kubemessage"
	"github.com/drydock-ops/drydock/kube"
)

// settle is how long to wait for the API server to load or drop a policy. It normally reloads policies once a second.
const settle = time.Minute

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

// ticks is a watch that fires ten times a second. It lets kube.Until poll for something that cannot be watched.
func ticks(ctx context.Context) (watch.Interface, error) {
	events := make(chan watch.Event)
	go func() {
		defer close(events)
		for kube.Sleep(ctx, 100*time.Millisecond); ctx.Err() == nil; kube.Sleep(ctx, 100*time.Millisecond) {
			events <- watch.Event{}
		}
	}()
	return watch.NewProxyWatcher(events), nil
}

// probe creates, as a dry run, a pod that mounts the PVCs, and reports whether the operation's policy rejects it. The
// API server returns only the first rejection, so if another rule of the cluster rejects a plain pod, probe tries the
// workloads' own pod templates.
func (s Stop) probe(ctx context.Context) (rejected bool, err error) {
	rejected, err = s.try(ctx, plainPod())
	for i := 0; (kube.Rejected(err) || kubemessage.FromWebhook(err)) && i < len(s.Set.Members); i++ {
		if l, unread := read(ctx, s.Cluster, s.Set.Namespace, s.Set.Members[i].Workload); unread == nil {
			rejected, err = s.try(ctx, l.pod)
		}
	}
	return rejected, err
}

func (s Stop) try(ctx context.Context, template corev1.PodTemplateSpec) (rejected bool, err error) {
	// A rejection by the predecessor's policy would hide what the operation's own does.
	labels := s.After.Exempt(template.Labels)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "drydock-probe-", Labels: labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	if len(s.Set.Claims) == 0 && len(s.Set.Members) > 0 {
		s.Set.Members[0].adopt(pod) // With no PVC to mount, only its owner can make the policy reject the pod.
	}
	for i, claim := range s.Set.Claims {
		pod.Spec.Volumes = withVolume(pod.Spec.Volumes,
			corev1.Volume{Name: fmt.Sprint("drydock-probe-", i), VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
			}})
	}
	_, err = s.Cluster.CoreV1().Pods(s.Set.Namespace).Create(ctx, pod, dryRun)
	switch {
	case err == nil:
		return false, nil
	case kubemessage.DeniedByPolicy(err, PolicyName(s.Scope)):
		return true, nil
	case kubemessage.DeniedByQuota(err):
		return false, nil // Quotas are checked after policies, so the policy let this pod through.
	}
	return false, fmt.Errorf("creating a pod in namespace %s as a dry run: %w", s.Set.Namespace, err)
}

func withVolume(volumes []corev1.Volume, v corev1.Volume) []corev1.Volume {
	return append(slices.DeleteFunc(volumes, func(other corev1.Volume) bool { return other.Name == v.Name }), v)
}

// plainPod returns a minimal pod that meets the restricted Pod Security Standard.
func plainPod() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{Name: "probe",
			Image: "drydock.invalid/probe:never-pulled", SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}}},
	}}
}

// checkPolicy refuses the operation if the policy could not be created, or if probe could not show that it is in force.
func (s Stop) checkPolicy(ctx context.Context) error {
	if err := s.createPolicy(ctx, dryRun); err != nil {
		return refuseRejected(err)
	}
	if err := s.inForce(ctx); !kube.IsWaiting(err) {
		return err
	}
	return nil
}

func (s Stop) inForce(ctx context.Context) error {
	switch rejected, err := s.probe(ctx); {
	case kubemessage.FromWebhook(err):
		return kube.Waiting("ValidatingAdmissionPolicy %s cannot be proved in force (%v)", PolicyName(s.Scope), err)
	case kube.Rejected(err):
		return api.Refused("the cluster rejects Drydock's dry-run test pod, so there is no way to prove that new pods are kept "+
			"off the PVCs: %v", err)
	case err != nil || rejected:
		return err
	}
	return kube.Waiting("ValidatingAdmissionPolicy %s is not in force", PolicyName(s.Scope))
}

func (s Stop) outOfForce(ctx context.Context) error {
	switch rejected, err := s.probe(ctx); {
	case rejected:
		return kube.Waiting("ValidatingAdmissionPolicy %s was deleted, but the API server still enforces it", PolicyName(s.Scope))
	case kube.Rejected(err) || kubemessage.FromWebhook(err) || apierrors.IsNotFound(err):
		return nil // Something other than this operation's policy rejects the probe.
	default:
		return err
	}
}
