// Package undo creates a deleted application's saved objects again, and binds its PVCs to their old volumes. It runs in the
// CLI, with its user's kubeconfig. It is part of Drydock's implementation and is not meant for other programs.
package undo

import (
	"context"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/drydock-ops/drydock/kube"
)

const (
	inFlight = 32
	// requestTimeout keeps a hung webhook or aggregated server from hanging the undo.
	requestTimeout = 45 * time.Second
)

// client reaches objects of any kind, including the kinds that appear during the undo.
type client struct {
	kubernetes.Interface
	dynamic dynamic.Interface

	mu        sync.Mutex
	resources map[schema.GroupVersionKind]metav1.APIResource
}

func connect(cluster *kube.Cluster) (c *client, err error) {
	config := rest.CopyConfig(cluster.Config)
	// The limit on concurrent requests and the API server's own priority and fairness bound the load.
	config.QPS, config.WarningHandler, config.Timeout = -1, rest.NoWarnings{}, requestTimeout
	c = &client{resources: map[schema.GroupVersionKind]metav1.APIResource{}}
	if c.Interface, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	c.dynamic, err = dynamic.NewForConfig(config)
	return c, err
}

// resource returns the resource of a kind, or kube.Waiting if the API server does not serve it now.
func (c *client) resource(kind schema.GroupVersionKind) (metav1.APIResource, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if resource, ok := c.resources[kind]; ok {
		return resource, nil
	}
	list, err := c.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	switch {
	case apierrors.IsNotFound(err), apierrors.IsServiceUnavailable(err):
	case err != nil:
		return metav1.APIResource{}, err
	default:
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				c.resources[kind.GroupVersion().WithKind(resource.Kind)] = resource
			}
		}
	}
	resource, ok := c.resources[kind]
	if !ok {
		return resource, kube.Waiting("the cluster does not serve the kind %s of %s", kind.Kind, kind.GroupVersion())
	}
	return resource, nil
}

// known returns the resource of a kind that the API server has been seen to serve. It asks nothing.
func (c *client) known(kind schema.GroupVersionKind) (metav1.APIResource, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	resource, ok := c.resources[kind]
	return resource, ok
}

func (c *client) at(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	resource, err := c.resource(kind)
	if !resource.Namespaced {
		namespace = ""
	}
	return c.dynamic.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(namespace), err
}

// get returns nil for an object that does not exist.
func (c *client) get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	objects, err := c.at(kind, namespace)
	if err != nil {
		return nil, err
	}
	live, err := objects.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	return live, nil
}
