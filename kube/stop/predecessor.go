package stop

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Predecessor is an operation that keeps the workloads stopped until another has taken them over. The zero value stands
// for none.
type Predecessor struct {
	ID string `json:"id"`
	// States are those that the workloads had before they were first stopped.
	States []State `json:"states,omitempty"`
}

// Inherit prepares the set to take over from the operation that stopped the earlier set and recorded these states. It
// refuses if that would let go of a workload or a PVC.
func (s *Set) Inherit(id string, earlier Set, recorded []State) (Predecessor, error) {
	locks := s.Locks()
	for _, lock := range earlier.Locks() {
		if !slices.Contains(locks, lock) {
			return Predecessor{}, api.Refused("operation %s holds %s, which this target does not list; "+
				"choose a target with all of that operation's workloads and PVCs", id, lock)
		}
	}
	p := Predecessor{ID: id}
	for _, was := range earlier.Members {
		m := &s.Members[slices.IndexFunc(s.Members, func(m Member) bool { return m.Workload == was.Workload })]
		m.Ready = was.Ready
		// A workload that was replaced keeps its own size, as it does in PutBack.
		if state, ok := stateOf(recorded, m.Workload); ok && m.UID == was.UID {
			p.States = append(p.States, state)
		}
	}
	return p, nil
}

// Exempt returns the labels with which a pod gets past the predecessor's admission policy. It is for dry runs.
func (p Predecessor) Exempt(own map[string]string) map[string]string {
	if p.ID == "" {
		return own
	}
	return labels.Merge(own, labels.Set{kube.LabelOperation: kube.Name(p.ID)})
}

func stateOf(states []State, w Workload) (State, bool) {
	i := slices.IndexFunc(states, func(state State) bool { return state.Workload == w })
	if i < 0 {
		return State{}, false
	}
	return states[i], true
}
