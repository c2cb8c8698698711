package kube

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// The labels, annotations and finalizer that mark what Drydock made or holds.
const (
	LabelOperation      = "drydock.io/operation"
	LabelTarget         = "drydock.io/target"
	AnnotationOperation = "drydock.io/operation-id"
	AnnotationEpoch     = "drydock.io/epoch"
	SchedulingGate      = "drydock.io/grant"
	Finalizer           = "drydock.io/evidence"
)

// Epoch returns the epoch of the last fenced write to an object, or 0.
func Epoch(object metav1.Object) int64 {
	epoch, _ := strconv.ParseInt(object.GetAnnotations()[AnnotationEpoch], 10, 64) // none is the oldest
	return epoch
}

// Fence stamps an object that was just read with the writer's epoch, or refuses if a later one has
// written it. The update that follows carries the resourceVersion, which makes the check atomic.
func Fence(object *metav1.ObjectMeta, epoch int64) error {
	if last := Epoch(object); last > epoch {
		return api.Refused("%s/%s was last written at epoch %d, after this operation's %d", object.Namespace, object.Name, last, epoch)
	}
	metav1.SetMetaDataAnnotation(object, AnnotationEpoch, strconv.FormatInt(epoch, 10))
	return nil
}
