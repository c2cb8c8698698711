// Package cache is the kind of target that is a build cache on each of many nodes. An operation on it
// has no Job: it starts one operation for each node, and those run the six steps.
package cache

import (
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/builder"
)

// The kinds of a whole operation, and of its part on one node.
const (
	KindName     = "cache"
	NodeKindName = "cache-node"
)

const (
	defaultParallel = 10
	maxParallel     = 200
)

// Config is a cache target in the worker's configuration.
type Config struct {
	Namespace string `json:"namespace"`
	// Selector selects the builder pods, written as for kubectl.
	Selector string `json:"selector"`
	// Mount is the cache's path in a builder's container.
	Mount string `json:"mount"`
	// Parallel is how many nodes are worked on at once.
	Parallel int `json:"parallel,omitempty"`

	// PriorityClassName and Resources are the executor's.
	PriorityClassName string                      `json:"priorityClassName,omitempty"`
	Resources         corev1.ResourceRequirements `json:"resources,omitzero"`
	Timeouts          activities.Timeouts         `json:"timeouts,omitzero"`
}

// Validate returns BadInput if the target is wrong in itself.
func (c Config) Validate() error {
	if len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		return api.BadInput("namespace must name the builders' namespace, and is %q", c.Namespace)
	}
	if !path.IsAbs(c.Mount) || path.Clean(c.Mount) == "/" {
		return api.BadInput("mount must be the cache's path in a builder's container, such as /cache, and is %q", c.Mount)
	}
	if c.Parallel < 0 || c.Parallel > maxParallel {
		return api.BadInput("parallel must be from 1 to %d, and is %d", maxParallel, c.Parallel)
	}
	if c.PriorityClassName != "" && len(validation.IsDNS1123Subdomain(c.PriorityClassName)) > 0 {
		return api.BadInput("priorityClassName: %q is not a name", c.PriorityClassName)
	}
	_, err := c.builders(nil)
	return err
}

func (c Config) builders(cluster *kube.Cluster) (builder.Builders, error) {
	selector, err := labels.Parse(c.Selector)
	if err != nil || selector.Empty() {
		return builder.Builders{}, api.BadInput("selector must select the builder pods, such as app=builder, and is %q", c.Selector)
	}
	return builder.Builders{Cluster: cluster, Namespace: c.Namespace, Selector: selector, Mount: c.Mount}, nil
}
