package saved

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/app"
)

// End is how a volume's hold ends.
type End struct {
	// Policy is the reclaim policy that the volume gets.
	Policy corev1.PersistentVolumeReclaimPolicy
	// Destroys is set if that destroys its data, and DeleteObject if the PersistentVolume is then to be deleted too.
	Destroys, DeleteObject bool
	// Spared is the reason why the volume keeps its data, or "".
	Spared string
}

// EndOf decides what becomes of a volume with a deletion's label when the undo window ends. The volume gets back the policy
// that it had, so only one that the deletion would have destroyed is destroyed now.
func EndOf(volume *corev1.PersistentVolume, operation string) End {
	hold, _ := HoldOf(volume)
	end := End{Policy: volume.Spec.PersistentVolumeReclaimPolicy, Spared: broken(volume)}
	switch mark := app.KeepMark(volume.Labels, volume.Annotations); {
	case end.Spared != "":
	case hold.Operation != operation:
		end.Spared = "its marks name another deletion"
	case hold.Policy != corev1.PersistentVolumeReclaimDelete && hold.Policy != corev1.PersistentVolumeReclaimRecycle:
		end.Spared = "the deletion would not have destroyed it"
	case mark != "":
		end.Spared = "it is marked " + mark
	case volume.Status.Phase != corev1.VolumeReleased:
		end.Policy, end.Spared = hold.Policy, "its PVC was never deleted"
	default:
		end.Policy, end.Destroys, end.DeleteObject = hold.Policy, true, hold.DeleteObject
	}
	return end
}

// Holder returns the ID of the deletion that holds a volume, or "" if none does.
func Holder(volume *corev1.PersistentVolume) string {
	if broken(volume) != "" {
		return ""
	}
	hold, _ := HoldOf(volume)
	return hold.Operation
}

// broken returns the reason why a volume's marks do not describe it any more, or "".
func broken(volume *corev1.PersistentVolume) string {
	switch hold, marked := HoldOf(volume); {
	case !marked:
		return "its marks have been changed"
	case volume.UID != hold.Volume:
		return "it is another volume than the one that was held"
	case volume.Spec.ClaimRef == nil:
		return "its claimRef was removed"
	case volume.Spec.ClaimRef.UID != hold.Claim:
		return "it has been given to another PVC since"
	case volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain:
		return "somebody else has changed its reclaim policy"
	}
	return ""
}
