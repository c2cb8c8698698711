package install

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// settings are the values that this package reads. All others pass through it untouched.
type settings struct {
	Image            string                        `json:"image"`
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets"`
	PodLabels        map[string]string             `json:"podLabels"`
	Targets          map[string]target             `json:"targets"`
	Apps             apps                          `json:"apps"`
}

type apps struct {
	Namespaces    []string `json:"namespaces"`
	UndoNamespace string   `json:"undoNamespace"`
}

type target struct {
	Registry *registryTarget `json:"registry"`
	Members  *struct{}       `json:"members"`
}

type registryTarget struct {
	Namespace   string   `json:"namespace"`
	Deployment  string   `json:"deployment"`
	StatefulSet string   `json:"statefulSet"`
	Container   string   `json:"container"`
	Hosts       []string `json:"hosts"`
}

func (t *registryTarget) workload(cluster *kube.Cluster) sidecar.Deployment {
	name := cmp.Or(t.StatefulSet, t.Deployment)
	return sidecar.Deployment{Cluster: cluster, Namespace: t.Namespace, Name: name, StatefulSet: t.StatefulSet != ""}
}

func (t *registryTarget) is(d sidecar.Deployment) bool {
	return t != nil && t.workload(nil).Workload() == d.Workload()
}

func readSettings(values helm.Values) (s settings, err error) {
	text, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return s, api.BadInput("reading the chart's values: %v", err)
	}
	return s, nil
}

func (s settings) targetNames() []string { return slices.Sorted(maps.Keys(s.Targets)) }

// nameTarget returns the name of a registry's target. A registry keeps the target that it has, because a second one would
// have neither its rules nor its lock. A new one is named after the workload, unless the user wants another name.
func (s settings) nameTarget(d sidecar.Deployment, wanted string) (string, error) {
	if s.Targets[wanted].Registry.is(d) {
		return wanted, nil
	}
	for _, name := range s.targetNames() {
		switch {
		case !s.Targets[name].Registry.is(d):
		case wanted == "":
			return name, nil
		default:
			return "", api.Refused("%s is already the target %s; leave out --target", d.Workload(), name)
		}
	}
	names := []string{d.Name, d.Namespace + "-" + d.Name}
	if wanted != "" {
		names = []string{wanted}
	}
	for _, name := range names {
		if _, taken := s.Targets[name]; !taken {
			return name, api.ValidateTarget(name)
		}
	}
	return "", api.Refused("the name %s belongs to another target; choose one for %s with --target", names[0], d.Workload())
}

// overlay lays a values file over a release's values. A null removes a target, or one of its settings. Elsewhere it stays,
// because Helm takes it to remove one of the chart's defaults.
func overlay(current, file helm.Values) helm.Values {
	values := helm.Merge(current, file)
	if targets, ok := values["targets"].(helm.Values); ok {
		values["targets"] = withoutNulls(targets)
	}
	return values
}

func withoutNulls(values helm.Values) helm.Values {
	kept := helm.Values{}
	for key, value := range values {
		if inner, ok := value.(helm.Values); ok {
			kept[key] = withoutNulls(inner)
		} else if value != nil {
			kept[key] = value
		}
	}
	return kept
}

// ownValues returns the values that the request sets, and no others, so that merging them keeps all the rest.
func (r Request) ownValues(s settings, image, target string) helm.Values {
	values := helm.Values{"image": image}
	if r.TemporalImage != "" {
		values["temporal"] = helm.Values{"bundled": helm.Values{"image": r.TemporalImage}}
	}
	secret := corev1.LocalObjectReference{Name: r.Gate.PullSecret}
	if secret.Name != "" && !slices.Contains(s.ImagePullSecrets, secret) {
		var secrets []any
		for _, secret := range append(s.ImagePullSecrets, secret) {
			secrets = append(secrets, helm.Values{"name": secret.Name})
		}
		values["imagePullSecrets"] = secrets
	}
	if d := r.Registry; d != nil {
		kind := "deployment"
		if d.StatefulSet {
			kind = "statefulSet"
		}
		registry := helm.Values{"namespace": d.Namespace, kind: d.Name}
		if d.Container != "" {
			registry["container"] = d.Container
		}
		values["targets"] = helm.Values{target: helm.Values{"registry": registry}}
	}
	return values
}
