package saved

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/drydock-ops/drydock/kube"
)

// The chart's admission policy for volumes repeats MarkPrefix and markPolicy.
const (
	markUntil  = MarkPrefix + "until"
	markVolume = MarkPrefix + "volume-uid"
	markClaim  = MarkPrefix + "claim-uid"
	markPolicy = MarkPrefix + "reclaim-policy"
	markDelete = MarkPrefix + "delete-object"
)

// Hold is what the marks on a held volume say. A held volume has the reclaim policy Retain. Nothing here changes its
// claimRef, without which any PVC could bind it.
type Hold struct {
	App, Operation string
	// Until is for people who look at the volume. The timer does not read it.
	Until time.Time
	// Volume and Claim are the UIDs that the volume and its claimRef had when it was held.
	Volume, Claim types.UID
	// Policy is the reclaim policy that the volume had before.
	Policy corev1.PersistentVolumeReclaimPolicy
	// DeleteObject is set if the plan would have deleted the PersistentVolume itself, and not left that to a provisioner.
	DeleteObject bool
}

// HoldOf reads a volume's marks, and reports whether it has them.
func HoldOf(volume metav1.Object) (Hold, bool) {
	marks := volume.GetAnnotations()
	until, _ := time.Parse(time.RFC3339, marks[markUntil]) // Nothing depends on this time.
	hold := Hold{
		App: marks[markApp], Operation: marks[markOperation], Until: until,
		Volume: types.UID(marks[markVolume]), Claim: types.UID(marks[markClaim]),
		Policy: corev1.PersistentVolumeReclaimPolicy(marks[markPolicy]), DeleteObject: marks[markDelete] == "true",
	}
	return hold, hold.Policy != "" && volume.GetLabels()[Label] == kube.Name(hold.Operation)
}

func (h Hold) marks() map[string]*string {
	return map[string]*string{
		markApp: &h.App, markOperation: &h.Operation, markUntil: new(h.Until.UTC().Format(time.RFC3339)),
		markVolume: new(string(h.Volume)), markClaim: new(string(h.Claim)),
		markPolicy: new(string(h.Policy)), markDelete: new(strconv.FormatBool(h.DeleteObject)),
	}
}

// Place marks a volume and sets its reclaim policy to Retain, in one write. It fails with a conflict if the volume has
// changed since it was read.
func (h Hold) Place(ctx context.Context, core corev1client.PersistentVolumesGetter, volume *corev1.PersistentVolume, dryRun bool) error {
	var options metav1.PatchOptions
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return patch(ctx, core, volume, new(kube.Name(h.Operation)), h.marks(), corev1.PersistentVolumeReclaimRetain, options)
}

// Lift removes a volume's marks and sets its reclaim policy, in one write. It fails with a conflict if the volume has
// changed since it was read. Any policy but Retain DESTROYS the data of a volume that is not bound to a live PVC.
func Lift(
	ctx context.Context, core corev1client.PersistentVolumesGetter, volume *corev1.PersistentVolume,
	policy corev1.PersistentVolumeReclaimPolicy,
) error {
	marks := Hold{}.marks()
	for key := range marks {
		marks[key] = nil
	}
	return patch(ctx, core, volume, nil, marks, policy, metav1.PatchOptions{})
}

// mergePatch is a JSON merge patch of a volume, in which nil removes a label or an annotation.
type mergePatch struct {
	Metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion"`
		Labels          map[string]*string `json:"labels"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Policy corev1.PersistentVolumeReclaimPolicy `json:"persistentVolumeReclaimPolicy"`
	} `json:"spec"`
}

func patch(
	ctx context.Context, core corev1client.PersistentVolumesGetter, volume *corev1.PersistentVolume,
	label *string, marks map[string]*string, policy corev1.PersistentVolumeReclaimPolicy, options metav1.PatchOptions,
) error {
	var p mergePatch
	p.Metadata.UID, p.Metadata.ResourceVersion = volume.UID, volume.ResourceVersion
	p.Metadata.Labels, p.Metadata.Annotations, p.Spec.Policy = map[string]*string{Label: label}, marks, policy
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	if _, err := core.PersistentVolumes().Patch(ctx, volume.Name, types.MergePatchType, data, options); err != nil {
		return fmt.Errorf("changing volume %s: %w", volume.Name, err)
	}
	return nil
}
