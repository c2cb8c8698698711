package sidecar

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func (a *Attachment) warn(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
	messages := warnings(a.live, claim)
	if a.registry.Assumed {
		messages = append(messages, fmt.Sprintf("the configuration file is inside the image, and is taken to add nothing to the pod's spec: "+
			"the store is %s, and the address %s", a.registry.Root, a.registry.Addr))
	} else if a.registry.Guessed {
		messages = append(messages, fmt.Sprintf("its command line names no configuration file, so the image is taken to read the mounted %s", a.registry.File))
	}
	if len(a.registry.TLS.CipherSuites) > 0 {
		messages = append(messages, "the gate offers Go's default cipher suites, not those of http.tls.ciphersuites")
	}
	if err := a.CheckGated(ctx, a.change.applied(a.bare), a.registry.Store); err != nil {
		messages = append(messages, "a collection will refuse: "+err.Error())
	}
	crons, _ := a.Cluster.CronWriters(ctx, a.Namespace, claim.Name) // a collection looks again
	for _, cron := range crons {
		messages = append(messages, fmt.Sprintf("a collection will refuse until CronJob %s is suspended or deleted: it mounts claim %s read-write", cron.Name, claim.Name))
	}
	a.Warnings = append(a.Warnings, a.asWarnings(messages)...)
}

// warnings says what can make a Deployment's restart slow or stuck.
func warnings(live *appsv1.Deployment, claim *corev1.PersistentVolumeClaim) (messages []string) {
	spec := &live.Spec.Template.Spec
	if c := spec.SecurityContext; c != nil && c.FSGroup != nil && (c.FSGroupChangePolicy == nil || *c.FSGroupChangePolicy == corev1.FSGroupChangeAlways) {
		messages = append(messages, "the restart may be slow: with fsGroupChangePolicy: Always the kubelet visits every file of the store first; set it to OnRootMismatch")
	}
	if live.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		messages = append(messages, fmt.Sprintf("the restart may get stuck: claim %s is ReadWriteOnce, and a rolling update can put the new pod "+
			"on another node while the old one holds it; set the strategy to Recreate", claim.Name))
	}
	if spec.HostNetwork {
		messages = append(messages, "with hostNetwork, loopback is the node's: a process on the node can push past the gate")
	}
	return messages
}
