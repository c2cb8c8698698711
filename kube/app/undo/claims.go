package undo

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/app/undo"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

// planClaim decides whether a PVC can have its old volume. Workloads must never start on another without the user knowing.
func (u *Undo) planClaim(ctx context.Context, o *object) error {
	name := undo.Text(o.Saved, "spec", "volumeName")
	wasBound := name != "" && o.Saved.GetAnnotations()[undo.BindCompleted] != ""
	if !wasBound || (o.live != nil && o.live.GetUID() == o.Saved.GetUID()) {
		return nil
	}
	volume, err := u.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
	var lost string
	switch again := u.of[u.set.ByKey[app.Key{GroupKind: app.PersistentVolume, Name: name}]]; {
	case apierrors.IsNotFound(err) && again != nil && again.state == api.AppPlanned:
	case apierrors.IsNotFound(err):
		lost = "is gone"
	case err != nil:
		return err
	default:
		lost = o.lost(volume)
	}
	switch {
	case lost != "" && o.live != nil:
		o.state, o.reason = api.AppReplaced, fmt.Sprintf("its old volume %s %s, so the new PVC is left alone", name, lost)
	case lost != "":
		u.obstruct("volume %s of PVC %s/%s %s; to go on without its data, create a PVC of that name yourself", name, o.Namespace, o.Name, lost)
	case o.live != nil && undo.Text(o.live, "spec", "volumeName") != name:
		u.obstruct("PVC %s/%s exists again, but the old data is on volume %s; save what the new PVC holds, "+
			"and delete it with the workload that made it", o.Namespace, o.Name, name)
	default:
		o.volume, o.reason = name, "bound to its old volume "+name
		if o.live != nil {
			o.state = api.AppPresent
		}
	}
	return nil
}

// lost says why a volume is no longer the PVC's to bind, or returns "".
func (o *object) lost(volume *corev1.PersistentVolume) string {
	ref := volume.Spec.ClaimRef
	hold, held := saved.HoldOf(volume)
	switch {
	case volume.DeletionTimestamp != nil:
		return "is being deleted"
	case ref == nil:
		return "has lost its claimRef"
	case ref.Namespace != o.Namespace || ref.Name != o.Name:
		return fmt.Sprintf("now belongs to PVC %s/%s", ref.Namespace, ref.Name)
	case ref.UID == "", o.live != nil && ref.UID == o.live.GetUID():
		return ""
	case volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain:
		return "is being reclaimed"
	case ref.UID == o.Saved.GetUID(), held && hold.Claim == o.Saved.GetUID():
		return ""
	}
	return "has been bound to another PVC of that name since"
}

// bind returns kube.Waiting until a restored PVC and its old volume are bound to each other. The claimRef goes straight from
// the old PVC's UID to the new one's, so no other PVC can ever take the volume.
func (u *Undo) bind(ctx context.Context, o *object) error {
	volumes, claims := u.CoreV1().PersistentVolumes(), u.CoreV1().PersistentVolumeClaims(o.Namespace)
	claim, err := claims.Get(ctx, o.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if claim.UID != o.live.GetUID() || claim.Spec.VolumeName != o.volume || claim.DeletionTimestamp != nil {
		return api.Failed("something else has created or deleted the PVC meanwhile")
	}
	volume, err := volumes.Get(ctx, o.volume, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if lost := o.lost(volume); lost != "" {
		return api.Failed("its volume %s %s", o.volume, lost)
	}
	switch {
	case volume.Spec.ClaimRef.UID != claim.UID:
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "spec": {"claimRef": {"uid": %q, "resourceVersion": null}}}`,
			volume.ResourceVersion, claim.UID)
		_, err = volumes.Patch(ctx, volume.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	case volume.Status.Phase != corev1.VolumeBound:
	case claim.Status.Phase == corev1.ClaimBound:
		return nil
	case claim.Annotations[undo.BindCompleted] == "":
		// Kubernetes would set this itself, but looks at an unchanged PVC only every 15 seconds.
		patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: "yes"}}}`, claim.UID, undo.BindCompleted)
		_, err = claims.Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return err
	}
	return kube.Waiting("Kubernetes has not bound it to volume %s", o.volume)
}

func (u *Undo) bindWatches(o *object) []kube.Watch {
	return []kube.Watch{
		kube.Watching(u.CoreV1().PersistentVolumes(), kube.Named(o.volume)),
		kube.Watching(u.CoreV1().PersistentVolumeClaims(o.Namespace), kube.Named(o.Name)),
	}
}
