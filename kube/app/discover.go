package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/kube"
)

var (
	crds        = schema.GroupVersionResource{Group: app.CRD.Group, Version: "v1", Resource: "customresourcedefinitions"}
	apiServices = schema.GroupVersionResource{Group: app.APIService.Group, Version: "v1", Resource: "apiservices"}
)

type status struct {
	Phase      string `json:"phase"`
	Conditions []struct {
		Type    string `json:"type"`
		Status  string `json:"status"`
		Message string `json:"message"`
	} `json:"conditions"`
}

func (s status) holds(condition string) (bool, string) {
	for _, c := range s.Conditions {
		if c.Type == condition {
			return c.Status == string(metav1.ConditionTrue), c.Message
		}
	}
	return false, "it has not been checked yet"
}

type apiService struct {
	Spec struct {
		Group   string                        `json:"group"`
		Version string                        `json:"version"`
		Service *admissionv1.ServiceReference `json:"service"`
	} `json:"spec"`
	Status status `json:"status"`
}

type definition struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind   string `json:"kind"`
			Plural string `json:"plural"`
		} `json:"names"`
		Versions []struct {
			Name    string `json:"name"`
			Served  bool   `json:"served"`
			Storage bool   `json:"storage"`
		} `json:"versions"`
		Conversion struct {
			Webhook struct {
				ClientConfig admissionv1.WebhookClientConfig `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
	Status status `json:"status"`
}

// discover reads the discovery API, and corrects it from the APIServices and CRDs, because discovery can lag behind
// them.
func (c *Client) discover(ctx context.Context) error {
	c.Catalog = app.Catalog{
		Kinds: map[schema.GroupKind]app.Kind{}, Down: map[string]string{},
		Unreadable: map[schema.GroupKind]string{}, Opaque: map[schema.GroupKind]bool{},
	}
	c.conversions = map[string][]app.Key{}
	lists, err := c.discovery.ServerPreferredResources()
	failed := map[schema.GroupVersion]error{}
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		failed = partial.Groups
	} else if err != nil {
		return fmt.Errorf("discovering the cluster's kinds: %w", err)
	}
	for version, err := range failed {
		c.Down[version.Group] = fmt.Sprintf("API %s does not answer: %v", version, err)
	}
	aggregated := map[string]bool{}
	err = bodies(ctx, c.dynamic.Resource(apiServices), func(_ string, s *apiService) {
		if s.Spec.Service == nil {
			return
		}
		aggregated[s.Spec.Group] = true
		if available, why := s.Status.holds("Available"); !available {
			c.Down[s.Spec.Group] = fmt.Sprintf("APIService %s.%s is not available: %s", s.Spec.Version, s.Spec.Group, why)
		}
	})
	if err != nil {
		return fmt.Errorf("listing APIServices: %w", err)
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return err
		}
		for _, r := range list.APIResources {
			kind := version.WithKind(r.Kind).GroupKind()
			if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") {
				c.Kinds[kind] = app.Kind{
					Resource: version.WithResource(r.Name), Namespaced: r.Namespaced, Aggregated: aggregated[version.Group],
				}
			} else {
				c.Opaque[kind] = true
			}
		}
	}
	return c.discoverDefinitions(ctx)
}

// discoverDefinitions matches kinds to their CRDs. Schemas are large, so it reads a CRD in full only if discovery does
// not list its kind or it may have a conversion webhook.
func (c *Client) discoverDefinitions(ctx context.Context) error {
	byName := map[string]schema.GroupKind{}
	for name, kind := range c.Kinds {
		byName[kind.Resource.GroupResource().String()] = name
	}
	var unclear []string
	_, err := pages(ctx, c.meta.Resource(crds), metav1.ListOptions{}, func(meta *metav1.ObjectMeta) {
		name, served := byName[meta.Name]
		if served {
			kind := c.Kinds[name]
			kind.CRD = meta.Name
			c.Kinds[name] = kind
		}
		if !served || mayConvert(meta) {
			unclear = append(unclear, meta.Name)
		}
	})
	if err != nil {
		return fmt.Errorf("listing CustomResourceDefinitions: %w", err)
	}
	for _, name := range unclear {
		var d definition
		body, err := c.dynamic.Resource(crds).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(body.Object, &d)
		}
		if kube.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading CustomResourceDefinition %s: %w", name, err)
		}
		if established, _ := d.Status.holds("Established"); established {
			c.define(name, &d)
		}
	}
	return nil
}

func mayConvert(meta *metav1.ObjectMeta) bool {
	return len(meta.ManagedFields) == 0 || slices.ContainsFunc(meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:webhook"`))
	})
}

// define adds a CRD's kind to the catalog. It prefers the storage version, which can be read even while the conversion
// webhook is down.
func (c *Client) define(name string, d *definition) {
	resource := schema.GroupVersionResource{Group: d.Spec.Group, Resource: d.Spec.Names.Plural}
	for _, v := range d.Spec.Versions {
		if v.Served && (v.Storage || resource.Version == "") {
			resource.Version = v.Name
		}
	}
	kind := schema.GroupKind{Group: d.Spec.Group, Kind: d.Spec.Names.Kind}
	if resource.Version == "" {
		resource.Version, c.Unreadable[kind] = d.Spec.Versions[0].Name, "CustomResourceDefinition "+name+" serves no version"
	}
	c.Kinds[kind] = app.Kind{Resource: resource, Namespaced: d.Spec.Scope == "Namespaced", CRD: name}
	c.conversions[name] = called(d.Spec.Conversion.Webhook.ClientConfig)
}

// called returns the Service that a webhook calls, either by reference or through a NAME.NAMESPACE.svc URL.
func called(config admissionv1.WebhookClientConfig) []app.Key {
	if s := config.Service; s != nil {
		return []app.Key{{GroupKind: app.Service, Namespace: s.Namespace, Name: s.Name}}
	}
	if config.URL == nil {
		return nil
	}
	if address, err := url.Parse(*config.URL); err == nil {
		parts := strings.Split(address.Hostname(), ".")
		if len(parts) > 2 && parts[2] == "svc" {
			return []app.Key{{GroupKind: app.Service, Namespace: parts[1], Name: parts[0]}}
		}
	}
	return nil
}
