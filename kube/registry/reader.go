package registry

import (
	"context"
	"fmt"
	"maps"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Reader reads the configuration of the registries in one namespace. It fetches each ConfigMap and Secret only once, so
// make a new Reader to see later changes.
type Reader struct {
	// Gateless also accepts a registry that cannot be put behind a gate, such as a pull-through cache.
	Gateless bool

	client    kubernetes.Interface
	namespace string
	seen      map[object]map[string]string
	// missingIsEmpty is for reading other workloads' pods, whose missing ConfigMaps and Secrets must not stop an operation.
	missingIsEmpty bool
}

// NewReader returns a Reader for one namespace.
func NewReader(client kubernetes.Interface, namespace string) *Reader {
	return &Reader{client: client, namespace: namespace, seen: map[object]map[string]string{}}
}

// object is a reference to a ConfigMap or a Secret.
type object struct {
	kind, name string
	optional   bool
}

func configMap(name string, optional *bool) object {
	return object{"ConfigMap", name, optional != nil && *optional}
}

func secret(name string, optional *bool) object {
	return object{"Secret", name, optional != nil && *optional}
}

func (r *Reader) data(ctx context.Context, o object) (map[string]string, error) {
	if data, ok := r.seen[o]; ok {
		return data, nil
	}
	data, err := r.fetch(ctx, o)
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w: %w", api.Refused("%s %s/%s configures the registry, and cannot be read; allow Drydock to \"get\" it",
			o.kind, r.namespace, o.name), err)
	case err != nil && (!o.optional && !r.missingIsEmpty || !apierrors.IsNotFound(err)):
		return nil, kube.Found(err, o.kind, r.namespace+"/"+o.name)
	}
	r.seen[o] = data
	return data, nil
}

func (r *Reader) fetch(ctx context.Context, o object) (map[string]string, error) {
	data := map[string]string{}
	var binary map[string][]byte
	if o.kind == "Secret" {
		s, err := r.client.CoreV1().Secrets(r.namespace).Get(ctx, o.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		binary = s.Data
	} else {
		c, err := r.client.CoreV1().ConfigMaps(r.namespace).Get(ctx, o.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		maps.Copy(data, c.Data)
		binary = c.BinaryData
	}
	for key, value := range binary {
		data[key] = string(value)
	}
	return data, nil
}

// projection is a ConfigMap or Secret whose keys appear as files in a volume. If items is empty, all keys do.
type projection struct {
	object
	items []corev1.KeyToPath
}

func projections(v corev1.VolumeSource) (all []projection) {
	switch {
	case v.ConfigMap != nil:
		all = append(all, projection{configMap(v.ConfigMap.Name, v.ConfigMap.Optional), v.ConfigMap.Items})
	case v.Secret != nil:
		all = append(all, projection{secret(v.Secret.SecretName, v.Secret.Optional), v.Secret.Items})
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if c := source.ConfigMap; c != nil {
				all = append(all, projection{configMap(c.Name, c.Optional), c.Items})
			}
			if s := source.Secret; s != nil {
				all = append(all, projection{secret(s.Name, s.Optional), s.Items})
			}
		}
	}
	return all
}

// files returns the text of each file that a projection puts into its volume, by its path in that volume.
func (r *Reader) files(ctx context.Context, p projection) (map[string]string, error) {
	data, err := r.data(ctx, p.object)
	files := map[string]string{}
	for key, text := range data {
		if len(p.items) == 0 {
			files[path.Join("/", key)] = text
		}
		for _, item := range p.items {
			if item.Key == key {
				files[path.Join("/", item.Path)] = text
			}
		}
	}
	return files, err
}

// file returns the text of a mounted file.
func (r *Reader) file(ctx context.Context, spec *corev1.PodSpec, mount corev1.VolumeMount, file string) (string, error) {
	all := map[string]string{}
	for _, p := range projections(sourceNamed(spec, mount.Name)) {
		files, err := r.files(ctx, p)
		if err != nil {
			return "", err
		}
		maps.Copy(all, files)
	}
	text, found := all[inVolume(mount, file)]
	if !found || mount.SubPathExpr != "" {
		return "", api.Refused("the registry's configuration %s is on volume %s, where it cannot be read; "+
			"mount it from a ConfigMap or a Secret", file, mount.Name)
	}
	return text, nil
}

// mountedFiles returns the text of each file that a container mounts from ConfigMaps and Secrets, by its path. It is
// used to search for a configuration, so it skips objects that cannot be read instead of failing.
func (r *Reader) mountedFiles(ctx context.Context, spec *corev1.PodSpec, c *corev1.Container) map[string]string {
	all := map[string]string{}
	for _, mount := range c.VolumeMounts {
		top := path.Join("/", mount.SubPath)
		for _, p := range projections(sourceNamed(spec, mount.Name)) {
			files, _ := r.files(ctx, p)
			for name, text := range files {
				file := path.Join(mount.MountPath, strings.TrimPrefix(name, top))
				innermost, _ := MountOf(c, file)
				if within(name, top) && innermost.MountPath == mount.MountPath {
					all[file] = text
				}
			}
		}
	}
	return all
}
