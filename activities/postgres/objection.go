package postgres

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/kube"
)

// Objections keeps the members stopped if they might start on the wrong data, or on none.
func (r *restore) Objections(ctx context.Context) ([]activities.Objection, error) {
	set, err := r.Cluster.AppsV1().StatefulSets(r.Config.Namespace).Get(ctx, r.Config.StatefulSet, metav1.GetOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading StatefulSet %s/%s: %w", r.Config.Namespace, r.Config.StatefulSet, err)
	}
	if err == nil && kube.Epoch(set) >= r.RestoreEpoch {
		// An earlier attempt has started the members, and may have removed the evidence.
		return nil, nil
	}
	f, err := r.find(ctx)
	if err != nil {
		return nil, err
	}
	if why := f.objection(r.Options.Claim); why != nil {
		return []activities.Objection{activities.NewObjection("database", why.Error())}, nil
	}
	return nil, nil
}
