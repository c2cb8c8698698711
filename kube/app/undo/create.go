package undo

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/app/undo"
	"github.com/drydock-ops/drydock/kube"
)

// create makes one object. If its name has been taken since the plan was made, that object is left alone.
func (u *Undo) create(ctx context.Context, o *object, owners ownership) error {
	client, err := u.at(o.shelf().kind, o.Namespace)
	if err != nil {
		return err
	}
	body, options := undo.Fresh(o.Saved), metav1.CreateOptions{FieldManager: undo.Unsettled}
	body.SetOwnerReferences(owners.references)
	if !owners.pending {
		options.FieldManager = undo.SoleManager(o.Saved)
	}
	live, err := u.post(ctx, client, o.Key, body, options)
	if apierrors.IsAlreadyExists(err) {
		if live, err = client.Get(ctx, o.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		o.observe(live)
		if o.state != api.AppPlanned {
			return nil
		}
		live, err = fill(ctx, client, live, body)
	}
	if err == nil {
		o.live, o.state = live, api.AppRestored
	}
	return err
}

// post sends the object. A Service keeps its addresses and node ports, unless they have been given to another.
func (u *Undo) post(
	ctx context.Context, client dynamic.ResourceInterface, key app.Key, body *unstructured.Unstructured, options metav1.CreateOptions,
) (*unstructured.Unstructured, error) {
	live, err := client.Create(ctx, body, options)
	if key.GroupKind != app.Service {
		return live, err
	}
	var changed []string
	// The API server allocates the addresses first, and reports only the first failure.
	if err != nil && strings.Contains(err.Error(), "failed to allocate IP") {
		undo.DropClusterIPs(body)
		live, err = client.Create(ctx, body, options)
		changed = append(changed, "cluster IP")
	}
	if err != nil && strings.Contains(err.Error(), "port is already allocated") {
		undo.DropNodePorts(body)
		live, err = client.Create(ctx, body, options)
		changed = append(changed, "node port")
	}
	if err == nil && len(changed) > 0 {
		u.warn(key, "it has a new %s, because the old one is taken", strings.Join(changed, " and a new "))
	}
	return live, err
}

// fill adds the saved settings to a blank object, unless that has changed since it was read.
func fill(ctx context.Context, client dynamic.ResourceInterface, blank, body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body.SetResourceVersion(blank.GetResourceVersion())
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, blank.GetName(), types.MergePatchType, data, metav1.PatchOptions{FieldManager: undo.Unsettled})
}

// awaitBackends gives the app's own webhooks time to start, so that their configuration does not reject their pods. The wait
// is short, because some backends become ready only when they have found their configuration.
func (u *Undo) awaitBackends(ctx context.Context, objects []*object, timeout time.Duration) {
	deadline, asked := time.Now().Add(min(timeout, time.Minute)), map[app.Key]bool{}
	for _, o := range objects {
		for _, webhook := range undo.Elements(o.Saved, "webhooks") {
			service := app.Key{
				GroupKind: app.Service, Name: undo.Text(webhook, "clientConfig", "service", "name"),
				Namespace: undo.Text(webhook, "clientConfig", "service", "namespace"),
			}
			if u.set.ByKey[service] == nil || asked[service] {
				continue
			}
			asked[service] = true
			if err := u.awaitEndpoint(ctx, service, deadline); err != nil {
				u.warn(o.Key, "its backend %s was not ready, and until it is, the webhook may reject requests", service)
			}
		}
	}
}

func (u *Undo) awaitEndpoint(ctx context.Context, service app.Key, deadline time.Time) error {
	client := u.DiscoveryV1().EndpointSlices(service.Namespace)
	options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	ready := func(endpoint discoveryv1.Endpoint) bool { return *cmp.Or(endpoint.Conditions.Ready, new(true)) }
	return persist(ctx, deadline, func(ctx context.Context) error {
		list, err := client.List(ctx, options)
		if err != nil {
			return err
		}
		for _, slice := range list.Items {
			if slices.ContainsFunc(slice.Endpoints, ready) {
				return nil
			}
		}
		return kube.Waiting("%s has no ready endpoint", service)
	}, kube.Watching(client, options))
}
