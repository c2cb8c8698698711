package app

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Loss is an object that a deletion removes, with the wave that removes it.
type Loss struct {
	*Object
	Wave  int
	Named bool
}

// Losses returns the live objects that a deletion must save before a wave. Before the first, those are all of the plan's, and
// whatever goes with them without being in the plan, such as a Namespace's default ServiceAccount. Before a later wave, they
// are only the latter, because an object is worth most as it was before the deletion began. Events are left out.
func Losses(w *World, entries []Entry, wave int) (losses []Loss) {
	planned, seen := consentOf(entries), map[*Object]bool{}
	var addFollowers func(o *Object, wave int)
	addFollowers = func(o *Object, wave int) {
		for _, follower := range w.followers(o) {
			if planned[follower.UID] == nil && !seen[follower] && !slices.Contains(Events, follower.GroupKind) {
				losses, seen[follower] = append(losses, Loss{Object: follower, Wave: wave}), true
				addFollowers(follower, wave)
			}
		}
	}
	for _, e := range entries {
		o := w.byUID[e.UID]
		if o == nil || e.Wave == 0 || (wave > 1 && e.Wave != wave) {
			continue
		}
		if wave == 1 && !slices.Contains(Events, o.GroupKind) {
			losses = append(losses, Loss{Object: o, Wave: e.Wave, Named: e.Named})
		}
		addFollowers(o, e.Wave)
	}
	return losses
}

// followers returns the objects that Kubernetes may delete with o, including those that need no approval.
func (w *World) followers(o *Object) []*Object {
	if o.GroupKind == Namespace {
		return slices.Concat(w.inside[o.Name], w.dependents[o.UID])
	}
	return slices.Concat(w.contents(o), w.dependents[o.UID])
}

// Unsavable names the planned objects that cannot be read now, and so cannot be saved.
func Unsavable(w *World, entries []Entry) (reasons []string) {
	for _, e := range entries {
		why := w.Blind(KeyOf(e.AppRef).GroupKind)
		if e.Wave > 0 && why != "" {
			reasons = append(reasons, e.String()+" cannot be read: "+why)
		}
	}
	return reasons
}

// SavingPlace returns the namespace for a deletion's saved objects, or the reason why there is none. configured is the
// worker's choice, and is empty for a worker outside the cluster that has no apps.undoNamespace.
func SavingPlace(entries []Entry, configured string) (namespace, obstacle string) {
	const remedy = " (set apps.undoNamespace in the worker's configuration to a namespace that stays)"
	homes, deleted := map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		key := KeyOf(e.AppRef)
		if e.Wave > 0 && key.Home() != "" {
			homes[key.Home()] = true
			deleted[key.Home()] = deleted[key.Home()] || key.GroupKind == Namespace
		}
	}
	namespace = configured
	if namespace == "" {
		if len(homes) != 1 {
			return "", fmt.Sprintf("the worker runs outside the cluster and the app is in %d namespaces, "+
				"so there is no place to save its objects%s", len(homes), remedy)
		}
		namespace = slices.Collect(maps.Keys(homes))[0]
	}
	if deleted[namespace] {
		return "", "the objects would be saved in namespace " + namespace + ", which is deleted too" + remedy
	}
	return namespace, ""
}

// Endangered is a volume whose data a plan destroys, unless the volume is held.
type Endangered struct {
	*Object
	// DeleteObject is set if the plan deletes the PersistentVolume itself, and does not leave that to a provisioner.
	DeleteObject bool
	// Obstacle is the reason why holding the volume would not save it, or "".
	Obstacle string
}

// EndangeredBy returns the volumes that a plan's deletion must hold, including those that are held already.
func EndangeredBy(w *World, entries []Entry) (volumes []Endangered) {
	planned := consentOf(entries)
	for _, o := range w.byKind[PersistentVolume] {
		if o.Volume == nil {
			continue
		}
		own := planned[o.UID]
		if (own == nil && planned[o.Volume.ClaimUID] == nil) || (!w.destroyed(o) && o.Volume.HeldBy == "") {
			continue
		}
		v := Endangered{Object: o, DeleteObject: own != nil && !own.Passive}
		switch {
		case o.Volume.HeldBy != "":
		case o.Volume.ClaimUID == "":
			v.Obstacle = "it is bound to no PVC"
		case o.Terminating:
			v.Obstacle = "it is already being deleted"
		case o.Volume.Released:
			v.Obstacle = "its PVC is gone, and its data may already be going"
		case slices.ContainsFunc(o.Owners, func(owner Owner) bool { return planned[owner.UID] != nil }):
			v.Obstacle = "Kubernetes would delete it with its owner"
		}
		volumes = append(volumes, v)
	}
	return volumes
}

// spareHeld keeps the volumes that an earlier deletion holds. Deleting one would leak its storage, and break that undo.
func (p *planner) spareHeld() {
	for _, o := range p.byKind[PersistentVolume] {
		if o.Volume != nil && o.Volume.HeldBy != "" {
			p.spare(o, "it is held until the undo window of deletion "+o.Volume.HeldBy+" ends")
		}
	}
}

// Irrecoverable says what an undo of a plan cannot bring back.
func Irrecoverable(w *World, entries []Entry) (lost []string) {
	var pods, accounts, balancers bool
	finalized := map[string][]string{}
	for _, e := range entries {
		o := w.byUID[e.UID]
		if e.Wave == 0 || o == nil {
			continue
		}
		pods, accounts = pods || o.GroupKind == Pod, accounts || o.GroupKind == ServiceAccount
		for _, f := range o.Finalizers {
			balancers = balancers || strings.HasSuffix(f.Name, "/load-balancer-cleanup")
			// A volume's finalizers do not run while it is held, and leave the data alone if its policy is Retain.
			if builtInFinalizers[f.Name] == "" && o.GroupKind != PersistentVolume {
				finalized[f.Name] = append(finalized[f.Name], o.String())
			}
		}
	}
	for _, name := range first(slices.Sorted(maps.Keys(finalized))) {
		objects := finalized[name][0]
		if more := len(finalized[name]) - 1; more > 0 {
			objects += fmt.Sprintf(" and %d more", more)
		}
		lost = append(lost, fmt.Sprintf("whatever the finalizer %s deletes outside the cluster or beyond this plan, for %s", name, objects))
	}
	if balancers {
		lost = append(lost, "the addresses of load balancers, unless they are reserved")
	}
	if pods {
		lost = append(lost, "the pods' logs, or what they keep in memory and in emptyDir volumes")
	}
	if accounts {
		lost = append(lost, "the tokens that were issued for the ServiceAccounts")
	}
	return lost
}

// DeletesStorageClass reports whether a plan deletes a StorageClass or a CSIDriver, and so perhaps a provisioner.
func DeletesStorageClass(entries []Entry) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool {
		kind := KeyOf(e.AppRef).GroupKind
		return e.Wave > 0 && (kind == StorageClass || kind == csiDriver)
	})
}
