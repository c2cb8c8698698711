// Package registry holds the operations on a Distribution registry that runs in Kubernetes.
//
// This package is part of Drydock's implementation and is not meant for other programs.
package registry

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// Config is a registry target in the worker's configuration.
type Config struct {
	// Namespace is the namespace of the registry's workload.
	Namespace string `json:"namespace"`
	// Either Deployment or StatefulSet names the registry's workload.
	Deployment  string `json:"deployment,omitempty"`
	StatefulSet string `json:"statefulSet,omitempty"`
	// AllowStop, if true, makes the chart grant the permissions that stopping the registry takes. If it is false, a
	// request to stop the registry is refused even if the worker has them.
	AllowStop *bool `json:"allowStop,omitempty"`
	// Container names the registry's container. It is needed only if the pod has several that could be the registry.
	Container string `json:"container,omitempty"`
	// Hosts are the names under which clusters pull from the registry. If it is empty, a pod that uses the same
	// repository and tag from any host counts as using the registry's image.
	Hosts []string `json:"hosts,omitempty"`
	// Contexts are the kube contexts that are asked which images are in use, besides the worker's own.
	Contexts []string `json:"contexts,omitempty"`

	// MinAge spares whatever was pushed or pulled within this time. Set it longer than your slowest push. The
	// default is 24h.
	MinAge *api.Duration `json:"minAge,omitempty"`
	// KeepUntagged keeps every manifest that has no tag.
	KeepUntagged bool `json:"keepUntagged,omitempty"`
	// Retention holds the rules by which tags expire in every collection. Without any, no tag expires unless a request says so.
	Retention []api.Retention `json:"retention,omitempty"`
	// UntaggedAfter removes an image without a tag once this long has passed since its last push, pull or loss of a tag.
	UntaggedAfter *api.Duration `json:"untaggedAfter,omitempty"`
	// JudgeByPushes lets olderThan, abandonedAfter and untaggedAfter act although no gate has recorded pulls for that long.
	JudgeByPushes bool `json:"judgeByPushes,omitempty"`
	// UndoWindow is how long removed content is set aside. If it is not set, what rules remove is set aside for 7 days
	// while the volume has room.
	UndoWindow *api.Duration `json:"undoWindow,omitempty"`
	// AllowMostlyUntagged sets the field of that name in api.RegistryGCRequest for every collection.
	AllowMostlyUntagged bool `json:"allowMostlyUntagged,omitempty"`
	// RepairFrom are the registries from which a repair fetches damaged or missing blobs, in order. Write each as HOST or
	// HOST/PATH, with http:// in front if it has no TLS. A blob of the repository team/app is looked for in PATH/team/app,
	// and then in PATH itself.
	RepairFrom []string `json:"repairFrom,omitempty"`
	// RepairSecret names a Secret in the registry's namespace, with the logins for those registries in the key
	// .dockerconfigjson, their certificate authorities in the key ca.crt, or both. Only a repair's executor mounts it.
	RepairSecret string `json:"repairSecret,omitempty"`
	// Warnings point out settings that may not mean what their author intended. Each collection's report repeats them.
	Warnings []api.Warning `json:"-"`

	// Resources are the requests and limits of the executor's container.
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// Timeouts limit the waits of an operation on this target.
	Timeouts activities.Timeouts `json:"timeouts,omitzero"`
}

// Validate returns a BadInput error for a mistake that can be found without looking at the cluster.
func (c Config) Validate() error {
	if len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		return api.BadInput("namespace must name the registry's namespace, and is %q", c.Namespace)
	}
	switch {
	case c.Deployment != "" && c.StatefulSet != "":
		return api.BadInput("deployment and statefulSet are both set; keep the one that the registry is")
	case c.StatefulSet != "" && len(validation.IsDNS1123Subdomain(c.StatefulSet)) > 0:
		return api.BadInput("statefulSet must name the registry's StatefulSet, and is %q", c.StatefulSet)
	case c.StatefulSet == "" && len(validation.IsDNS1123Subdomain(c.Deployment)) > 0:
		return api.BadInput("deployment must name the registry's Deployment, and is %q; "+
			"for a StatefulSet, set statefulSet instead", c.Deployment)
	}
	if c.KeepUntagged && c.UntaggedAfter != nil {
		return api.BadInput("keepUntagged keeps every untagged image, and untaggedAfter removes them; keep one of the two")
	}
	for _, host := range c.Hosts {
		// A host that can never match would leave the images in use unprotected.
		if host == "" || strings.ContainsAny(host, "/*@, ") {
			return api.BadInput("hosts: %q is not a host; write it as image references do, such as registry.example.com:5000", host)
		}
	}
	for _, name := range c.Contexts {
		if name == "" {
			return api.BadInput("contexts: a name is empty")
		}
	}
	for _, rule := range c.Retention {
		if err := rule.Validate(""); err != nil {
			return err
		}
	}
	return c.validateRepair()
}

// SetWarnings lets the worker fill in Warnings, which it finds in the file as it was written.
func (c *Config) SetWarnings(warnings []api.Warning) { c.Warnings = warnings }

// Rules holds the activity that tells a client a target's retention rules.
type Rules struct{ Targets map[string]Config }

// ReadRegistryRules returns one target's retention rules. It returns none for an unknown target, and leaves that error
// to the operation that follows.
func (r *Rules) ReadRegistryRules(_ context.Context, target string) ([]api.Retention, error) {
	return r.Targets[target].Retention, nil
}
