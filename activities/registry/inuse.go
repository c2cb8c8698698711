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
	inUse, consulted := k.askClusters(ctx, c, oneUserEach)
	seen := map[string]bool{}
	inUse.Images = slices.DeleteFunc(inUse.Images, func(image registry.Image) bool {
		known := seen[image.Ref]
		seen[image.Ref] = true
		return known
	})
	return inUse, consulted
}

// oneUserEach keeps a collection's input small.
func oneUserEach(cluster *kube.Cluster, ctx context.Context) (map[string][]string, error) {
	images, err := cluster.Images(ctx)
	users := make(map[string][]string, len(images))
	for image, user := range images {
		users[image] = []string{user}
	}
	return users, err
}

// askClusters is inUse with an entry for each user that read finds in each cluster.
func (k *Kind) askClusters(
	ctx context.Context, c Config, read func(*kube.Cluster, context.Context) (map[string][]string, error),
) (_ registry.InUse, consulted []string) {
	own := k.Env.Cluster.Context
	contexts := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.Contexts))), func(name string) bool { return name == own })
	contexts = slices.Insert(contexts, 0, own)

	found, failures := make([]map[string][]string, len(contexts)), make([]error, len(contexts))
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
			found[i], failures[i] = read(cluster, ctx)
			if failures[i] != nil && cluster.Config != nil && cluster.Config.ExecProvider != nil {
				failures[i] = fmt.Errorf(`%w; its kubeconfig runs a plugin, and "drydock setup kubeconfig" prints one that needs none`,
					failures[i])
			}
		})
	}
	reading.Wait()

	inUse := registry.InUse{Hosts: c.Hosts}
	var unknown []string
	for i, name := range contexts {
		if failures[i] != nil {
			unknown = append(unknown, fmt.Sprintf("context %s: %v", name, failures[i]))
			continue
		}
		consulted = append(consulted, name)
		for _, ref := range slices.Sorted(maps.Keys(found[i])) {
			for _, user := range found[i][ref] {
				inUse.Images = append(inUse.Images, registry.Image{Ref: ref, UsedBy: user + " in " + name})
			}
		}
	}
	inUse.Unknown = strings.Join(unknown, "; ")
	return inUse, consulted
}
