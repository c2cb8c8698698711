package sidecar

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/internal/rollout"
)

// tree is part of a patch, in which a null or an empty string means something.
type tree = map[string]any

// Patch returns three YAML documents: the gate's Role, its RoleBinding, and a strategic merge patch
// of the Deployment.
func (a *Attachment) Patch() ([]byte, error) {
	var initContainers, env []any
	// Naming the others keeps the gate after them.
	for _, c := range a.bare.Spec.InitContainers {
		initContainers = append(initContainers, tree{"name": c.Name})
	}
	for _, v := range a.change.env {
		env = append(env, envPatch(v))
	}
	patch := a.patch(a.change.replaced, tree{
		"initContainers": append(initContainers, rollout.PatchInitContainer(&a.live.Spec.Template.Spec, a.change.gate)),
		"containers":     []tree{{"name": a.change.container, "env": env}},
		"volumes":        []corev1.Volume{newTokenVolume()},
	})
	return documents(
		document{"Apply this Role and this RoleBinding.", a.role()}, document{"", a.binding()},
		document{"Apply this as a strategic merge patch. It restarts the registry once.", patch},
	)
}

// Patch returns the strategic merge patch that takes the gate out.
func (d *Detachment) Patch() ([]byte, error) {
	was, ok := readReplaced(d.live.Spec.Template.Annotations)
	if !ok {
		return nil, api.Refused("Deployment %s has no gate", d)
	}
	drop := func(name string) tree { return tree{"name": name, "$patch": "delete"} }
	var env []tree
	for _, name := range slices.Sorted(maps.Keys(was.Env)) {
		if v := was.Env[name]; v == nil {
			env = append(env, drop(name))
		} else {
			env = append(env, envPatch(*v))
		}
	}
	return documents(document{
		fmt.Sprintf("Apply this as a strategic merge patch. Then delete the Role, RoleBinding, ConfigMap and Lease %s.", d.ObjectName()),
		d.patch(nil, tree{
			"initContainers": []tree{drop(GateContainer)},
			"containers":     []tree{{"name": was.Container, "env": env}},
			"volumes":        []tree{drop(tokenVolume)},
		}),
	})
}

func envPatch(v corev1.EnvVar) tree {
	if v.ValueFrom != nil {
		return tree{"name": v.Name, "value": nil, "valueFrom": v.ValueFrom}
	}
	return tree{"name": v.Name, "value": v.Value, "valueFrom": nil}
}

func (d Deployment) patch(replaced any, spec tree) tree {
	return tree{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": tree{"namespace": d.Namespace, "name": d.Name},
		"spec": tree{"template": tree{"metadata": tree{"annotations": tree{annotationReplaced: replaced}}, "spec": spec}},
	}
}

// Values returns values for the twuni/docker-registry chart. The chart cannot make the Role and the
// RoleBinding, so they follow in a comment.
func (a *Attachment) Values() ([]byte, error) {
	if literal(a.registry.Container, envCertificate) != "" {
		return nil, api.Refused("the chart sets %s itself, and values cannot override it; apply the patch of --print in a post-renderer", envCertificate)
	}
	values, err := documents(document{
		"Values for twuni/docker-registry. Helm replaces lists: add your own entries of these keys, apart from variables of the same names.",
		tree{
			"podAnnotations": map[string]string{annotationReplaced: a.change.replaced},
			"initContainers": append(slices.Clone(a.bare.Spec.InitContainers), a.change.gate),
			"extraEnvVars":   a.change.env,
			"extraVolumes":   []corev1.Volume{newTokenVolume()},
		},
	})
	if err != nil {
		return nil, err
	}
	rbac, err := documents(document{"", a.role()}, document{"", a.binding()})
	values = append(values, "\n# The gate admits no push until these exist. Apply them first: sed -n 's/^#| //p' FILE | kubectl apply -f -\n"...)
	for line := range bytes.Lines(rbac) {
		values = append(append(values, "#| "...), line...)
	}
	return values, err
}

type document struct {
	comment string
	content any
}

func documents(all ...document) ([]byte, error) {
	var texts [][]byte
	for _, d := range all {
		text, err := yaml.Marshal(d.content)
		if err != nil {
			return nil, err
		}
		if d.comment != "" {
			text = append([]byte("# "+d.comment+"\n"), text...)
		}
		texts = append(texts, text)
	}
	return bytes.Join(texts, []byte("---\n")), nil
}
