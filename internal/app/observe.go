package app

import (
	"slices"

	"github.com/drydock-ops/drydock/api"
)

// Observe updates an entry that was asked to go from its live object, which is nil if there is none. It
// reports whether there is nothing more to wait for. planned has the UIDs of the plan's objects.
func (e *Entry) Observe(o *Object, planned func(uid string) bool) (settled bool) {
	switch {
	case o == nil:
		e.State, e.Finalizers = api.AppDeleted, nil
	case o.UID != e.UID:
		e.State, e.Finalizers = api.AppReplaced, nil
		e.Reason = "it was deleted and made again under the same name; the new one is left alone"
	case e.Passive && !o.Terminating && o.GroupKind != PersistentVolume && !slices.ContainsFunc(o.Owners, func(owner Owner) bool { return planned(owner.UID) }):
		e.State, e.Reason = api.AppKept, "its owner let go of it, or it has another"
	default:
		if e.Finalizers = Finalizers(o, e.Operator, true); o.Terminating {
			e.State = api.AppStuck
		}
		return false
	}
	return true
}

// Planned returns a test for the UIDs that the entries let go.
func Planned(entries []Entry) func(uid string) bool {
	c := consentOf(entries)
	return func(uid string) bool { return c[uid] != nil }
}

// Conclude gives a planned entry its last state. o is its live object or nil, blind is why that could not
// be seen, and begun is whether its wave was.
func (e *Entry) Conclude(o *Object, blind string, begun bool, planned func(uid string) bool) {
	switch {
	case e.Wave == 0, e.State == api.AppKept:
	case e.State == api.AppReplaced:
		// A controller can make an object once more while it is being stopped, and that goes with it.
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
