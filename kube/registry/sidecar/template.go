package sidecar

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Attaching the gate overrides these environment variables of the registry's container.
const (
	envAddr        = "REGISTRY_HTTP_ADDR"
	envCache       = "REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR"
	envCertificate = "REGISTRY_HTTP_TLS_CERTIFICATE"
	cacheOff       = "disabled"
)

// annotationReplaced records the settings that attach replaced. It is on the pod template, so that "kubectl rollout
// undo" reverts it together with the gate.
const annotationReplaced = "drydock.io/replaced"

// replaced holds the settings that detach restores. It is stored as JSON in annotationReplaced.
type replaced struct {
	Container string `json:"container"`
	// Env maps each overridden variable to its original definition, or to nil if the container did not define it.
	Env map[string]*corev1.EnvVar `json:"env"`
	// Resources holds the user's choices for the gate, so that a later attach keeps them.
	Resources *rollout.Chosen `json:"resources,omitempty"`
	// PullSecrets are those that were added for the gate's image.
	PullSecrets []corev1.LocalObjectReference `json:"pullSecrets,omitempty"`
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
	secrets   []corev1.LocalObjectReference
	replaced  string
}

func newChange(
	registry *kuberegistry.Registry, gate corev1.Container, secrets []corev1.LocalObjectReference, chosen *rollout.Chosen,
) (change, error) {
	env := []corev1.EnvVar{
		{Name: envAddr, Value: strings.TrimPrefix(flag(&gate, "upstream"), "http://")},
		{Name: envCache, Value: cacheOff},
	}
	if registry.TLS.Certificate != "" {
		env = append(env, corev1.EnvVar{Name: envCertificate})
	}
	was := replaced{Container: registry.Container.Name, Env: map[string]*corev1.EnvVar{}, Resources: chosen, PullSecrets: secrets}
	for _, v := range env {
		was.Env[v.Name] = nil
	}
	for _, v := range registry.Container.Env {
		if _, overridden := was.Env[v.Name]; overridden {
			was.Env[v.Name] = &v
		}
	}
	text, err := json.Marshal(was)
	return change{gate: gate, container: was.Container, env: env, secrets: secrets, replaced: string(text)}, err
}

// applied returns a copy of a template with the gate added. The gate starts after the other init containers, because
// they may prepare the volume.
func (c change) applied(bare *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template := bare.DeepCopy()
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, annotationReplaced, c.replaced)
	spec := &template.Spec
	spec.InitContainers = append(spec.InitContainers, c.gate)
	spec.Volumes = append(spec.Volumes, newTokenVolume())
	spec.ImagePullSecrets = append(spec.ImagePullSecrets, c.secrets...)
	for _, v := range c.env {
		setEnv(spec, c.container, v.Name, &v)
	}
	return template
}

// withoutGate returns a copy of a template in which the gate is removed and the replaced variables are restored. Other
// edits that were made since the gate was attached are kept.
func withoutGate(gated *corev1.PodTemplateSpec) (*corev1.PodTemplateSpec, error) {
	template := gated.DeepCopy()
	spec := &template.Spec
	was, ok := readReplaced(template.Annotations)
	if !ok && gateOf(spec) != nil {
		return nil, api.Refused("the pod template has a gate, but lacks the annotation %s that records the original settings; "+
			"remove container %s and the variables %s and %s by hand",
			annotationReplaced, GateContainer, envAddr, envCache)
	}
	delete(template.Annotations, annotationReplaced)
	spec.InitContainers = slices.DeleteFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == GateContainer })
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == tokenVolume })
	spec.ImagePullSecrets = slices.DeleteFunc(spec.ImagePullSecrets, func(s corev1.LocalObjectReference) bool {
		return slices.Contains(was.PullSecrets, s)
	})
	for name, v := range was.Env {
		setEnv(spec, was.Container, name, v)
	}
	return template, nil
}

// setEnv sets a container's environment variable, or removes it if to is nil. An existing variable keeps its position,
// because later variables may refer to it.
func setEnv(spec *corev1.PodSpec, container, name string, to *corev1.EnvVar) {
	named := func(v corev1.EnvVar) bool { return v.Name == name }
	for i := range spec.Containers {
		c := &spec.Containers[i]
		if c.Name != container {
			continue
		}
		at := slices.IndexFunc(c.Env, named)
		c.Env = slices.DeleteFunc(c.Env, named)
		if at < 0 {
			at = len(c.Env)
		}
		if to != nil {
			c.Env = slices.Insert(c.Env, at, *to)
		}
	}
}
