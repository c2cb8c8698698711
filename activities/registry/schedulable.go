package registry

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// placeSchedulable is like place, but avoids a node that is cordoned or not ready if another one has a writer. The
// executor would wait there until its time-out, with pushes paused. The mode still depends on all of the writers.
func placeSchedulable(ctx context.Context, cluster *kube.Cluster, writers []corev1.Pod) (sidecar.Mode, string, error) {
	mode, node := place(writers)
	candidates, err := cluster.OnSchedulableNodes(ctx, writers)
	if len(candidates) > 0 {
		_, node = place(candidates)
	}
	return mode, node, err
}
