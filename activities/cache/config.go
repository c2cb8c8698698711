// Package cache implements cache targets: a build cache that builder pods keep on the disk of each node. A scan or a
// clean runs no Job itself. It starts a child operation for each node, called a part, and each part runs a Job whose
// pod, the executor, does the work.
//
// This package is part of Drydock's implementation and is not meant for other programs.
package cache

import (
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kubecache "github.com/drydock-ops/drydock/kube/cache"
)

// KindName is the kind of a scan or a clean, and NodeKindName is the kind of its child operation on one node.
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
	// Namespace is the namespace of the builder pods. The Jobs run there too. It is required.
	Namespace string `json:"namespace"`
	// Selector matches the labels of the builder pods, and is written as for kubectl --selector. Drydock visits each node
	// that has a live builder. It is required.
	Selector string `json:"selector"`
	// Mount is the cache's path in a builder's container. It must be a read-write mount of a hostPath volume, with or
	// without a subPath. It is required.
	Mount string `json:"mount"`
	// Trim lists the entries whose files are independent of each other, as in Go's build cache and ccache, by name or by a
	// pattern such as go-build-*. A rule removes the old files of such an entry, even while builds use it, and never the whole
	// entry. Only files that are named by a hash are removed, and none that was used in the last day.
	Trim []string `json:"trim,omitempty"`
	// Parallel is how many nodes are worked on at once, from 1 to 200. The default is 10.
	Parallel int `json:"parallel,omitempty"`

	// PriorityClassName is the executor's priority class. A kubelet under disk pressure admits only critical pods, so
	// without system-node-critical the fullest nodes fail.
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// Resources are the executor's resource requests and limits.
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// Timeouts say how long the steps may take. A timeout never makes Drydock assume that the executor has stopped.
	Timeouts activities.Timeouts `json:"timeouts,omitzero"`
}

// Validate returns api.BadInput for mistakes that can be found without asking the cluster.
func (c Config) Validate() error {
	if len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		return api.BadInput("namespace is %q; set it to the namespace of the builder pods", c.Namespace)
	}
	if !path.IsAbs(c.Mount) || path.Clean(c.Mount) == "/" {
		return api.BadInput("mount is %q; set it to the cache's absolute path in a builder's container, such as /cache", c.Mount)
	}
	if c.Parallel < 0 || c.Parallel > maxParallel {
		return api.BadInput("parallel is %d; set it to a number from 1 to %d", c.Parallel, maxParallel)
	}
	if c.PriorityClassName != "" && len(validation.IsDNS1123Subdomain(c.PriorityClassName)) > 0 {
		return api.BadInput("priorityClassName: %q is not a valid name of a PriorityClass", c.PriorityClassName)
	}
	for _, pattern := range c.Trim {
		if _, err := path.Match(pattern, ""); err != nil {
			return api.BadInput("trim: %.80q is not a valid pattern; write an entry's name, or a pattern such as go-build-*", pattern)
		}
		if err := api.ValidateCacheEntry(pattern); err != nil {
			return api.BadInput("trim: %v", err)
		}
	}
	_, err := c.builders(nil)
	return err
}

func (c Config) builders(cluster *kube.Cluster) (kubecache.Builders, error) {
	selector, err := labels.Parse(c.Selector)
	if err != nil || selector.Empty() {
		return kubecache.Builders{}, api.BadInput("selector is %q; set it to a label selector for the builder pods, such as app=builder",
			c.Selector)
	}
	return kubecache.Builders{Cluster: cluster, Namespace: c.Namespace, Selector: selector, Mount: c.Mount}, nil
}
