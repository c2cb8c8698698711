package sidecar

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/distribution"
	"github.com/drydock-ops/drydock/kube/internal/rollout"
)

// The registry's variables that the gate overrides.
const (
	envAddr        = "REGISTRY_HTTP_ADDR"
	envCache       = "REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR"
	envCertificate = "REGISTRY_HTTP_TLS_CERTIFICATE"
	cacheOff       = "disabled"
)

// annotationReplaced is on the pod template, so that a rollback takes it along.
const annotationReplaced = "drydock.io/replaced"

// replaced is what detach needs to put a template back.
type replaced struct {
	Container string `json:"container"`
	// Env has each variable that was overridden, or nil if the spec did not have it.
	Env map[string]*corev1.EnvVar `json:"env"`
	// Resources is what the user chose for the gate, which a later attach keeps.
	Resources *rollout.Chosen `json:"resources,omitempty"`
}

func readReplaced(annotations map[string]string) (was replaced, ok bool) {
	err := json.Unmarshal([]byte(annotations[annotationReplaced]), &was)
	return was, err == nil
}

// change is what attaching adds to a pod template.
type change struct {
	gate      corev1.Container
	container string
	env       []corev1.EnvVar
	replaced  string
}

func newChange(registry *distribution.Registry, gate corev1.Container, chosen *rollout.Chosen) (change, error) {
	env := []corev1.EnvVar{
		{Name: envAddr, Value: strings.TrimPrefix(flag(&gate, "upstream"), "http://")},
		{Name: envCache, Value: cacheOff},
	}
	if registry.TLS.Certificate != "" {
		env = append(env, corev1.EnvVar{Name: envCertificate})
	}
	was := replaced{Container: registry.Container.Name, Env: map[string]*corev1.EnvVar{}, Resources: chosen}
	for _, v := range env {
		was.Env[v.Name] = nil
	}
	for _, v := range registry.Container.Env {
		if _, overridden := was.Env[v.Name]; overridden {
			was.Env[v.Name] = &v
		}
	}
	text, err := json.Marshal(was)
	return change{gate: gate, container: was.Container, env: env, replaced: string(text)}, err
}

// applied returns a template with the change. The gate starts after the other init containers, which
// may prepare the volume.
func (c change) applied(bare *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template := bare.DeepCopy()
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, annotationReplaced, c.replaced)
	spec := &template.Spec
	spec.InitContainers = append(spec.InitContainers, c.gate)
	spec.Volumes = append(spec.Volumes, newTokenVolume())
	for _, v := range c.env {
		setEnv(spec, c.container, v.Name, &v)
	}
	return template
}

// withoutGate returns a template as it was before the gate, with whatever else has changed since.
func withoutGate(gated *corev1.PodTemplateSpec) (*corev1.PodTemplateSpec, error) {
	template := gated.DeepCopy()
	spec := &template.Spec
	was, ok := readReplaced(template.Annotations)
	if !ok && gateOf(spec) != nil {
		return nil, api.Refused("the pod template has a gate but no annotation %s that says what it replaced; remove container %s and the variables %s and %s by hand",
			annotationReplaced, GateContainer, envAddr, envCache)
	}
	delete(template.Annotations, annotationReplaced)
	spec.InitContainers = slices.DeleteFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == GateContainer })
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == tokenVolume })
	for name, v := range was.Env {
		setEnv(spec, was.Container, name, v)
	}
	return template, nil
}

// setEnv replaces a container's variable where it stands, because later ones may refer to it; nil removes it.
func setEnv(spec *corev1.PodSpec, container, name string, to *corev1.EnvVar) {
	named := func(v corev1.EnvVar) bool { return v.Name == name }
	for i := range spec.Containers {
		c := &spec.Containers[i]
		if c.Name != container {
			continue
		}
		at := slices.IndexFunc(c.Env, named)
		if c.Env = slices.DeleteFunc(c.Env, named); at < 0 {
			at = len(c.Env)
		}
		if to != nil {
			c.Env = slices.Insert(c.Env, at, *to)
		}
	}
}
