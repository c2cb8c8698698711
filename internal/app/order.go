package app

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// rank is a position in the order of deletion. Each rank that has objects becomes one wave of the plan.
type rank int

const (
	rankDeadHooks rank = iota
	rankControllers
	rankCustom
	rankOrdinary
	rankClaims
	rankVolumes
	rankManagedNamespaces
	rankHooks
	rankOperators
	rankRemade
	rankOperatorClaims
	rankOperatorVolumes
	rankCRDs
	rankBackends
	rankSupport
	rankLastVolumes
	rankContainedRecords
	rankNamespaces
	rankRecords
)

var titles = map[rank]string{
	rankDeadHooks:         "webhook configurations whose backend is down or is deleted early",
	rankControllers:       "controllers that would recreate custom resources",
	rankCustom:            "custom resources",
	rankOrdinary:          "ordinary objects",
	rankClaims:            "PVCs",
	rankVolumes:           "volumes",
	rankManagedNamespaces: "namespaces with an operator's finalizer",
	rankHooks:             "admission configurations and API services",
	rankOperators:         "workloads that finalizers, webhooks or volumes may need",
	rankRemade:            "custom resources that the operators would recreate, or that own them",
	rankOperatorClaims:    "the operators' PVCs",
	rankOperatorVolumes:   "the operators' volumes",
	rankCRDs:              "custom resource definitions",
	rankBackends:          "conversion backends and provisioners",
	rankSupport:           "RBAC, and what the operators and backends needed",
	rankLastVolumes:       "the backends' volumes",
	rankContainedRecords:  "the Helm release's records",
	rankNamespaces:        "namespaces",
	rankRecords:           "the Helm release's records",
}

// order ranks the objects to be deleted: first by kind, then by which objects need which, and last by ownership.
func (p *planner) order() {
	var workloads []*node
	for _, n := range p.queue {
		n.rank = p.rankOfKind(n)
		owner := p.doomed[p.byUID[n.controller()]]
		if slices.Contains(Workloads, n.GroupKind) && (owner == nil || owner.canWait()) {
			workloads = append(workloads, n)
		}
	}
	p.rankControllers(workloads)
	p.rankNeeds(workloads)
	settled := map[*node]bool{}
	for _, n := range p.queue {
		p.rankFollower(n, settled)
	}
	for _, n := range p.queue {
		switch {
		case n.Volume != nil:
			p.rankVolume(n)
		case n.GroupKind == ValidatingWebhooks, n.GroupKind == MutatingWebhooks:
			p.rankHook(n)
		case n.GroupKind == Namespace && n.awaitsOperator():
			if !slices.ContainsFunc(workloads, func(w *node) bool { return w.Namespace == n.Name && w.rank >= rankOperators }) {
				n.rank = rankManagedNamespaces
			}
		case n.Serves != "":
			// Endpoints are deleted right after their Service. Any sooner, the Service would stop working or Kubernetes
			// would recreate them.
			if service := p.doomed[p.Get(Key{Service, n.Namespace, n.Serves})]; service != nil {
				n.rank, n.depth = service.rank, service.depth+1
			}
		}
	}
	p.rankRecords()
}

// groundwork lists the kinds that pods and volumes rely on, often without naming them. They are deleted late.
var groundwork = []schema.GroupKind{
	ServiceAccount, Role, RoleBinding, ClusterRole, ClusterRoleBinding, lease,
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}, PriorityClass, RuntimeClass, StorageClass, csiDriver,
}

func (p *planner) rankOfKind(n *node) rank {
	switch kind := n.GroupKind; {
	case p.Custom(kind):
		return rankCustom
	case kind == Claim:
		return rankClaims
	case kind == PersistentVolume:
		return rankVolumes
	case kind == CRD:
		return rankCRDs
	case kind == Namespace:
		return rankNamespaces
	case kind == APIService, kind.Group == admissionGroup:
		return rankHooks
	case slices.Contains(groundwork, kind) && !n.awaitsOperator():
		return rankSupport
	}
	return rankOrdinary
}

