package app

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/app/manifest"
	"github.com/drydock-ops/drydock/kube"
)

// HelmRecords returns the Secrets or ConfigMaps in which Helm has recorded a release's revisions, newest first.
func (c *Client) HelmRecords(ctx context.Context, release app.Deployer) ([]*app.Object, error) {
	shelves := []shelf{{app.Secret, release.Namespace}, {app.ConfigMap, release.Namespace}}
	records, err := c.gather(ctx, shelves, metav1.ListOptions{LabelSelector: "owner=helm,name=" + release.Name}, nil, release.RecordedIn)
	slices.SortFunc(records, func(a, b *app.Object) int { return app.CompareRevisions(b, a) })
	return records, err
}

// HelmRevision reads one record. It lists rather than gets, because the worker's permissions include only that.
func (c *Client) HelmRevision(ctx context.Context, record *app.Object) (manifest.Revision, error) {
	const key = "release"
	var data [][]byte
	if core := c.cluster.CoreV1(); record.GroupKind == app.Secret {
		list, err := core.Secrets(record.Namespace).List(ctx, kube.Named(record.Name))
		if err != nil {
			return manifest.Revision{}, fmt.Errorf("reading %s: %w", record, err)
		}
		for _, secret := range list.Items {
			data = append(data, secret.Data[key])
		}
	} else {
		list, err := core.ConfigMaps(record.Namespace).List(ctx, kube.Named(record.Name))
		if err != nil {
			return manifest.Revision{}, fmt.Errorf("reading %s: %w", record, err)
		}
		for _, config := range list.Items {
			data = append(data, []byte(config.Data[key]))
		}
	}
	if len(data) == 0 {
		return manifest.Revision{}, fmt.Errorf("%s was deleted while it was being read", record)
	}
	return manifest.ReadRevision(record.String(), record.Namespace, data[0])
}

// ClaimsOf returns the PVCs that were made from a volumeClaimTemplate, as manifest.Reader refers to it. It leaves out a
// PVC that has an owner, which decides its fate.
func (c *Client) ClaimsOf(ctx context.Context, template api.AppRef) (refs []api.AppRef, err error) {
	claims, _, err := c.list(ctx, shelf{app.Claim, template.Namespace}, metav1.ListOptions{}, func(o *app.Object) bool {
		return app.MadeFrom(template.Name, o.Name) && len(o.Owners) == 0
	})
	for _, claim := range claims {
		ref := template
		ref.Name = claim.Name
		refs = append(refs, ref)
	}
	return refs, err
}
