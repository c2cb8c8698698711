package sidecar

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/rollout"
)

func (a *Attachment) warn(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
	messages := warnings(a.plan.Live, claim)
	if a.registry.Assumed {
		messages = append(messages,
			fmt.Sprintf("the registry's configuration file is inside its image, where Drydock cannot read it; Drydock assumes that "+
				"the registry stores its images in %s and listens on %s", a.registry.Root, a.registry.Addr))
	} else if a.registry.Guessed {
		messages = append(messages, fmt.Sprintf("the registry's command line names no configuration file, "+
			"so Drydock assumes that it reads the mounted file %s", a.registry.File))
	}
	if len(a.registry.TLS.CipherSuites) > 0 {
		messages = append(messages, "the gate offers Go's default cipher suites, not those of http.tls.ciphersuites")
	}
	if err := a.CheckGated(ctx, a.plan.Live.WithClaims(a.plan.Want), a.registry.Store); err != nil {
		messages = append(messages, "garbage collection will refuse to run: "+err.Error())
	}
	crons, _ := a.volume(a.registry.Store).CronWriters(ctx, a.Cluster) // Each collection repeats this check, so an error can be ignored.
	for _, cron := range crons {
		messages = append(messages, fmt.Sprintf("garbage collection will refuse to run until CronJob %s is suspended or deleted, "+
			"because it %s", cron.Name, a.volume(a.registry.Store).Use()))
	}
	a.Warnings = append(a.Warnings, a.asWarnings(messages, keptWarning(a.plan.Live), a.autoscalerWarnings(ctx))...)
}

func (d Deployment) asWarnings(messages ...[]string) (warnings []api.Warning) {
	for _, message := range slices.Concat(messages...) {
		warnings = append(warnings, api.Warning{Path: d.String(), Message: message})
	}
	return warnings
}

// warnings lists the settings that can make the restart slow or stuck, or that let a client bypass the gate.
func warnings(live *rollout.State, claim *corev1.PersistentVolumeClaim) (messages []string) {
	spec := &live.Template.Spec
	// The kubelet applies fsGroup to a PVC, but not to a host path or an inline NFS volume, and a bucket has no volume.
	c := spec.SecurityContext
	if claim != nil && c != nil && c.FSGroup != nil &&
		(c.FSGroupChangePolicy == nil || *c.FSGroupChangePolicy == corev1.FSGroupChangeAlways) {
		messages = append(messages, "the restart may be slow: with fsGroupChangePolicy: "+
			"Always the kubelet visits every file of the store first; set it to OnRootMismatch")
	}
	if live.Overlaps && claim != nil && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		messages = append(messages,
			fmt.Sprintf("the restart may get stuck: PVC %s is ReadWriteOnce, and a rolling update can put the new pod "+
				"on another node while the old one still has it mounted; set spec.strategy.type to Recreate", claim.Name))
	}
	if spec.HostNetwork {
		messages = append(messages, "the pod uses hostNetwork, so any process on its node can reach the registry on loopback and push "+
			"without going through the gate")
	}
	return messages
}

// keptWarning says so if a StatefulSet's update strategy leaves some pods as they are.
func keptWarning(live *rollout.State) []string {
	if live.Set == nil || rollout.Kept(live.Set) == 0 {
		return nil
	}
	return []string{
		fmt.Sprintf("the StatefulSet's update strategy does not replace %d of its pods; "+
			"the change reaches them only once you delete them, or lower the partition", rollout.Kept(live.Set)),
	}
}