// rankNeeds delays the objects that a late workload needs, such as its Secrets, until that workload is gone.
func (p *planner) rankNeeds(workloads []*node) {
	for _, w := range workloads {
		if w.rank < rankOperators {
			continue
		}
		p.holdOwners(w)
		for _, o := range p.needs(w.Object) {
			n := p.doomed[o]
			switch {
			case n == nil:
				continue
			case n.GroupKind == Claim && w.rank == rankOperators:
				n.rank = max(n.rank, rankOperatorClaims)
			case n.GroupKind == Claim, !n.awaitsOperator():
				// Apart from a PVC, an object with an operator's finalizer is not delayed: the operator must still be
				// running.
				n.rank = rankSupport
			}
			p.holdOwners(n)
		}
	}
}

// canWait reports whether an owner may be deleted later than is usual for its kind, to keep its dependents alive.
func (n *node) canWait() bool { return !n.awaitsOperator() && !slices.Contains(Workloads, n.GroupKind) }

// holdOwners delays the owners of an object that is needed late, because deleting them would delete it too.
func (p *planner) holdOwners(n *node) {
	for _, reference := range n.Owners {
		owner, until := p.doomed[p.byUID[reference.UID]], n.rank
		if owner == nil || !owner.canWait() {
			continue
		}
		if p.Custom(owner.GroupKind) {
			until = min(until, rankRemade) // A custom resource must be deleted before its CRD.
		}
		if owner.rank < until {
			owner.rank = until
			p.holdOwners(owner)
		}
	}
}

// rankFollower puts an owned object in its owner's wave. If it were deleted sooner, the owner would recreate it.
func (p *planner) rankFollower(n *node, settled map[*node]bool) {
	if settled[n] {
		return
	}
	settled[n] = true
	var last *node
	for _, reference := range n.Owners {
		owner := p.doomed[p.byUID[reference.UID]]
		if owner == nil {
			continue
		}
		p.rankFollower(owner, settled)
		if last == nil || owner.rank > last.rank || (owner.rank == last.rank && owner.depth > last.depth) {
			last = owner
		}
	}
	// Some objects cannot wait for their owner, because the operator, backend or CRD that they need is gone by then.
	if last == nil || (last.rank > n.rank && (n.rank == rankHooks || n.rank == rankCRDs ||
		(n.awaitsOperator() && last.rank >= rankOperators) || (n.rank == rankCustom && last.rank >= rankCRDs))) {
		return
	}
	n.passive = !n.named && !n.contained
	if n.GroupKind == Claim && n.rank > last.rank {
		return // Pods of later waves may still mount the PVC.
	}
	n.rank, n.depth = last.rank, last.depth+1
}

// rankVolume puts a volume after its PVC. A provisioned volume is normally left to its provisioner: deleting one that
// no finalizer protects before its storage has been removed would leak that storage.
func (p *planner) rankVolume(n *node) {
	if claim := p.doomed[p.claimOf(n.Object)]; claim != nil {
		for _, after := range []rank{rankLastVolumes, rankOperatorVolumes, rankVolumes} {
			if after > claim.rank {
				n.rank = after
			}
		}
	}
	n.passive = reclaimedByProvisioner(n.Object) && (!n.named || !n.awaitsOperator())
}

// rankHook removes a webhook configuration first if its calls would fail, and so block other deletions.
func (p *planner) rankHook(n *node) {
	dead := slices.ContainsFunc(n.Calls, func(key Key) bool {
		service := p.Get(key)
		return service == nil || service.Down || service.Terminating
	})
	early := slices.ContainsFunc(p.backend(n.Object), func(o *Object) bool { return p.doomed[o] != nil && p.doomed[o].rank <= n.rank })
	if dead || early {
		n.rank, n.depth, n.passive = rankDeadHooks, 0, false
	}
}
