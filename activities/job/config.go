// Package job is the kind of target that runs a Job of the user's own while their workloads are stopped.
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

// maxListed keeps the policy's expressions far below the API server's limits on their size and cost.
const maxListed = 64

// Config is a job target in the worker's configuration.
type Config struct {
	Namespace string          `json:"namespace"`
	Workloads []stop.Workload `json:"workloads,omitempty"`
	// Claims are those that no other pod may write while the Job runs.
	Claims   []string               `json:"claims"`
	Template corev1.PodTemplateSpec `json:"template"`
	// Parameters are by the name of their environment variable.
	Parameters map[string]Parameter `json:"parameters,omitempty"`
	// FailureIsSafe says that the workloads can start on whatever a failed or interrupted Job leaves.
	FailureIsSafe bool                `json:"failureIsSafe,omitempty"`
	Timeouts      activities.Timeouts `json:"timeouts,omitzero"`
}

// Validate returns BadInput if the target is wrong in itself.
func (c Config) Validate() error {
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return api.BadInput("namespace must name the workloads' namespace, and is %q", c.Namespace)
	case len(c.Claims) == 0:
		return api.BadInput("claims is empty; list the claims that the Job must have to itself")
	case len(c.Claims) > maxListed || len(c.Workloads) > maxListed || len(c.Parameters) > api.MaxJobParameters:
		return api.BadInput("a target has at most %d claims, %[1]d workloads and %d parameters", maxListed, api.MaxJobParameters)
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
			return api.BadInput("claims: %q is not the name of a claim", claim)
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
