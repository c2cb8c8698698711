// Package app reads the objects that an application's deletion could affect, and deletes objects of any kind. It
// is part of Drydock's implementation and is not meant for other programs.
package app

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/kube"
)

const (
	pageSize = 500
	// requestTimeout keeps a hung aggregated server or webhook from hanging the operation.
	requestTimeout  = 45 * time.Second
	listsInFlight   = 8
	deletesInFlight = 32
)

// Client is a connection to a cluster, together with the kinds that the API server served when Connect was called.
type Client struct {
	app.Catalog
	cluster   *kube.Cluster
	meta      metadata.Interface
	dynamic   dynamic.Interface
	discovery discovery.DiscoveryInterface
	label     string
	// conversions holds the Services behind each CRD's conversion webhook, by the CRD's name.
	conversions map[string][]app.Key
}

// Connect discovers the cluster's kinds. label is the key of the label that names an object's app.
func Connect(ctx context.Context, cluster *kube.Cluster, label string) (_ *Client, err error) {
	config := rest.CopyConfig(cluster.Config)
	// Client-side rate limiting is off. The limits on concurrent requests and the API server's own priority and
	// fairness bound the load.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c := &Client{cluster: cluster, label: label}
	if c.meta, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	return c, c.discover(ctx)
}

// shelf identifies one list request: a kind in one namespace, or in all namespaces if namespace is empty.
type shelf struct {
	kind      schema.GroupKind
	namespace string
}

// pages lists metadata a page at a time, and returns the list's resource version.
func pages(
	ctx context.Context, client metadata.ResourceInterface, options metav1.ListOptions, each func(*metav1.ObjectMeta),
) (string, error) {
	for options.Limit = pageSize; ; {
		asking, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := client.List(asking, options)
		cancel()
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			each(&page.Items[i].ObjectMeta)
		}
		options.Continue = page.Continue
		if page.Continue == "" {
			return page.ResourceVersion, nil
		}
	}
}

func (c *Client) at(s shelf) metadata.ResourceInterface {
	return c.meta.Resource(c.Kinds[s.kind].Resource).Namespace(s.namespace)
}

// list returns the objects of a shelf that keep accepts. A kind or a namespace that no longer exists has none. It
// retries an expired page or a passing 404 itself, because failing the activity would repeat every other list too.
func (c *Client) list(
	ctx context.Context, s shelf, options metav1.ListOptions, keep func(*app.Object) bool,
) (objects []*app.Object, version string, err error) {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		objects = nil
		version, err = pages(ctx, c.at(s), options, func(meta *metav1.ObjectMeta) {
			if o := app.Describe(s.kind, meta, c.label); keep(o) {
				objects = append(objects, o)
			}
		})
		switch {
		case err == nil:
			return objects, version, nil
		case apierrors.IsNotFound(err) && c.kindGone(ctx, s.kind), apierrors.IsForbidden(err) && NamespaceGone(ctx, c.cluster, s.namespace):
			return nil, "", nil
		case attempt == attempts, !apierrors.IsNotFound(err) && !apierrors.IsResourceExpired(err):
			return nil, "", fmt.Errorf("listing %s: %w", c.Kinds[s.kind].Resource.GroupResource(), err)
		}
		kube.Sleep(ctx, 300*time.Millisecond)
	}
}

// kindGone asks the API server whether a kind still exists. A 404 alone does not prove that it is gone: the server may
// be starting, or may have dropped only one version.
func (c *Client) kindGone(ctx context.Context, kind schema.GroupKind) bool {
	if name := c.Kinds[kind].CRD; name != "" {
		_, err := c.meta.Resource(crds).Get(ctx, name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	}
	fresh := *c
	if fresh.discover(ctx) != nil {
		return false
	}
	_, served := fresh.Kinds[kind]
	return !served && fresh.Blind(kind) == ""
}

// NamespaceGone reports whether a namespace has been deleted. That explains a 403, because the worker's Role is deleted
// with it.
func NamespaceGone(ctx context.Context, cluster *kube.Cluster, name string) bool {
	if name == "" {
		return false
	}
	_, err := cluster.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

// wholeObjects lists whole objects a page at a time.
func wholeObjects(
	ctx context.Context, client dynamic.ResourceInterface, options metav1.ListOptions, each func(*unstructured.Unstructured) error,
) error {
	for options.Limit = pageSize / 5; ; {
		page, err := client.List(ctx, options)
		if err != nil {
			return err
		}
		for i := range page.Items {
			if err := each(&page.Items[i]); err != nil {
				return err
			}
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return nil
		}
	}
}

// bodies lists typed objects, for the few kinds whose metadata is not enough.
func bodies[Body any](ctx context.Context, client dynamic.ResourceInterface, each func(uid string, body *Body)) error {
	return wholeObjects(ctx, client, metav1.ListOptions{}, func(item *unstructured.Unstructured) error {
		var body Body
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &body); err != nil {
			return fmt.Errorf("reading %s %s: %w", item.GetKind(), item.GetName(), err)
		}
		each(string(item.GetUID()), &body)
		return nil
	})
}
