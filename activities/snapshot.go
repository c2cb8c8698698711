package activities

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// Snapshot is a target's configuration as one operation sees it from start to end. It holds no secret.
type Snapshot struct {
	// Namespace holds the Job and the Events.
	Namespace string `json:"namespace"`
	// Subject is the object that the operation's Kubernetes Events are about.
	Subject corev1.ObjectReference `json:"subject,omitzero"`
	// Locks are the names that the operation owns: TargetLock, and whatever targets can share.
	Locks []string `json:"locks,omitempty"`
	// Queue makes the operation wait for its locks instead of refusing.
	Queue bool `json:"queue,omitempty"`
	// Quiet leaves out the completion event, for a part of a larger operation.
	Quiet bool `json:"quiet,omitempty"`
	// ReadOnly operations leave admission alone.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Foreign executors are other people's programs, which write no receipt.
	Foreign  bool     `json:"foreign,omitempty"`
	Timeouts Timeouts `json:"timeouts,omitzero"`
	// Spec is the kind's own part.
	Spec json.RawMessage `json:"spec,omitempty"`
	// Report is the result's report until there is a better one.
	Report json.RawMessage `json:"-"`
}

// With sets the snapshot's Spec and its first Report.
func With[Spec, Report any](s Snapshot, spec Spec, report Report) (_ Snapshot, err error) {
	if s.Spec, err = json.Marshal(spec); err != nil {
		return s, err
	}
	s.Report, err = json.Marshal(report)
	return s, err
}

// TargetLock is the name under which an operation owns a target.
func TargetLock(target string) string { return "target " + target }

// Timeouts bound the waits of the six steps. None of them ever stands in for proof.
type Timeouts struct {
	// Drain is how long writers may take to acknowledge or end before the operation refuses.
	Drain api.Duration `json:"drain,omitempty"`
	// Start is how long the executor may take to be created, and again to start.
	Start api.Duration `json:"start,omitempty"`
	// Run is how long the executor may work before it is stopped. Zero is no limit.
	Run api.Duration `json:"run,omitempty"`
	// Proof is how long a stopped executor may stay unaccounted for before a person is asked.
	Proof api.Duration `json:"proof,omitempty"`
}

func (t Timeouts) withDefaults() Timeouts {
	t.Drain = cmp.Or(t.Drain, api.Duration(2*time.Minute))
	t.Start = cmp.Or(t.Start, api.Duration(5*time.Minute))
	t.Proof = cmp.Or(t.Proof, api.Duration(2*time.Minute))
	return t
}

// Operation is a row of the ledger with its snapshot decoded.
type Operation struct {
	*ledger.Operation
	Plan Snapshot
}

func decode(row *ledger.Operation) (*Operation, error) {
	op := &Operation{Operation: row}
	if row.Snapshot == nil {
		return op, nil
	}
	if err := json.Unmarshal(row.Snapshot, &op.Plan); err != nil {
		return nil, fmt.Errorf("reading the snapshot of operation %s: %w", row.ID, err)
	}
	return op, nil
}

// Scope names the operation's objects.
func (op *Operation) Scope() kube.Scope {
	return kube.Scope{ID: op.ID, Target: op.Target, Namespace: op.Plan.Namespace}
}

// RestoreEpoch fences restore's writes, and so shuts out a late attempt to close admission.
func (op *Operation) RestoreEpoch() int64 { return op.Epoch + 1 }

// CheckActive returns why the operation may do no more work, or nil.
func (op *Operation) CheckActive() error {
	if op.Phase == ledger.Active {
		return nil
	}
	return cmp.Or(op.Ending.Err(), api.Errorf(api.CauseCanceled, "operation %s has ended", op.ID))
}

func names[V any](m map[string]V) string {
	const most = 20
	sorted := slices.Sorted(maps.Keys(m))
	if len(sorted) > most {
		sorted = append(sorted[:most], fmt.Sprintf("and %d more", len(m)-most))
	}
	return strings.Join(sorted, ", ")
}
