package sidecar

import (
	"bytes"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Patch returns three YAML documents for users who attach the gate themselves: the gate's Role, its RoleBinding, and
// a strategic merge patch of the workload.
func (a *Attachment) Patch() ([]byte, error) {
	patch, err := a.plan.AttachPatch(a.bare, GateContainer)
	if err != nil {
		return nil, err
	}
	last := rollout.Document{Comment: "Apply this as a strategic merge patch. It restarts the registry once.", Content: patch}
	return rollout.YAML(append(a.plan.Access.Documents(), last)...)
}

// Patch returns the strategic merge patch that removes the gate.
func (d *Detachment) Patch() ([]byte, error) {
	if _, attached := readReplaced(d.plan.Live.Template.Annotations); !attached {
		return nil, api.Refused("%s has no gate, so there is no patch to print", d.workload())
	}
	patch, err := d.plan.DetachPatch()
	if err != nil {
		return nil, err
	}
	comment := fmt.Sprintf("Apply this as a strategic merge patch. Then delete the Role, RoleBinding, ConfigMap and Lease named %s.",
		d.ObjectName())
	return rollout.YAML(rollout.Document{Comment: comment, Content: patch})
}

// chartValues are the values of the twuni/docker-registry Helm chart that add the gate.
type chartValues struct {
	PodAnnotations map[string]string  `json:"podAnnotations"`
	InitContainers []corev1.Container `json:"initContainers"`
	ExtraEnvVars   []corev1.EnvVar    `json:"extraEnvVars"`
	ExtraVolumes   []corev1.Volume    `json:"extraVolumes"`

	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// Values returns values for the twuni/docker-registry Helm chart. The chart cannot create the gate's Role and
// RoleBinding, so those follow in a comment.
func (a *Attachment) Values() ([]byte, error) {
	if literal(a.registry.Container, envCertificate) != "" {
		return nil, api.Refused("the chart sets %s itself, and Helm values cannot override it; "+
			"use --print instead of --print=values, and apply that patch in a Helm post-renderer", envCertificate)
	}
	values, err := rollout.YAML(rollout.Document{
		Comment: "Values for twuni/docker-registry. Helm replaces whole lists, so add your own entries below, " +
			"except variables that are already listed.",
		Content: chartValues{
			PodAnnotations: map[string]string{annotationReplaced: a.change.replaced},
			InitContainers: a.plan.Want.Spec.InitContainers,
			ExtraEnvVars:   a.change.env,
			ExtraVolumes:   []corev1.Volume{newTokenVolume()},

			ImagePullSecrets: a.plan.Want.Spec.ImagePullSecrets,
		},
	})
	if err != nil {
		return nil, err
	}
	rbac, err := rollout.YAML(a.plan.Access.Documents()...)
	values = append(values, "\n# The gate rejects pushes until this Role and RoleBinding exist. Apply them first: "+
		"sed -n 's/^#| //p' FILE | kubectl apply -f -\n"...)
	for line := range bytes.Lines(rbac) {
		values = append(append(values, "#| "...), line...)
	}
	return values, err
}
