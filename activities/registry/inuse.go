package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/kube"
)

// inUse asks the worker's cluster and the target's other contexts which images they use, and also returns the contexts
// that answered. If one cannot be read, the result's Unknown says so, and the collector then keeps every image.
func (k *Kind) inUse(ctx context.Context, c Config) (_ registry.InUse, consulted []string) {
	own := k.Env.Cluster.Context
	contexts := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.Contexts))), func(name string) bool { return name == own })
	contexts = slices.Insert(contexts, 0, own)

	found, failures := make([]map[string]string, len(contexts)), make([]error, len(contexts))
	var reading sync.WaitGroup
	for i, name := range contexts {
		reading.Go(func() {
			cluster := k.Env.Cluster
			if name != own {
				cluster, failures[i] = kube.Connect(cmp.Or(k.Env.OtherClusters, k.Env.Kubeconfig), name)
				if failures[i] != nil {
					return
				}
			}
			found[i], failures[i] = cluster.Images(ctx)
			if failures[i] != nil && cluster.Config != nil && cluster.Config.ExecProvider != nil {
				failures[i] = fmt.Errorf(`%w; its kubeconfig runs a plugin, and "drydock setup kubeconfig" prints one that needs none`,
					failures[i])
			}
		})
	}
	reading.Wait()

	inUse, seen := registry.InUse{Hosts: c.Hosts}, map[string]bool{}
	var unknown []string
	for i, name := range contexts {
		if failures[i] != nil {
			unknown = append(unknown, fmt.Sprintf("context %s: %v", name, failures[i]))
			continue
		}
		consulted = append(consulted, name)
		for _, ref := range slices.Sorted(maps.Keys(found[i])) {
			if !seen[ref] {
				seen[ref] = true
				inUse.Images = append(inUse.Images, registry.Image{Ref: ref, UsedBy: found[i][ref] + " in " + name})
			}
		}
	}
	inUse.Unknown = strings.Join(unknown, "; ")
	return inUse, consulted
}
