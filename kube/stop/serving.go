package stop

import (
	"context"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Serving returns the workloads that had a ready pod.
func (s Set) Serving() []Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool { return m.Ready == 0 })
}

// AwaitServing waits until a Deployment or StatefulSet that PutBack restored has as many ready pods as before, and at
// least one. It returns nil for one that has since been deleted or scaled to zero.
func (m Member) AwaitServing(ctx context.Context, cluster *kube.Cluster, namespace string, timeout time.Duration, say func(string)) error {
	w := rollout.Workload{Cluster: cluster, Kind: rollout.Kind(m.Kind), Namespace: namespace, Name: m.Name}
	err := w.AwaitServing(ctx, max(m.Ready, 1), timeout, func(reason string) { say(w.String() + ": " + reason) })
	if err == nil || ctx.Err() != nil {
		return err
	}
	exists, unread := w.Exists(ctx)
	if !exists && unread == nil {
		return nil
	}
	if kube.IsWaiting(err) {
		return api.Failed(`%s was scaled up again, but does not serve: %v; for details, run "kubectl describe -n %s pods"`,
			w, err, namespace)
	}
	return api.Failed("%s was scaled up again, but it is unknown whether it serves: %v", w, err)
}
