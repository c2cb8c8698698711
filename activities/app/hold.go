package app

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

func cannotHold(volume, why string) string { return "volume " + volume + " cannot be held: " + why }

// holdVolumes holds the endangered volumes whose present holder, or "", is chosen. It runs before every wave, so it also
// notices a reclaim policy that somebody has set back.
func (w *wave) holdVolumes(ctx context.Context, chosen func(heldBy string) bool) error {
	allowed := w.allowed(ctx)
	for _, v := range app.EndangeredBy(w.world, w.entries) {
		if !chosen(v.Volume.HeldBy) {
			continue
		}
		if v.Obstacle != "" {
			return w.cannotKeep(cannotHold(v.Name, v.Obstacle))
		}
		if err := allowed(); err != nil {
			return err
		}
		obstacle, err := w.hold(ctx, v, false)
		if err != nil {
			return err
		}
		if obstacle != "" {
			return w.cannotKeep(obstacle)
		}
	}
	return nil
}

// takeOverHolds moves an earlier deletion's holds to this one, whose window ends later, and takes the held volumes out of the
// wave. It must follow the mark that a wave has begun: until then, an operation that ends gives its holds up.
func (w *wave) takeOverHolds(ctx context.Context) error {
	if !w.report.Undo.Possible() {
		return nil
	}
	held := map[string]bool{}
	for _, v := range app.EndangeredBy(w.world, w.entries) {
		held[v.UID] = true
	}
	w.members = slices.DeleteFunc(w.members, func(e *app.Entry) bool {
		if held[e.UID] {
			e.State, e.Reason, e.Finalizers = api.AppHeld, "it keeps its data until the undo window ends", nil
		}
		return held[e.UID]
	})
	return w.holdVolumes(ctx, func(heldBy string) bool { return heldBy != "" && heldBy != w.op.ID })
}

// hold marks one volume, or returns the reason why Kubernetes does not let it.
func (r *run) hold(ctx context.Context, v app.Endangered, dryRun bool) (obstacle string, err error) {
	core := r.env.Cluster.CoreV1()
	list, err := core.PersistentVolumes().List(ctx, kube.Named(v.Name))
	if err != nil {
		return "", fmt.Errorf("reading volume %s: %w", v.Name, err)
	}
	if len(list.Items) == 0 || !unchanged(&list.Items[0], v) {
		return "", fmt.Errorf("volume %s has just changed", v.Name) // The next attempt surveys the cluster again.
	}
	volume := &list.Items[0]
	hold, _ := saved.HoldOf(volume)
	if v.Volume.HeldBy == "" {
		hold = saved.Hold{
			Volume: volume.UID, Claim: volume.Spec.ClaimRef.UID, Policy: volume.Spec.PersistentVolumeReclaimPolicy, DeleteObject: v.DeleteObject,
		}
	}
	hold.App, hold.Operation = r.op.Target, r.op.ID
	if !dryRun {
		hold.Until = r.newSaved().Until
	}
	switch err := hold.Place(ctx, core, volume, dryRun); {
	case apierrors.IsForbidden(err):
		return cannotHold(v.Name, fmt.Sprintf("%.500v%s", err, howToPermitUndo)), nil
	case turnedDown(err):
		return cannotHold(v.Name, fmt.Sprintf("%.500v", err)), nil
	default:
		return "", err
	}
}

// unchanged reports whether a volume is still as the survey saw it.
func unchanged(volume *corev1.PersistentVolume, seen app.Endangered) bool {
	claim := volume.Spec.ClaimRef
	return string(volume.UID) == seen.UID && claim != nil && string(claim.UID) == seen.Volume.ClaimUID &&
		string(volume.Spec.PersistentVolumeReclaimPolicy) == seen.Volume.Reclaim && saved.Holder(volume) == seen.Volume.HeldBy
}

// releaseUnused puts back the reclaim policies of a deletion that has deleted nothing.
func (r *run) releaseUnused(ctx context.Context) error {
	core := r.env.Cluster.CoreV1()
	volumes, err := core.PersistentVolumes().List(ctx, saved.Selector(r.op.ID))
	if err != nil {
		return fmt.Errorf("listing the held volumes: %w", err)
	}
	for _, volume := range volumes.Items {
		if err := saved.Lift(ctx, core, &volume, saved.EndOf(&volume, r.op.ID).Policy); err != nil {
			return err
		}
	}
	return nil
}
