package sidecar

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// gateMemory is the lowest memory limit that the gate can stay within, whatever its clients send.
var gateMemory = resource.MustParse("256Mi")

// gateResources returns the gate's requests and limits. The gate gets a limit only if the user chose one, or if the
// registry has one, which suggests that a quota requires it.
func gateResources(registry corev1.ResourceRequirements, chosen *rollout.Chosen) (corev1.ResourceRequirements, error) {
	defaults := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
		Limits:   corev1.ResourceList{},
	}
	if cpu, ok := registry.Limits[corev1.ResourceCPU]; ok {
		defaults.Limits[corev1.ResourceCPU] = cpu
	}
	if _, ok := registry.Limits[corev1.ResourceMemory]; ok {
		defaults.Limits[corev1.ResourceMemory] = gateMemory
	}
	resources, err := chosen.Over(defaults)
	if limit, low := lowMemory(resources); low {
		return resources, api.BadInput("under load the gate could be killed at a memory limit of %s; use --limits memory=%s or more",
			&limit, &gateMemory)
	}
	return resources, err
}

// memoryEnv sets GOMEMLIMIT to a share of the gate's memory limit. The share is the same as by default, 150 of 256 MiB,
// which leaves room for the program's code and the kernel's buffers.
func memoryEnv(resources corev1.ResourceRequirements) []corev1.EnvVar {
	limit, limited := resources.Limits[corev1.ResourceMemory]
	if !limited {
		return nil
	}
	return []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: fmt.Sprintf("%dMiB", (limit.Value()>>20)*150/256)}}
}

func lowMemory(resources corev1.ResourceRequirements) (limit resource.Quantity, low bool) {
	limit, limited := resources.Limits[corev1.ResourceMemory]
	return limit, limited && limit.Cmp(gateMemory) < 0
}

// memoryWarning warns if a LimitRange or a webhook gave the gate too low a memory limit in the dry run of the new pod.
func memoryWarning(admitted *corev1.Pod) []string {
	if admitted == nil || gateOf(&admitted.Spec) == nil {
		return nil
	}
	limit, low := lowMemory(gateOf(&admitted.Spec).Resources)
	if !low {
		return nil
	}
	return []string{fmt.Sprintf("the namespace gives the gate a memory limit of %s, at which it could be killed under load; "+
		"add --limits memory=%s",
		&limit, &gateMemory)}
}
