package helm

import (
	"fmt"
	"strings"

	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/drydock-ops/drydock/kube"
)

// Object is one of a release's objects, as the chart renders it, but with its namespace filled in. Hooks are not among them.
type Object struct {
	*unstructured.Unstructured
	Resource schema.GroupResource
	// Exists says whether the cluster has an object of this name.
	Exists bool
}

// String returns the kind and the name, such as "Deployment drydock/drydock".
func (o Object) String() string {
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}

// Kept reports whether Helm leaves the object in the cluster once the release no longer has it.
func (o Object) Kept() bool {
	return o.GetAnnotations()[helmkube.ResourcePolicyAnno] == helmkube.KeepPolicy
}

func (r *Release) objects(manifest string) ([]Object, error) {
	infos, err := r.config.KubeClient.Build(strings.NewReader(manifest), false)
	if err != nil {
		return nil, fmt.Errorf("reading the objects of %s: %w", r, err)
	}
	objects := make([]Object, 0, len(infos))
	for _, info := range infos {
		content, ok := info.Object.(*unstructured.Unstructured)
		if !ok {
			return nil, fmt.Errorf("reading the objects of %s: %s is a %T", r, info.Name, info.Object)
		}
		_, err := resource.NewHelper(info.Client, info.Mapping).Get(info.Namespace, info.Name)
		object := Object{Unstructured: content, Resource: info.Mapping.Resource.GroupResource(), Exists: err == nil}
		if kube.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading %s: %w", object, err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}
