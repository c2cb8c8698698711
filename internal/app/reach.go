package app

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

// close finds everything that would be deleted along with the roots. Keeping one object can force others to be kept, so
// it repeats until nothing changes. It returns the Namespaces that stay because their contents cannot be read.
// unseen says whether some wanted objects could not be read either.
func (p *planner) close(roots []*Object, unseen bool) (held map[*Object]string) {
	p.stays, held = map[*Object]string{}, map[*Object]string{}
	p.spareMarked()
	p.spareHeld()
	for spared := -1; spared != len(p.stays); {
		spared = len(p.stays)
		p.doomed, p.queue = map[*Object]*node{}, nil
		for _, o := range roots {
			if n := p.doom(o, ""); n != nil {
				n.named = p.named[o]
			}
		}
		callers := p.callers()
		for i := 0; i < len(p.queue); i++ {
			p.follow(p.queue[i], callers)
		}
		p.spareUsed()
		p.spareNeeded(held)
		p.spareForRelease(unseen || len(held) > 0)
	}
	return held
}

func (p *planner) doom(o *Object, reason string) *node {
	if p.doomed[o] == nil && p.stays[o] == "" {
		p.doomed[o] = &node{Object: o, reason: reason}
		p.queue = append(p.queue, p.doomed[o])
	}
	return p.doomed[o]
}

// follow adds to the plan the objects that Kubernetes would delete with n, or that would be broken without it.
func (p *planner) follow(n *node, callers []*Object) {
	for _, o := range p.dependents[n.UID] {
		// The garbage collector keeps an object for as long as one of its owners is there.
		if !slices.ContainsFunc(o.Owners, func(owner Owner) bool {
			return p.byUID[owner.UID] != nil && p.doomed[p.byUID[owner.UID]] == nil
		}) {
			p.doom(o, "owned by "+n.String())
		}
	}
	reason := "in namespace " + n.Name
	if n.GroupKind == CRD {
		reason = "instance of " + n.Name
	}
	for _, o := range p.contents(n.Object) {
		if inner := p.doom(o, reason); inner != nil {
			inner.contained = true
		}
	}
	switch n.GroupKind {
	case Claim:
		volume := p.volumeOf(n.Object)
		if volume != nil && (reclaimedByProvisioner(volume) || (p.destroyed(volume) && p.whose(volume, 0) != p.App)) {
			p.doom(volume, "bound to "+n.String())
		}
	case Service:
		for _, caller := range callers {
			if caller.GroupKind != CRD && slices.Contains(caller.Calls, n.Key) {
				p.doom(caller, "calls "+n.String())
			}
		}
	}
}

func (p *planner) spareMarked() {
	for _, o := range p.byUID {
		if o.Keep != "" {
			p.stays[o] = "marked " + o.Keep
		}
	}
	for _, o := range slices.SortedFunc(maps.Keys(p.stays), func(a, b *Object) int { return a.compare(b.Key) }) {
		p.spareHolders(o)
	}
	if o := p.Get(Key{GroupKind: Namespace, Name: corev1.NamespaceDefault}); o != nil {
		p.spare(o, "Kubernetes does not let it be deleted")
	}
	for _, want := range p.Wanted {
		switch o := p.Get(KeyOf(want.Ref)); {
		case want.Ref.Keep:
			p.spare(o, "its manifest marks it to be kept")
		case want.Offer != "":
			p.spare(o, want.Offer)
		case want.Earlier != nil && want.Earlier.State == api.AppKept:
			p.spare(o, want.Earlier.Reason)
		}
	}
}

// spareNeeded takes out of the plan the objects that a remaining object cannot do without.
func (p *planner) spareNeeded(held map[*Object]string) {
	leaving := func(group string) bool {
		return slices.ContainsFunc(p.byKind[APIService], func(o *Object) bool {
			_, served, _ := strings.Cut(o.Name, ".")
			return p.doomed[o] != nil && served == group
		})
	}
	for _, n := range p.queue {
		if n.GroupKind == Namespace && p.hidden(n.Object, leaving) != "" {
			held[n.Object] = "its contents cannot all be seen: " + p.hidden(n.Object, leaving)
			p.spare(n.Object, held[n.Object])
		}
		claim := p.claimOf(n.Object)
		if claim != nil && p.doomed[claim] == nil {
			p.spare(n.Object, "it is bound to "+claim.String()+", which stays")
		}
		owner := p.byUID[n.controller()]
		if owner != nil && p.doomed[owner] == nil && !n.contained &&
			(p.stays[owner] != "" || slices.Contains(Workloads, owner.GroupKind) && slices.Contains(Workloads, n.GroupKind)) {
			p.spare(n.Object, "it is run by "+owner.String()+", which stays")
		}
	}
	for _, caller := range p.callers() {
		if p.doomed[caller] != nil {
			continue
		}
		for _, part := range p.backend(caller) {
			for _, o := range append(p.needs(part), part) {
				if p.doomed[o] != nil {
					p.spare(o, "it serves "+caller.String()+", which stays")
				}
			}
		}
	}
}

func (p *planner) spare(o *Object, reason string) {
	if o != nil && p.stays[o] == "" {
		p.stays[o] = reason
		p.spareHolders(o)
	}
}

// spareHolders keeps everything whose deletion would destroy o: its Namespace, its CRD, its owners, a volume's PVC,
// and the Flux or Argo CD resource that deployed it.
func (p *planner) spareHolders(o *Object) {
	reason := "it holds " + o.String() + ", which is kept"
	p.spare(p.Get(Key{GroupKind: Namespace, Name: o.Namespace}), reason)
	p.spare(p.Get(Key{GroupKind: CRD, Name: p.Kinds[o.GroupKind].CRD}), reason)
	for _, owner := range o.Owners {
		p.spare(p.byUID[owner.UID], "it owns "+o.String()+", which is kept")
	}
	for _, resource := range p.pruners(o) {
		p.spare(resource, "its controller would delete "+o.String()+", which is kept")
	}
	claim := p.claimOf(o)
	if claim != nil && o.Volume.Reclaim != string(corev1.PersistentVolumeReclaimRetain) {
		p.spare(claim, "deleting it would destroy "+o.String()+", which is kept")
	}
}

// claimOf returns the PVC that a volume is bound to, or nil. The result is also nil if the PVC's namespace was not
// read, which is safe because a volume is deleted only after every namespace has been read.
func (w *World) claimOf(volume *Object) *Object {
	if volume.Volume == nil {
		return nil
	}
	return w.byUID[volume.Volume.ClaimUID]
}

// volumeOf returns the volume that is bound to a PVC, o itself if it is a volume, and otherwise nil.
func (w *World) volumeOf(o *Object) *Object {
	switch {
	case o.Volume != nil:
		return o
	case o.GroupKind == Claim:
		for _, volume := range w.byKind[PersistentVolume] {
			if volume.Volume != nil && volume.Volume.ClaimUID == o.UID {
				return volume
			}
		}
	}
	return nil
}

func (w *World) destroyed(volume *Object) bool {
	return volume.Volume.Reclaim != string(corev1.PersistentVolumeReclaimRetain)
}

// reclaimedByProvisioner reports whether a provisioner will remove the storage, and then the volume.
func reclaimedByProvisioner(o *Object) bool {
	v := o.Volume
	return v != nil && v.ProvisionedBy != "" && v.ClaimUID != "" && v.Reclaim == string(corev1.PersistentVolumeReclaimDelete)
}
