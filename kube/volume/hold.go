package volume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
)

// These executors write nothing but the records of holds, and claim what those rely on, so they may run beside any other.
const (
	ExecutorHold    = "registry-hold"
	ExecutorRelease = "registry-release"
)

// withoutHoldExecutor leaves out only that container, so any other in its pod still counts as a writer.
func withoutHoldExecutor(spec corev1.PodSpec) *corev1.PodSpec {
	spec.Containers = slices.DeleteFunc(slices.Clone(spec.Containers), func(c corev1.Container) bool {
		isExecutor := slices.Equal(c.Command, []string{kube.Program}) && len(c.Args) > 1 && c.Args[0] == "executor"
		return isExecutor && (c.Args[1] == ExecutorHold || c.Args[1] == ExecutorRelease)
	})
	return &spec
}
