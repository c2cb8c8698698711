package kube

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// These labels, annotations, scheduling gate and finalizer mark the objects that Drydock has created or is holding.
const (
	LabelOperation      = "drydock.io/operation"
	LabelTarget         = "drydock.io/target"
	AnnotationOperation = "drydock.io/operation-id"
	AnnotationEpoch     = "drydock.io/epoch"
	SchedulingGate      = "drydock.io/grant"
	Finalizer           = "drydock.io/evidence"
)

// Epoch returns the epoch of the last fenced write to an object, or 0 if there was none. An epoch is a fencing number:
// a later writer always has a higher one.
func Epoch(object metav1.Object) int64 {
	epoch, _ := strconv.ParseInt(object.GetAnnotations()[AnnotationEpoch], 10, 64) // A missing annotation gives 0, the oldest epoch.
	return epoch
}

// Fence writes the caller's epoch on an object that was just read, or refuses if the object has a higher one. This
// keeps a delayed attempt from undoing later work. The check is atomic because the caller's update carries the
// resourceVersion that was read.
func Fence(object *metav1.ObjectMeta, epoch int64) error {
	if last := Epoch(object); last > epoch {
		return api.Refused("%s/%s was left unchanged: a later step or operation wrote it at epoch %d, after this operation's %d",
			object.Namespace, object.Name, last, epoch)
	}
	metav1.SetMetaDataAnnotation(object, AnnotationEpoch, strconv.FormatInt(epoch, 10))
	return nil
}
