package app

import (
	"slices"

	"github.com/drydock-ops/drydock/api"
)

const reasonReplaced = "it was deleted and recreated under the same name; the new object is left alone"

// Observe updates an entry whose deletion was requested from its live object, which is nil if it is gone. It reports
// whether there is nothing more to wait for. planned reports whether the plan deletes a UID.
func (e *Entry) Observe(o *Object, planned func(uid string) bool) (settled bool) {
	switch {
	case o == nil:
		e.State, e.Finalizers = api.AppDeleted, nil
	case o.UID != e.UID:
		e.State, e.Finalizers = api.AppReplaced, nil
		e.Reason = reasonReplaced
	case e.Passive && !o.Terminating && o.GroupKind != PersistentVolume &&
		!slices.ContainsFunc(o.Owners, func(owner Owner) bool { return planned(owner.UID) }):
		e.State, e.Reason = api.AppKept, "it no longer has an owner that the plan deletes"
	default:
		e.Finalizers = Finalizers(o, e.Operator, true)
		if o.Terminating {
			e.State = api.AppStuck
		}
		return false
	}
	return true
}

// Planned returns a function that reports whether the entries delete the object with a given UID.
func Planned(entries []Entry) func(uid string) bool {
	c := consentOf(entries)
	return func(uid string) bool { return c[uid] != nil }
}

// Conclude gives a planned entry its final state. o is its live object or nil, blind is the reason if the object could
// not be read, and begun says whether the entry's wave was started.
func (e *Entry) Conclude(o *Object, blind string, begun bool, planned func(uid string) bool) {
	switch {
	case e.Wave == 0, e.State == api.AppKept, e.State == api.AppHeld:
	case e.State == api.AppReplaced:
		// A controller can recreate an object while it is shutting down. The copy then disappears with the controller.
		if o == nil && blind == "" {
			e.State, e.Reason = api.AppDeleted, ""
		}
	case blind != "" && begun && e.State != api.AppDeleted:
		e.State, e.Reason = api.AppUnknown, blind
	case blind == "" && (begun || o == nil || o.Terminating):
		e.Observe(o, planned)
	}
	if e.State == api.AppPlanned {
		e.State = api.AppLeft
	}
}
