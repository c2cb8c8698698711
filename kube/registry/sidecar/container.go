package sidecar

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
)

// GateContainer is the name of the gate's container.
const GateContainer = "drydock-gate"

// These environment variables tell a gate in which pod and on which node it runs.
const (
	EnvNamespace = "POD_NAMESPACE"
	EnvPodUID    = "POD_UID"
	EnvNode      = "NODE_NAME"
)

const (
	tokenVolume = "drydock-gate-token" //nolint:gosec // This is the name of a volume, not a credential.
	tokenDir    = "/var/run/secrets/kubernetes.io/serviceaccount"
	// firstPort is where the search for free ports begins. It avoids the registry's usual ports, 5000 and 5001.
	firstPort = 5080
)

// gateOf returns the gate's container, or nil if the pod has no such native sidecar.
func gateOf(spec *corev1.PodSpec) *corev1.Container {
	for i, c := range spec.InitContainers {
		if c.Name == GateContainer && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			return &spec.InitContainers[i]
		}
	}
	return nil
}

// flag returns the value that a container's arguments give a flag.
func flag(c *corev1.Container, name string) (value string) {
	for i, arg := range c.Args {
		if rest, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			value = rest
		} else if arg == "--"+name && i+1 < len(c.Args) {
			value = c.Args[i+1]
		}
	}
	return value
}

// newGate builds the gate's container. The registry's container keeps its declared ports and its probes, which reach it
// through the gate, so Services need no change.
func newGate(spec *corev1.PodSpec, registry *kuberegistry.Registry, image, admission string) (corev1.Container, error) {
	access, err := registry.BucketAccess(spec)
	if err != nil {
		return corev1.Container{}, err
	}
	if !registry.Store.InBucket() {
		access.Mounts = []corev1.VolumeMount{registry.Mount}
	}
	upstream := freePort(spec, registry, firstPort)
	metrics := freePort(spec, registry, upstream+1)
	gate := corev1.Container{
		Name: GateContainer, Image: image, RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		Command: []string{kube.Program},
		Args: []string{
			"gate", "--root=" + registry.Root, fmt.Sprintf("--upstream=http://127.0.0.1:%d", upstream), "--listen=" + registry.Addr,
			fmt.Sprintf("--metrics-listen=:%d", metrics), "--admission=" + admission,
		},
		Env: []corev1.EnvVar{
			field(EnvNamespace, "metadata.namespace"), field(EnvPodUID, "metadata.uid"), field(EnvNode, "spec.nodeName"),
		},
		Ports: []corev1.ContainerPort{{Name: "gate-metrics", ContainerPort: metrics}},
		// This probe also checks the registry. A TCP probe of the registry's port would show only that the gate is up.
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromInt32(metrics)}},
			PeriodSeconds: 1, FailureThreshold: 10,
		},
		SecurityContext:          registry.Container.SecurityContext.DeepCopy(),
		VolumeMounts:             append(access.Mounts, corev1.VolumeMount{Name: tokenVolume, MountPath: tokenDir, ReadOnly: true}),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	gate.Env = append(gate.Env, access.Env...)
	return gate, takeTLS(&gate, registry)
}

// takeTLS configures the gate to serve the registry's TLS certificate, and mounts the volumes that hold the files.
func takeTLS(gate *corev1.Container, registry *kuberegistry.Registry) error {
	tls := registry.TLS
	if tls.Certificate == "" {
		return nil
	}
	gate.Args = append(gate.Args, "--tls-cert="+tls.Certificate, "--tls-key="+tls.Key)
	for _, ca := range tls.ClientCAs {
		gate.Args = append(gate.Args, "--tls-client-ca="+ca)
	}
	if tls.ClientAuth != "" && len(tls.ClientCAs) > 0 {
		gate.Args = append(gate.Args, "--tls-client-auth="+tls.ClientAuth)
	}
	if tls.MinVersion == "tls1.3" {
		gate.Args = append(gate.Args, "--tls-min-version="+tls.MinVersion)
	}
	for _, file := range append([]string{tls.Certificate, tls.Key}, tls.ClientCAs...) {
		mount, ok := kuberegistry.MountOf(registry.Container, file)
		if !ok || mount.SubPathExpr != "" {
			return api.Refused("the registry's TLS file %q is not on a volume that the gate can mount; mount it from a Secret", file)
		}
		if !slices.ContainsFunc(gate.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == mount.MountPath }) {
			mount.ReadOnly = true
			gate.VolumeMounts = append(gate.VolumeMounts, mount)
		}
	}
	return nil
}

func freePort(spec *corev1.PodSpec, registry *kuberegistry.Registry, port int32) int32 {
	used := []int32{kuberegistry.Port(registry.Addr), kuberegistry.Port(registry.DebugAddr)}
	for _, c := range kube.Containers(spec) {
		for _, p := range c.Ports {
			used = append(used, p.ContainerPort)
		}
	}
	for slices.Contains(used, port) {
		port++
	}
	return port
}

func field(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

// newTokenVolume gives the gate a token for the pod's service account, even if the pod does not mount one
// automatically.
func newTokenVolume() corev1.Volume {
	return corev1.Volume{Name: tokenVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
		},
	}}}
}
