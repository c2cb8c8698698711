package install

import (
	"cmp"
	"context"
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/image"
	"github.com/drydock-ops/drydock/kube/app/saved"
	"github.com/drydock-ops/drydock/kube/helm"
)

// Leftover is something that stays after uninstalling.
type Leftover struct {
	What string `json:"what"`
	// Remedy says how to remove it.
	Remedy string `json:"remedy,omitempty"`
	// SetAsideBytes is the space that a registry's undo windows hold, if this is about that.
	SetAsideBytes int64 `json:"setAsideBytes,omitempty"`
}

// Removal is what uninstalling a release does.
type Removal struct {
	Changes []Change
	Leaves  []Leftover
}

// PlanRemoval changes nothing. For each registry target, inStore returns what stays in its store.
func PlanRemoval(ctx context.Context, release *helm.Release, inStore func(target string) []Leftover) (Removal, error) {
	if !release.Installed() {
		return Removal{}, api.Refused("there is no %s; if you applied Drydock's manifests yourself, delete those", release)
	}
	s, err := readSettings(release.Values)
	if err != nil {
		return Removal{}, err
	}
	removal := Removal{Changes: append([]Change{
		{"cancel", "every running operation"},
		{"pause", "every schedule, if Temporal can be reached"},
		{"forget", "the release's values, with each target's rules; --save-values FILE keeps them"},
	}, objectChanges(release.Objects, nil)...)}
	flags := release.Flags.Cluster
	leave := func(what, remedy string) {
		removal.Leaves = append(removal.Leaves, Leftover{What: what, Remedy: remedy})
	}
	for _, name := range s.targetNames() {
		t := s.Targets[name]
		if t.Members != nil {
			leave(`whatever "drydock member attach" added for target `+name, "drydock member detach NAMESPACE/NAME"+flags)
		}
		if t.Registry == nil {
			continue
		}
		removal.Leaves = append(removal.Leaves, inStore(name)...)
		d := t.Registry.workload(release.Cluster)
		switch gate, err := d.GateImage(ctx); {
		case err != nil:
			leave(fmt.Sprintf("the gate in %s, if it has one (%v)", d.Workload(), err), "drydock registry detach "+argument(d)+flags)
		case gate != "":
			leave("the gate in "+d.Workload()+", which keeps serving", "drydock registry detach "+argument(d)+flags)
		}
	}
	if len(s.Apps.Namespaces) > 0 {
		removal.Leaves = append(removal.Leaves, savedApps(ctx, release, cmp.Or(s.Apps.UndoNamespace, release.Namespace))...)
	}
	for _, object := range release.Objects {
		if keptFromEarlier(object) {
			leave(object.String()+", which a later installation uses again",
				fmt.Sprintf("kubectl delete -n %s %s/%s%s", object.GetNamespace(), object.Resource, object.GetName(), flags))
		}
	}
	for _, secret := range s.ImagePullSecrets {
		leave("the pull secret "+secret.Name+", in each namespace that has it", "")
	}
	leave("Namespace "+release.Namespace, "")
	leave("the images in "+image.Repository(s.Image)+", which a gate needs in order to start", "")
	return removal, nil
}

// savedApps lists the deletions whose undo window is open. Without a worker, nothing purges their secrets and volumes.
func savedApps(ctx context.Context, release *helm.Release, namespace string) (leftovers []Leftover) {
	deletions, err := saved.Deletions(ctx, release.Cluster.CoreV1(), namespace)
	if err != nil {
		return []Leftover{{What: fmt.Sprintf("the saved objects and held volumes of deleted apps, if there are any (%v)", err)}}
	}
	for _, d := range deletions {
		leftovers = append(leftovers, Leftover{
			What: "the saved objects and any held volumes of the deleted app " + d.Target + ", which only a worker purges",
			Remedy: fmt.Sprintf("drydock app purge %s --operation %s%s, before you uninstall",
				api.ShellWord(d.Target), api.ShellWord(d.Operation), release.Flags),
		})
	}
	return leftovers
}
