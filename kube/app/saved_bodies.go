package app

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

// Collect reads the whole objects into a batch. It leaves out those that have gone since they were surveyed.
func (c *Client) Collect(ctx context.Context, losses []app.Loss) (*saved.Batch, error) {
	shelves, wanted := map[shelf][]string{}, map[string]app.Loss{}
	for _, loss := range losses {
		s := shelf{loss.GroupKind, loss.Namespace}
		shelves[s], wanted[loss.UID] = append(shelves[s], loss.Name), loss
	}
	batch := saved.NewBatch()
	add := func(body *unstructured.Unstructured) error {
		loss, ok := wanted[string(body.GetUID())]
		if !ok {
			return nil
		}
		delete(wanted, loss.UID)
		return batch.Add(saved.Object{Wave: loss.Wave, Named: loss.Named, Body: body})
	}
	for s, names := range shelves {
		for _, options := range listsFor(names) {
			if err := wholeObjects(ctx, c.dynamic.Resource(c.Kinds[s.kind].Resource).Namespace(s.namespace), options, add); err != nil {
				return nil, fmt.Errorf("reading %s: %w", c.Kinds[s.kind].Resource.GroupResource(), err)
			}
		}
	}
	return batch, nil
}

// listsFor asks for a few objects by name, which spares reading other apps' Secrets and all of the cluster's CRDs. The worker
// may list objects, but not get them.
func listsFor(names []string) (lists []metav1.ListOptions) {
	const few = 20
	if len(names) > few {
		return []metav1.ListOptions{{}}
	}
	for _, name := range names {
		lists = append(lists, kube.Named(name))
	}
	return lists
}
