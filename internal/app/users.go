package app

import "slices"

// users maps each object that a staying workload uses to that workload. deleted reports whether the plan deletes a UID.
func (w *World) users(deleted func(uid string) bool) map[*Object]*Object {
	users := map[*Object]*Object{}
	accounts := map[Key]bool{}
	for _, workload := range w.OfKind(Workloads...) {
		if workload.Finished || w.leaving(workload, deleted, 0) {
			continue
		}
		keys := slices.Concat(workload.Uses, w.madeClaims(workload))
		if account := (Key{ServiceAccount, workload.Namespace, workload.Account}); !accounts[account] {
			accounts[account] = true
			keys = append(keys, w.accountNeeds(workload, account)...)
		}
		for _, key := range keys {
			// An object that is already terminating cannot be saved.
			o := w.byKey[key]
			if o != nil && !o.Terminating && users[o] == nil {
				users[o] = w.topWorkload(workload)
			}
		}
	}
	return users
}

const deepestOwner = 32 // Owner references can form a cycle.

// leaving reports whether an object is being deleted for good, itself or with its owners. A terminating pod whose
// controller stays is not leaving, because its successor will use the same objects.
func (w *World) leaving(o *Object, deleted func(uid string) bool, depth int) bool {
	if deleted(o.UID) || (o.Terminating && w.byUID[o.controller()] == nil) {
		return true
	}
	return len(o.Owners) > 0 && depth < deepestOwner && !slices.ContainsFunc(o.Owners, func(reference Owner) bool {
		if owner := w.byUID[reference.UID]; owner != nil {
			return !w.leaving(owner, deleted, depth+1)
		}
		return !deleted(reference.UID)
	})
}

// topWorkload returns the object by which people know a workload: a pod's Deployment, for example.
func (w *World) topWorkload(o *Object) *Object {
	for range deepestOwner {
		controller := w.byUID[o.controller()]
		if controller == nil || !slices.Contains(Workloads, o.GroupKind) {
			break
		}
		o = controller
	}
	return o
}

// madeClaims returns the PVCs of a StatefulSet's volumeClaimTemplates, including those of replicas that do not run now.
func (w *World) madeClaims(set *Object) (keys []Key) {
	if len(set.ClaimPrefixes) == 0 {
		return nil
	}
	for _, claim := range w.byKind[Claim] {
		if set.mounts(claim.Key) {
			keys = append(keys, claim.Key)
		}
	}
	return keys
}

// accountNeeds returns what a workload uses through its service account. A RoleBinding in another namespace is left out:
// it only lets the workload look after that namespace, as a monitoring system does, and must not keep it from being deleted.
func (w *World) accountNeeds(workload *Object, account Key) (keys []Key) {
	if o := w.byKey[account]; o != nil {
		keys = slices.Clone(o.Uses)
	}
	for _, binding := range w.bindings(workload) {
		if binding.Namespace == "" || binding.Namespace == workload.Namespace {
			keys = append(keys, binding.Key, binding.Role)
		}
	}
	return keys
}

// spareUsed takes out of the plan what a workload that stays uses.
func (p *planner) spareUsed() {
	users := p.users(func(uid string) bool { return p.doomed[p.byUID[uid]] != nil })
	var used []*Object
	for _, n := range p.queue {
		user := users[n.Object]
		if user != nil && p.stays[n.Object] == "" {
			p.stays[n.Object], used = "it is used by "+user.String()+", which stays", append(used, n.Object)
		}
	}
	for _, o := range used {
		p.used[o] = true
		p.spareHolders(o)
	}
}
