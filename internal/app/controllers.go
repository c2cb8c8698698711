package app

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// rankControllers decides when each workload is deleted. One that clears finalizers, serves a webhook or manages
// volumes is delayed until the objects that need it are gone. One that would only recreate custom resources is deleted
// first. One that does both is deleted after the objects that need it and before those that it recreates.
func (p *planner) rankControllers(workloads []*node) {
	c := &controllers{planner: p, all: workloads, makes: map[*node][]*node{}, able: map[schema.GroupKind][]*node{}}
	for _, n := range p.queue {
		c.bringsStorage = c.bringsStorage || n.GroupKind == StorageClass || n.GroupKind == csiDriver
		if n.rank == rankCustom {
			for _, w := range c.makersOf(n) {
				c.makes[w] = append(c.makes[w], n)
			}
		}
	}
	for _, n := range p.queue {
		c.keepBackend(n)
		if n.awaitsOperator() {
			c.keepOperators(n)
		}
		if volume := p.volumeOf(n.Object); volume != nil {
			c.keepDrivers(n, volume)
		}
	}
	for w, made := range c.makes {
		if w.rank == rankOrdinary {
			w.rank = rankControllers
			continue
		}
		for _, n := range made {
			c.outlast(n, w)
		}
	}
}

// outlast moves a custom resource later in the order, so that a controller that must keep running cannot recreate it.
func (c *controllers) outlast(n, maker *node) {
	switch {
	case n.awaitsOperator():
	case maker.rank == rankOperators:
		n.rank = max(n.rank, rankRemade)
	case maker.rank != rankBackends:
	case c.doomed[c.Get(Key{GroupKind: CRD, Name: c.Kinds[n.GroupKind].CRD})] != nil:
		// Delete it with its CRD, because a terminating CRD accepts no new instances.
		n.rank, n.depth = rankCRDs, 1
	default:
		n.rank = rankSupport
	}
}

type controllers struct {
	*planner
	all   []*node
	makes map[*node][]*node
	// able caches, for each kind, the workloads whose RBAC permissions let them change it.
	able map[schema.GroupKind][]*node
	// bringsStorage is set if the app has a storage class or driver, and so probably a provisioner.
	bringsStorage bool
}

func (c *controllers) where(test func(*node) bool) (found []*node) {
	for _, w := range c.all {
		if test(w) {
			found = append(found, w)
		}
	}
	return found
}

func (n *node) called(name string) bool {
	return telling(name) && slices.ContainsFunc(n.Names, func(own string) bool { return strings.EqualFold(own, name) })
}

func (c *controllers) makersOf(n *node) []*node {
	return c.where(func(w *node) bool {
		return slices.ContainsFunc(n.Makers, w.called) ||
			slices.ContainsFunc(n.Owners, func(owner Owner) bool { return c.partOf(owner.UID, w) })
	})
}

// partOf reports whether uid identifies the workload w, or a pod or ReplicaSet that w controls.
func (c *controllers) partOf(uid string, w *node) bool {
	for range 3 {
		o := c.byUID[uid]
		if o == nil || o == w.Object {
			return o != nil
		}
		uid = o.controller()
	}
	return false
}

// helpersRank returns the earliest rank at which the workloads that n needs for its own deletion may be deleted.
func (n *node) helpersRank() rank {
	if n.GroupKind == CRD {
		return rankBackends
	}
	return rankOperators
}

// keepBackend delays the Services and workloads behind n's webhook or API until n itself is gone.
func (c *controllers) keepBackend(n *node) {
	for _, o := range c.backend(n.Object) {
		switch part := c.doomed[o]; {
		case part == nil:
		case part.GroupKind == Service:
			part.rank = rankSupport
		default:
			part.rank = max(part.rank, n.helpersRank())
		}
	}
}

// candidates returns the workloads whose names match one of the clues, such as a finalizer's name, and those whose RBAC
// permissions let them change a kind.
func (c *controllers) candidates(kind schema.GroupKind, clues []string) (named, able []*node) {
	if _, known := c.able[kind]; !known {
		c.able[kind] = c.where(func(w *node) bool { return c.mayChange(w.Object, kind) })
	}
	return c.where(func(w *node) bool {
		return slices.ContainsFunc(clues, func(clue string) bool {
			first, _, _ := strings.Cut(clue, ".")
			return w.called(clue) || w.called(first)
		})
	}), c.able[kind]
}

// keepOperators delays the workloads that may have to clear n's finalizers. Deleting a workload late costs little, so
// if nothing points to a particular one, it delays them all.
func (c *controllers) keepOperators(n *node) {
	var clues []string
	signed := false
	for _, f := range n.Finalizers {
		if builtInFinalizers[f.Name] == "" {
			clues, signed = append(append(clues, f.Manager), strings.Split(f.Name, "/")...), signed || telling(f.Manager)
		}
	}
	named, able := c.candidates(n.GroupKind, clues)
	both := c.where(func(w *node) bool { return slices.Contains(named, w) && slices.Contains(able, w) })
	kept := slices.Concat(both, named, able)
	if len(named) > 0 || (len(able) > 0 && !signed) {
		n.operator = kept[0].String()
	}
	switch {
	case len(both) > 0:
		// The operator is known, so the others may be stopped early if they make custom resources.
		kept = slices.DeleteFunc(kept, func(w *node) bool { return c.makes[w] != nil && !slices.Contains(named, w) })
	case len(able) == 0:
		kept = c.where(func(w *node) bool { return len(named) == 0 || c.makes[w] == nil || slices.Contains(named, w) })
	}
	keep(kept, n, n.helpersRank(), n.Key)
}

// keepDrivers delays the workloads that may have to unmount a volume or reclaim its storage. n is the volume or its
// PVC.
func (c *controllers) keepDrivers(n *node, volume *Object) {
	named, able := c.candidates(PersistentVolume, strings.Split(volume.Volume.Driver, "/"))
	likely := slices.Concat(named, slices.DeleteFunc(slices.Clone(able), func(w *node) bool { return c.makes[w] != nil }))
	switch {
	case len(likely) > 0:
		if n.Volume != nil && n.operator == "" {
			n.operator = likely[0].String()
		}
		// Delay DaemonSets too, because a storage driver usually has a node plugin besides its provisioner.
		keep(append(likely, c.where(func(w *node) bool { return w.Kind == "DaemonSet" })...), n, rankBackends, volume.Volume.Claim)
	case c.bringsStorage || c.named[volume]:
		keep(c.where(func(w *node) bool { return !w.mountsAny() }), n, rankOperators, volume.Volume.Claim)
	}
}

func keep(workloads []*node, needy *node, until rank, claim Key) {
	for _, w := range workloads {
		// A PVC cannot be deleted before the pods that mount it, so those workloads must not wait for it.
		if w != needy && !w.mounts(claim) {
			w.rank = max(w.rank, until)
		}
	}
}
