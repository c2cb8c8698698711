// Package job runs a user's own Job while their workloads are stopped. It is part of Drydock's implementation and is
// not meant for other programs.
package job

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/stop"
)

// maxListed limits a target's PVCs and workloads. Each is named in the expressions of an admission policy, which must
// stay far below the API server's limits on size and cost.
const maxListed = 64

// Config is a job target in the worker's configuration.
type Config struct {
	// Namespace is where the workloads, the PVCs and the Job are. It is required.
	Namespace string `json:"namespace"`
	// Workloads lists up to 64 Deployments and StatefulSets to scale to zero, and CronJobs to suspend. They need not mount a
	// PVC.
	Workloads []stop.Workload `json:"workloads,omitempty"`
	// Claims names from 1 to 64 PVCs that no other pod may write. List each of a StatefulSet's PVCs by name. They must
	// exist, and need not be bound.
	Claims []string `json:"claims"`
	// Template is the Job's pod template. It is copied into the ledger and a ConfigMap, so take secrets from secretKeyRef or
	// a volume. It is required.
	Template corev1.PodTemplateSpec `json:"template"`
	// Parameters are up to 64 values that a request may set, keyed by the name of their environment variable.
	Parameters map[string]Parameter `json:"parameters,omitempty"`
	// FailureIsSafe starts the workloads again even if the Job fails or is interrupted.
	FailureIsSafe bool `json:"failureIsSafe,omitempty"`
	// Timeouts say how long the steps may take. A timeout never makes Drydock assume that the executor has stopped.
	Timeouts activities.Timeouts `json:"timeouts,omitzero"`
}

// Validate checks the configuration without looking at the cluster. Its errors are api.BadInput.
func (c Config) Validate() error {
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return api.BadInput("namespace must be the namespace of the workloads, not %q", c.Namespace)
	case len(c.Claims) == 0:
		return api.BadInput("claims is empty; list the PVCs that no other pod may write to while the Job runs")
	case len(c.Claims) > maxListed || len(c.Workloads) > maxListed || len(c.Parameters) > api.MaxJobParameters:
		return api.BadInput("a target may have at most %d PVCs, %[1]d workloads and %d parameters", maxListed, api.MaxJobParameters)
	}
	for i, workload := range c.Workloads {
		if err := workload.Validate(); err != nil {
			return api.BadInput("workloads[%d]: %v", i, err)
		}
		if slices.Contains(c.Workloads[:i], workload) {
			return api.BadInput("workloads: %s is listed twice", workload)
		}
	}
	for i, claim := range c.Claims {
		if len(validation.IsDNS1123Subdomain(claim)) > 0 {
			return api.BadInput("claims: %q is not a valid PVC name", claim)
		}
		if slices.Contains(c.Claims[:i], claim) {
			return api.BadInput("claims: %s is listed twice", claim)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Parameters)) {
		if err := c.Parameters[name].validate(name); err != nil {
			return api.BadInput("parameters: %v", err)
		}
	}
	if err := c.checkTemplate(); err != nil {
		return api.BadInput("template: %v", err)
	}
	return nil
}
