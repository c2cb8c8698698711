package sidecar

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// autoscalerWarnings points out each autoscaler whose measure changes with the gate, because it sums a pod's containers.
func (a *Attachment) autoscalerWarnings(ctx context.Context) (messages []string) {
	scalers, err := a.Cluster.AutoscalingV2().HorizontalPodAutoscalers(a.Namespace).List(ctx, everything)
	if err != nil {
		return nil // Collections are safe with any autoscaler, so attaching needs no permission to see one.
	}
	for _, scaler := range scalers.Items {
		if target := scaler.Spec.ScaleTargetRef; target.Kind != string(a.workload().Kind) || target.Name != a.Name {
			continue
		}
		for _, metric := range scaler.Spec.Metrics {
			if metric.Resource != nil {
				messages = append(messages, autoscalerWarning(scaler.Name, metric.Resource.Name, a.registry.Container.Name))
			}
		}
	}
	return messages
}

func autoscalerWarning(scaler string, resource corev1.ResourceName, container string) string {
	return fmt.Sprintf("HorizontalPodAutoscaler %s will count the gate's %s too, and so may add replicas sooner; collections work "+
		"either way, and a metric of type ContainerResource for container %s makes it scale as before", scaler, resource, container)
}
